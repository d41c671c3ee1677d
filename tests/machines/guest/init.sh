#!/bin/sh
# Makes a node of the guest. The kernel's command line sets `name`, `number` and `weight`, or `job=import`.
set -eu
# The kubelet needs util-linux's mount and blkid, so busybox comes last.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/busybox
busybox --install -s /busybox

mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mkdir -p /dev/pts /dev/shm /dev/disk/by-id
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
mount -t tmpfs run /run
mount --make-rshared /

if [ "${job:-}" = import ]; then
    containerd >/dev/null 2>&1 &
    until [ -S /run/containerd/containerd.sock ]; do sleep 0.5; done
    ctr --namespace k8s.io images import /dev/vdb
    kill $!
    wait
    sync
    echo "lab: imported"
    poweroff -f
fi
: "${name:?}" "${number:?}" "${weight:?}"

# The kubelet and containerd get this share of the CPU, against the Pods' share of about 80.
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/system
echo "$weight" >/sys/fs/cgroup/system/cpu.weight
echo $$ >/sys/fs/cgroup/system/cgroup.procs

hostname "$name"
printf '%032d\n' "$number" >/etc/machine-id
ip link set lo up
ip address add "10.96.1.$number/16" dev eth0
ip link set eth0 up
ip route add default via 10.96.0.1
echo 1 >/proc/sys/net/ipv4/ip_forward
cat >/etc/cni/net.d/10-lab.conflist <<END
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "ptp", "ipMasq": false, "ipam": {
  "type": "host-local", "subnet": "10.244.$number.0/24", "routes": [{"dst": "0.0.0.0/0"}], "dataDir": "/run/cni"}}]}
END

# Stands in for udev. It repeats, because the kubelet deletes a disk when it unmounts it, and rescans to mount it.
link_disks() {
    for link in /dev/disk/by-id/*; do
        [ -e "$link" ] || rm -f "$link"
    done
    for disk in /sys/block/sd*; do
        read -r id <"$disk/device/wwid" || continue
        link=/dev/disk/by-id/scsi-3${id#naa.}
        [ -e "$link" ] || ln -s "../../${disk##*/}" "$link"
    done
}
while sleep 2; do link_disks 2>/dev/null || true; done &

# Stands in for systemd. The console gets the last words of a program that ends.
keep_running() {
    while :; do
        "$@" >>"/var/log/$1.log" 2>&1 || tail "/var/log/$1.log"
        sleep 1
    done
}
# A power cut can leave these empty, and the kubelet then refuses to start until they are removed.
rm -f /var/lib/kubelet/*_state
cat /dev/vdb >/run/kubeconfig
keep_running containerd &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.5; done
keep_running kubelet --config /etc/kubelet.yaml --kubeconfig /run/kubeconfig --node-ip "10.96.1.$number"
