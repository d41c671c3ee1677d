//! What a path on a node holds: data, a device, or what any node has.

use std::path::Path;

use crate::model::object::storage::HostPath;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum HostUse {
    Data,
    Device,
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
