#!/bin/sh
# Packs one binary with the licence.
set -eu
[ $# = 3 ] || { echo "usage: $0 SYSTEM_ARCH BINARY FOLDER" >&2 && exit 2; }
platform=$1 binary=$2 folder=$3

contents=$(mktemp -d)
trap 'rm -r "$contents"' EXIT
install -m 755 "$binary" "$contents/outlive"
install -m 644 "$(dirname "$0")/../../LICENSE" "$contents/LICENSE"
mkdir -p "$folder"
tar -czf "$folder/outlive_$platform.tar.gz" -C "$contents" outlive LICENSE
