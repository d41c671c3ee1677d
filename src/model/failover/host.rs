//! What a Pod has on its node and would not find on another: data in a hostPath, or a device.

use std::path::Path;

use super::Mount;
use crate::model::object::pod::HostPath;
use crate::model::workload::Workload;
use crate::text::quoted;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum HostUse {
    Data,
    Device,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HostTie {
    pub what: HostUse,
    pub pointer: String,
    /// How a message names it, such as `"/srv/db"` or `claim "data"`.
    pub label: String,
}

/// Every node has these, and they are alike.
const COMMON_DEVICES: [&str; 12] = [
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
/// The same, where a device plugin hands them out.
const COMMON_RESOURCES: [&str; 3] = ["/fuse", "/tun", "/net_tun"];
const DEVICE_PATHS: [&str; 5] = ["/dev", "/sys/bus", "/sys/class/gpio", "/sys/class/leds", "/sys/class/pwm"];
/// The node's own state and its logs. A folder called `logs` elsewhere may be a database's, as Kafka's is.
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

impl HostUse {
    /// What the path is to a Pod that writes there. `None` for what any node has as well.
    pub fn of(host: &HostPath) -> Option<HostUse> {
        let is_within =
            |folders: &[&str]| folders.iter().any(|folder| Path::new(&host.path).starts_with(folder));
        if host.r#type == "Socket" || host.path.ends_with(".sock") || is_within(&COMMON_DEVICES) {
            return None;
        }
        if matches!(host.r#type.as_str(), "CharDevice" | "BlockDevice") || is_within(&DEVICE_PATHS) {
            return Some(HostUse::Device);
        }
        if is_within(&SYSTEM_PATHS) && !is_within(&REMOVABLE_DISKS) {
            return None;
        }
        Some(HostUse::Data)
    }

    /// A device is needed even to read it, but data that is only read cannot be lost.
    pub fn matters(self, writes: bool) -> bool {
        writes || self == HostUse::Device
    }
}

impl HostTie {
    pub fn all(workload: &Workload, mounts: &[Mount]) -> Vec<HostTie> {
        let mut ties = host_paths(workload);
        for mount in mounts {
            if let Some(what) = mount.host_use {
                ties.push(HostTie { what, pointer: mount.pointer.clone(), label: mount.label.clone() });
            }
        }
        ties.extend(requested_devices(workload));
        ties
    }
}

fn host_paths(workload: &Workload) -> Vec<HostTie> {
    let pod = workload.pod();
    let mut ties = Vec::new();
    for (index, volume) in pod.volumes.iter().enumerate() {
        if let Some(host) = &volume.host_path
            && let Some(what) = HostUse::of(host)
            && pod.mounts(&volume.name)
            && what.matters(pod.writes_to(&volume.name))
        {
            let pointer = workload.pod_field(format_args!("volumes/{index}/hostPath"));
            ties.push(HostTie { what, pointer, label: quoted(&host.path) });
        }
    }
    ties
}

/// The scheduler finds a node with a device of that sort, but it is another device.
fn requested_devices(workload: &Workload) -> Vec<HostTie> {
    let pod = workload.pod();
    let mut ties = Vec::new();
    for (field, containers) in [("containers", &pod.containers), ("initContainers", &pod.init_containers)] {
        for (index, container) in containers.iter().enumerate() {
            for name in &container.resources.limits.0 {
                if !COMMON_RESOURCES.iter().any(|common| name.ends_with(common)) {
                    let pointer = workload.pod_field(format_args!("{field}/{index}/resources/limits"));
                    ties.push(HostTie { what: HostUse::Device, pointer, label: quoted(name) });
                }
            }
        }
    }
    if !pod.resource_claims.is_empty() {
        let pointer = workload.pod_field("resourceClaims");
        ties.push(HostTie { what: HostUse::Device, pointer, label: "its resource claim".into() });
    }
    ties
}
