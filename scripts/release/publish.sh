#!/bin/sh
# Pushes the image and the chart, and prints the image's name and digest. It needs docker and helm, both logged in.
set -eu
# shellcheck source=scripts/release/names.sh
. "$(dirname "$0")/names.sh"

built=$(mktemp)
trap 'rm "$built"' EXIT
docker buildx build --target prebuilt --platform linux/amd64,linux/arm64 --push --tag "$image:$version" \
    --label "org.opencontainers.image.source=https://github.com/$repository" --metadata-file "$built" "$root" >&2
helm push "$folder/outlive-$version.tgz" "oci://$image/chart" >&2
echo "image=$image"
echo "digest=$(jq -r '."containerimage.digest"' "$built")"
