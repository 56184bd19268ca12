#!/bin/sh
# Usage: results/make.sh NAME DEVICE [OPTION...]
# Writes NAME.csv and NAME-matmul.csv here. The options apply to all but the matrix products.
set -eu
cd "$(dirname "$0")"
name=$1 device=$2
shift 2
others=
for report in *.csv; do
    case $report in "$name".csv | "$name"-*.csv | '*.csv') ;; *) others="$others --also $report" ;; esac
done
autotune tune rgba_split transpose blur stencil reduction histogram sharpen \
    --device "$device" --csv "$name.csv" $others "$@"
autotune tune matmul --device "$device" --csv "$name-matmul.csv" $others
