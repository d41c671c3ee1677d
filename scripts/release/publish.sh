#!/bin/sh
# Pushes the chart, and publishes the draft release. It needs helm and gh, both logged in.
# It runs last, because users find a version through these two.
set -eu
# shellcheck source=scripts/release/names.sh
. "$(dirname "$0")/names.sh"

helm push "$folder/outlive-$version.tgz" "oci://$image/chart"
case $version in
*-*) gh release edit "$tag" --repo "$repository" --draft=false --prerelease --latest=false ;;
*) gh release edit "$tag" --repo "$repository" --draft=false --prerelease=false ;;
esac
