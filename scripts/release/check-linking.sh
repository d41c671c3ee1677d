#!/bin/sh
# Fails unless a Linux program uses the glibc of the machine that runs it, and runs with the oldest one that we promise.
# A static glibc loads that machine's modules to look up a host name, and can crash if they are of another version.
set -eu
[ $# = 1 ] || { echo "usage: $0 PROGRAM" >&2 && exit 2; }
program=$1
oldest_glibc=2.34

die() {
    echo "error: $program $*" >&2
    exit 1
}

headers=$(LC_ALL=C readelf --wide --dynamic --version-info "$program")

libraries=$(echo "$headers" | sed -n 's/.*(NEEDED).*\[\(.*\)\]$/\1/p')
echo "$libraries" | grep -qxF libc.so.6 || die "does not link glibc dynamically. Build it without crt-static."
for library in $libraries; do
    case $library in
    libc.so.6 | libm.so.6 | libdl.so.2 | libpthread.so.0 | librt.so.1 | libgcc_s.so.1 | ld-linux-*) ;;
    *) die "needs $library, which a user's machine may lack." ;;
    esac
done

# A name without a number, such as GLIBC_ABI_DT_RELR, sorts last. Those names are all newer than the oldest glibc.
needed=$(echo "$headers" | sed -n 's/.*Name: GLIBC_\([^ ]*\).*/\1/p')
newest=$(printf '%s\n' "$needed" "$oldest_glibc" | sort -V | tail -n 1)
[ "$newest" = "$oldest_glibc" ] ||
    die "needs GLIBC_$newest, but must run with glibc $oldest_glibc. Build it on Debian 12."
