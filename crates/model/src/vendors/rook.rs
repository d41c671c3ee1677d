//! Rook's own Pods and folders.

use crate::object::selector::names_one_node;
use crate::workload::Workload;

/// How the `app` label starts on the daemons of which Rook makes one Deployment for each node.
const PER_NODE_APPS: [&str; 2] = ["rook-ceph-crashcollector", "rook-ceph-exporter"];

pub fn belongs_to_its_node(workload: &Workload) -> bool {
    let Some(app) = workload.pod_labels().get("app") else { return false };
    PER_NODE_APPS.iter().any(|known| app.starts_with(known)) && pinned_host(workload).is_some()
}

/// A daemon that holds Ceph's state. Rook pins it to the node that has its store, and a drain evicts it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Daemon {
    Mon,
    Osd,
}

impl Daemon {
    pub fn of(workload: &Workload) -> Option<Daemon> {
        match workload.pod_labels().get("app")? {
            "rook-ceph-mon" => Some(Daemon::Mon),
            "rook-ceph-osd" => Some(Daemon::Osd),
            _ => None,
        }
    }
}

/// Rook pins a Pod with a node selector.
pub fn pinned_host(workload: &Workload) -> Option<&str> {
    workload.pod().node_selector.iter().find(|(key, _)| names_one_node(key)).map(|(_, host)| host)
}

/// Every Ceph daemon mounts these for its socket, its logs and its crash dumps. A mon's store lies beside them.
pub fn holds_no_data(path: &[&str]) -> bool {
    matches!(path, ["var", "lib", "rook", "exporter"] | ["var", "lib", "rook", _, "log" | "crash", ..])
}
