#!/bin/sh
# Builds static outlive, outlive-certs and outlive-watchdog into dist/ARCH, for the Dockerfile to pack.
set -eu

usage() {
    echo "usage: $0 [amd64|arm64]    (default: this machine's architecture)" >&2
    exit 2
}

die() {
    echo "error: $*" >&2
    exit 1
}

[ $# -le 1 ] || usage
case ${1:-$(uname -m)} in
amd64 | x86_64) arch=amd64 cpu=x86_64 ;;
arm64 | aarch64) arch=arm64 cpu=aarch64 ;;
*) usage ;;
esac
target=$cpu-unknown-linux-gnu

cd "$(dirname "$0")/.."
target_dir=${CARGO_TARGET_DIR:-target}
host=$(rustc -vV | sed -n 's/^host: //p')
sysroot=$(rustc --print sysroot)

set -- --release --locked --target "$target" --target-dir "$target_dir" -p outlive -p outlive-certs

if [ "$host" != "$target" ]; then
    cc=$cpu-linux-gnu-gcc
    command -v "$cc" >/dev/null ||
        die "$cc is missing. On Debian: apt-get install gcc-$(echo "$cpu" | tr _ -)-linux-gnu libc6-dev-$arch-cross"
    set -- "$@" --config "target.$target.linker='$cc'"
    export "CC_${cpu}_unknown_linux_gnu=$cc"
fi

# Look again afterwards: rustup can succeed for a toolchain other than the one on the PATH.
[ -d "$sysroot/lib/rustlib/$target" ] || rustup target add "$target" || true
if [ ! -d "$sysroot/lib/rustlib/$target" ]; then
    [ -d "$sysroot/lib/rustlib/src/rust/library" ] ||
        die "this Rust has neither the $target target nor rust-src to build it from"
    echo "rustup cannot supply $target: building the standard library from rust-src" >&2
    export RUSTC_BOOTSTRAP=1
    set -- "$@" -Zbuild-std
fi

# The flag goes in RUSTFLAGS, because that variable overrides every other source of flags.
RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static" cargo build "$@"

mkdir -p "dist/$arch"
for binary in outlive outlive-certs outlive-watchdog; do
    install -m 755 "$target_dir/$target/release/$binary" "dist/$arch/$binary"
done
ls -l "dist/$arch"
