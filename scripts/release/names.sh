#!/bin/sh
# The other scripts source this one. It works out a release's names from OWNER/REPOSITORY, TAG and FOLDER.
# shellcheck disable=SC2034
[ $# = 3 ] || { echo "usage: $0 OWNER/REPOSITORY TAG FOLDER" >&2 && exit 2; }
repository=$1 tag=$2 folder=$3
root=$(dirname "$0")/../..
version=${tag#v}
# A registry accepts no capital letters.
image=ghcr.io/$(printf %s "$repository" | tr '[:upper:]' '[:lower:]')
downloads=https://github.com/$repository/releases/download/$tag

# Without this, a release would ask for an image that it does not hold.
for stated in "Cargo.toml version = \"$version\"" "manifests/chart/Chart.yaml version: $version" \
    "manifests/chart/Chart.yaml appVersion: $version"; do
    grep -qxF "${stated#* }" "$root/${stated%% *}" ||
        { echo "error: the tag is $tag, but ${stated%% *} lacks the line: ${stated#* }" >&2 && exit 1; }
done
