#!/bin/sh
# Unpacks Debian's QEMU, and the libraries that this machine lacks for it, without installing anything.
# FOLDER/bin then holds a qemu-system-x86_64 to put on the PATH.
set -eu

[ $# = 1 ] || { echo "usage: $0 FOLDER" >&2 && exit 2; }
mkdir -p "$1/packages" "$1/bin"
folder=$(cd "$1" && pwd)
cd "$folder/packages"

apt-get install --simulate --no-install-recommends qemu-system-x86 | awk '$1 == "Inst" { print $2 }' |
    xargs apt-get download -qq
for package in *.deb; do
    dpkg -x "$package" "$folder"
    rm "$package"
done

libraries=$folder/usr/lib/x86_64-linux-gnu
cat >"$folder/bin/qemu-system-x86_64" <<END
#!/bin/sh
export LD_LIBRARY_PATH='$libraries:$folder/lib/x86_64-linux-gnu' QEMU_MODULE_DIR='$libraries/qemu'
exec '$folder/usr/bin/qemu-system-x86_64' -L '$folder/usr/share/qemu' -L '$folder/usr/share/seabios' "\$@"
END
chmod +x "$folder/bin/qemu-system-x86_64"
