//! Holds what outlive knows about Rook, an operator for the storage system Ceph.

use super::{DaemonRole, Redundancy, StorageDaemon};
use crate::object::selector::names_one_node;
use crate::workload::Workload;

/// Rook makes one Deployment for each node of the daemons whose `app` label starts with one of these.
const PER_NODE_APPS: [&str; 2] = ["rook-ceph-crashcollector", "rook-ceph-exporter"];

const MON: DaemonRole =
    DaemonRole { system_name: "Ceph", redundancy: Redundancy::Majority, cause_code: "ceph-serves" };

/// outlive does not read Ceph's pools, and assumes the usual one.
const OSD: DaemonRole = DaemonRole { redundancy: Redundancy::TwoOfThreeHosts, ..MON };

pub const DAEMON_ROLES: [DaemonRole; 2] = [MON, OSD];

pub fn belongs_to_its_node(workload: &Workload) -> bool {
    let Some(app) = workload.pod_labels().get("app") else { return false };
    PER_NODE_APPS.iter().any(|known| app.starts_with(known)) && pinned_host(workload).is_some()
}

pub fn storage_daemon(workload: &Workload) -> Option<StorageDaemon<'_>> {
    let role = match workload.pod_labels().get("app")? {
        "rook-ceph-mon" => &MON,
        "rook-ceph-osd" => &OSD,
        _ => return None,
    };
    Some(StorageDaemon { role, pinned_host: pinned_host(workload) })
}

/// Rook pins a Pod with a node selector.
fn pinned_host(workload: &Workload) -> Option<&str> {
    workload.pod_spec().node_selector.iter().find(|(key, _)| names_one_node(key)).map(|(_, host)| host)
}

/// Every Ceph daemon mounts these for its socket, its logs and its crash dumps. A mon's store lies beside them.
pub fn holds_no_data(path: &[&str]) -> bool {
    matches!(path, ["var", "lib", "rook", "exporter"] | ["var", "lib", "rook", _, "log" | "crash", ..])
}
