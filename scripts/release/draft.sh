#!/bin/sh
# Uploads the folder's files to the tag's draft release, and makes that draft if it is missing. It needs gh and jq.
set -eu
# shellcheck source=scripts/release/names.sh
. "$(dirname "$0")/names.sh"

releases=$(gh release list --repo "$repository" --limit 1000 --json tagName,isDraft)
is_draft=$(printf %s "$releases" | jq --arg tag "$tag" '.[] | select(.tagName == $tag) | .isDraft')
case $is_draft in
"") gh release create "$tag" --repo "$repository" --draft --verify-tag --generate-notes ;;
true) ;;
# The later steps would replace images that people already run.
*) echo "error: $tag is already published, and must not change. Publish a new version." >&2 && exit 1 ;;
esac
gh release upload "$tag" --repo "$repository" --clobber "$folder"/*
