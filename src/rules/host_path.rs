//! A movable workload that leaves its data on the node.

use super::{Rule, Subject};
use crate::finding::{Finding, Level};
use crate::object::pod::HostPath;
use crate::text::quoted;

pub static RULE: Rule = Rule {
    id: "host-path",
    default: Level::Note,
    summary: "a movable workload that writes to a hostPath",
    explanation: "\
The replacement starts on another node, and finds that node's folder: empty, or with older data. This
rule fires on a hostPath that a container mounts for writing, directly or through a claim. Sockets,
devices and the node's own system folders hold no data, and do not count. Nor does a pinned workload.",
    help: "Keep the data on replicated or networked storage. If it is a cache use an emptyDir, and if it is \
           only read, mount it with readOnly: true.",
    check,
};

const SYSTEM_PATHS: [&str; 8] =
    ["/dev", "/proc", "/sys", "/run", "/var/run", "/lib/modules", "/etc/localtime", "/etc/timezone"];

fn holds_data(host: &HostPath) -> bool {
    !matches!(host.r#type.as_str(), "Socket" | "CharDevice" | "BlockDevice")
        && !host.path.ends_with(".sock")
        && !SYSTEM_PATHS.iter().any(|system| std::path::Path::new(&host.path).starts_with(system))
}

fn check(Subject { workload, pin, mounts, .. }: &Subject) -> Option<Finding> {
    if !workload.should_move() || pin.is_some() {
        return None;
    }
    let pod = workload.pod();
    let inline = pod.volumes.iter().enumerate().find_map(|(index, volume)| {
        let host =
            volume.host_path.as_deref().filter(|host| holds_data(host) && pod.writes_to(&volume.name))?;
        Some((workload.pod_field(format_args!("volumes/{index}/hostPath")), quoted(&host.path)))
    });
    let claimed = || {
        mounts
            .iter()
            .find(|mount| mount.writes_to_host)
            .map(|mount| (mount.pointer.clone(), mount.label.clone()))
    };
    let (pointer, what) = inline.or_else(claimed)?;
    Some(Finding::new(
        pointer,
        format!("the data in {what} stays behind on a dead node"),
        "Use networked storage",
    ))
}
