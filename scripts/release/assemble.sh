#!/bin/sh
# Adds the chart, the manifests, the Krew manifest, the SBOM and the checksums to a folder of packed binaries.
# It needs helm and syft, and sends nothing anywhere.
set -eu
# shellcheck source=scripts/release/names.sh
. "$(dirname "$0")/names.sh"

copy=$(mktemp -d)
trap 'rm -r "$copy"' EXIT
cp -R "$root/manifests/chart" "$root/manifests/render" "$copy"
sed "s|^  repository: outlive\$|  repository: $image|" "$root/manifests/chart/values.yaml" >"$copy/chart/values.yaml"
helm package "$copy/chart" --destination "$folder"
"$copy/render" "$folder"

{
    cat <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: outlive
spec:
  version: $tag
  homepage: https://github.com/$repository
  shortDescription: Forecast and recover from the loss of a node
  description: |
    Finds workloads that would not outlive their node, says what a node's loss
    costs and when things are back, and frees what waits on a dead node.
  platforms:
END
    for archive in "$folder"/outlive_*.tar.gz; do
        [ -e "$archive" ] || { echo "error: $folder holds no packed binary" >&2 && exit 1; }
        platform=$(basename "$archive" .tar.gz)
        platform=${platform#outlive_}
        cat <<END
    - selector:
        matchLabels: {os: ${platform%_*}, arch: ${platform#*_}}
      uri: $downloads/outlive_$platform.tar.gz
      sha256: $(sha256sum <"$archive" | cut -d ' ' -f 1)
      bin: outlive
END
    done
} >"$folder/outlive.yaml"

SYFT_CHECK_FOR_APP_UPDATE=false syft scan "file:$root/Cargo.lock" --quiet \
    --source-name outlive --source-version "$version" --output "spdx-json=$folder/outlive.spdx.json"

cd "$folder"
sha256sum -- *.tar.gz *.tgz *.yaml *.json >checksums.txt
