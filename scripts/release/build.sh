#!/bin/sh
# Builds the command line for this machine's system, and packs it into dist/release.
set -eu
[ $# = 1 ] || { echo "usage: $0 amd64|arm64" >&2 && exit 2; }
arch=$1
cd "$(dirname "$0")/../.."

if [ "$(uname -s)" = Darwin ]; then
    case $arch in
    amd64) target=x86_64-apple-darwin ;;
    *) target=aarch64-apple-darwin ;;
    esac
    rustup target add "$target"
    cargo build --release --locked --target "$target" --bin outlive
    scripts/release/pack.sh "darwin_$arch" "target/$target/release/outlive" dist/release
else
    scripts/build-static.sh "$arch"
    scripts/release/pack.sh "linux_$arch" "dist/$arch/outlive" dist/release
fi
