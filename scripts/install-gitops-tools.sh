#!/bin/sh
# Installs the command lines of Flux and Argo CD, which hold the schemas that the examples are tested against, and yq.
# The tests find them through OUTLIVE_GITOPS_TOOLS, which names the folder given.
set -eu
[ $# = 1 ] || { echo "usage: $0 FOLDER" >&2 && exit 2; }

micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$1" \
    flux=2.8.8 argocd-cli=3.4.3 go-yq=4
touch "$1/installed"
