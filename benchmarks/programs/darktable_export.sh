#!/bin/sh
# Exports a test picture at another size, and prints its checksum. Usage: WIDTHxHEIGHT
set -e
cd "$HOME"
core="--core --configdir config --cachedir .cache/darktable --conf opencl=TRUE"
if [ ! -f picture.pfm ]; then
    ffmpeg -v error -f lavfi -i "testsrc2=s=$1" -frames 1 -pix_fmt gbrpf32le picture.pfm
    # darktable lists a CPU device as disabled, in the eighth field of its line.
    darktable-cli picture.pfm first.ppm $core >&2
    sed -i -E '/^cldevice_v4_/s/=(([^ ]+ ){7})1/=\10/' config/darktablerc
fi
rm -f out.ppm
darktable-cli picture.pfm out.ppm --width 1500 --hq true $core >&2
md5sum <out.ppm
