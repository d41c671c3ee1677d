#!/bin/sh
# Pushes both images, and prints their names and digests. It needs jq, and docker with a login and an emulator for arm64.
set -eu
# shellcheck source=scripts/release/names.sh
. "$(dirname "$0")/names.sh"

built=$(mktemp)
trap 'rm "$built"' EXIT

# Takes an image's name and more arguments for the build, and sets digest.
push() {
    name=$1
    shift
    docker buildx build "$@" --platform linux/amd64,linux/arm64 --push --tag "$name:$version" \
        --label "org.opencontainers.image.source=https://github.com/$repository" --metadata-file "$built" "$root" >&2
    digest=$(jq --exit-status --raw-output '."containerimage.digest"' "$built")
}

push "$image" --target prebuilt
echo "image=$image"
echo "digest=$digest"

push "$image-fence-agents" --file "$root/Dockerfile.fence-agents" --build-arg "OUTLIVE_IMAGE=$image@$digest"
echo "agents-image=$image-fence-agents"
echo "agents-digest=$digest"
