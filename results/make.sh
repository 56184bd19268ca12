#!/bin/sh
# Usage: results/make.sh NAME DEVICE SIZES [OPTION...], where SIZES is shared, gpu or cpu
# Writes NAME.csv, for the shared sizes here and for others in a folder of their name. It also
# measures the leaders of the other reports there.
set -eu
name=$1 device=$2 sizes=$3
shift 3
cd "$(dirname "$0")"
[ "$sizes" = shared ] || { mkdir -p "$sizes" && cd "$sizes"; }
for report in *.csv; do
    case $report in "$name.csv" | '*.csv') ;; *) set -- "$@" --also "$report" ;; esac
done
autotune tune rgba_split transpose blur stencil reduction histogram sharpen matmul \
    --device "$device" --set "device_type=$sizes" --csv "$name.csv" "$@"
