#!/bin/sh
# Loads the kernel's modules, and hands over to the root disk.
set -eu
/bin/busybox mkdir -p /dev /proc /root
/bin/busybox mount -t proc proc /proc
mount -t devtmpfs dev /dev
while read -r module; do modprobe "$module"; done </modules
until [ -b /dev/vda ]; do sleep 0.1; done
mount -t ext4 /dev/vda /root
mount --move /dev /root/dev
mount --move /proc /root/proc
exec /bin/busybox switch_root /root /init
