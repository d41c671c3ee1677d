//! Decides what a path on a node holds: data, a device, or something that every node has.

use std::path::Path;

use crate::object::storage::HostPath;
use crate::vendors;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum HostResource {
    Data,
    Device,
}

/// Nearly every node has these devices, and they are the same everywhere.
const COMMON_DEVICES: [&str; 13] = [
    "/dev/dri",
    "/dev/fuse",
    "/dev/hugepages",
    "/dev/kmsg",
    "/dev/log",
    "/dev/mqueue",
    "/dev/net",
    "/dev/null",
    "/dev/pts",
    "/dev/random",
    "/dev/shm",
    "/dev/urandom",
    "/dev/zero",
];
const DEVICE_PATHS: [&str; 5] = ["/dev", "/sys/bus", "/sys/class/gpio", "/sys/class/leds", "/sys/class/pwm"];
/// These paths hold the node's own state and logs. A folder called `logs` elsewhere may hold data, as Kafka's does.
const SYSTEM_PATHS: [&str; 10] = [
    "/dev",
    "/etc/localtime",
    "/etc/timezone",
    "/lib/modules",
    "/proc",
    "/run",
    "/sys",
    "/var/lib/docker/containers",
    "/var/log",
    "/var/run",
];

const REMOVABLE_DISKS: [&str; 2] = ["/run/media", "/run/mount"];

impl HostResource {
    /// Returns what the path holds for a Pod that writes there. Returns `None` for something that every node has.
    pub fn of(host: &HostPath) -> Option<HostResource> {
        let is_within =
            |folders: &[&str]| folders.iter().any(|folder| Path::new(&host.path).starts_with(folder));
        if host.r#type == "Socket" || host.path.ends_with(".sock") || is_within(&COMMON_DEVICES) {
            return None;
        }
        let components: Vec<_> = host.path.split('/').filter(|name| !name.is_empty()).collect();
        // A Pod that mounts all of `/dev` names no device. Storage drivers mount it to reach what they attach.
        if components == ["dev"] || is_for_kubelet_plugins(&components) || vendors::holds_no_data(&components)
        {
            return None;
        }
        if matches!(host.r#type.as_str(), "CharDevice" | "BlockDevice") || is_within(&DEVICE_PATHS) {
            return Some(HostResource::Device);
        }
        if is_within(&SYSTEM_PATHS) && !is_within(&REMOVABLE_DISKS) {
            return None;
        }
        Some(HostResource::Data)
    }

    /// A Pod needs its device even for reading, but it cannot lose data that it only reads.
    pub fn matters(self, writes: bool) -> bool {
        writes || self == HostResource::Device
    }
}

/// Returns whether the path is a folder that the kubelet shares with its CSI and device plugins.
///
/// Distributions put the kubelet's root in different places, and call it `kubelet`. A deeper path can lie inside a
/// mounted volume, so it counts as data.
fn is_for_kubelet_plugins(path: &[&str]) -> bool {
    matches!(
        path,
        [.., "kubelet", "plugins" | "plugins_registry" | "device-plugins" | "pod-resources" | "pods"]
            | [.., "kubelet", "plugins" | "csi-plugins", _]
            | [.., "kubelet", "plugins", "kubernetes.io", "csi"]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_all(expected: Option<HostResource>, paths: &[&str]) {
        for path in paths {
            let host = HostPath { path: (*path).into(), r#type: "DirectoryOrCreate".into() };
            assert_eq!(HostResource::of(&host), expected, "{path}");
        }
    }

    #[test]
    fn the_plugin_folders_hold_no_data_under_any_distributions_kubelet_root() {
        for root in [
            "/var/lib/kubelet",
            "/var/lib/k0s/kubelet",
            "/var/snap/microk8s/common/var/lib/kubelet",
            "/var/lib/rancher/k3s/agent/kubelet",
        ] {
            for folder in
                ["plugins", "plugins/driver.longhorn.io/", "plugins_registry", "device-plugins", "pods"]
            {
                assert_all(None, &[&format!("{root}/{folder}")]);
            }
        }
    }

    #[test]
    fn the_sockets_programs_and_logs_of_a_storage_system_hold_no_data() {
        assert_all(
            None,
            &[
                "/var/lib/longhorn/engine-binaries/",
                "/var/lib/longhorn/engine-binaries/v1.12.1",
                "/var/lib/longhorn/unix-domain-socket/",
                "/var/lib/rook/exporter",
                "/var/lib/rook/rook-ceph/log",
                "/var/lib/rook/rook-ceph/crash",
            ],
        );
    }

    #[test]
    fn a_store_under_a_similar_path_is_data() {
        assert_all(
            Some(HostResource::Data),
            &[
                "/var/lib/kubelet/postgres",
                "/var/lib/kubelet/plugins-db",
                "/var/lib/kubelet-data/plugins",
                "/var/lib/kubelet/pods/0a1b/volumes/kubernetes.io~csi/pvc-1/mount",
                "/var/lib/kubelet/plugins/kubernetes.io/csi/driver.longhorn.io/0a1b/globalmount",
                "/srv/minecraft/plugins",
                "/var/lib/longhorn/",
                "/var/lib/longhorn/replicas",
                "/var/lib/rook",
                "/var/lib/rook/mon-a/data",
                "/var/lib/rook/rook-ceph",
                "/srv/rook/kafka/log",
            ],
        );
    }

    #[test]
    fn a_usb_stick_is_a_device_but_all_of_dev_and_a_graphics_chip_are_not() {
        assert_all(
            Some(HostResource::Device),
            &["/dev/ttyUSB0", "/dev/serial/by-id/usb-x", "/dev/bus/usb", "/dev/drive"],
        );
        assert_all(None, &["/dev", "/dev/", "/dev/dri", "/dev/dri/renderD128"]);
    }
}
