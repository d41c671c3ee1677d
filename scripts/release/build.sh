#!/bin/sh
# Builds the command line for this machine's system, and packs it into dist/release.
# On Linux it also builds the image's programs into dist/ARCH.
set -eu

usage() {
    echo "usage: $0 amd64|arm64" >&2
    exit 2
}

[ $# = 1 ] || usage
arch=$1
case $arch in
amd64) cpu=x86_64 ;;
arm64) cpu=aarch64 ;;
*) usage ;;
esac
cd "$(dirname "$0")/../.."

if [ "$(uname -s)" = Darwin ]; then
    target=$cpu-apple-darwin
    rustup target add "$target"
    cargo build --release --locked --target "$target" --target-dir target --bin outlive
    scripts/release/pack.sh "darwin_$arch" "target/$target/release/outlive" dist/release
else
    target=$cpu-unknown-linux-gnu
    rustup target add "$target"
    cargo build --release --locked --target "$target" --target-dir target --bin outlive \
        --config "target.$target.linker='$cpu-linux-gnu-gcc'"
    scripts/release/check-linking.sh "target/$target/release/outlive"
    scripts/release/pack.sh "linux_$arch" "target/$target/release/outlive" dist/release
    scripts/build-static.sh "$arch"
fi
