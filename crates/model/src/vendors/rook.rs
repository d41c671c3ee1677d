//! Holds what outlive knows about Rook, an operator for the storage system Ceph.

use super::{BudgetHandling, DaemonRole, NeededDaemons, Redundancy, Seconds, StorageDaemon, VolumeMover};
use crate::object::meta::Labels;
use crate::object::selector::names_one_node;
use crate::workload::Workload;

/// Rook makes one Deployment for each node of the daemons whose `app` label starts with one of these.
const PER_NODE_APPS: [&str; 2] = ["rook-ceph-crashcollector", "rook-ceph-exporter"];

const MON: DaemonRole =
    DaemonRole { system_name: "Ceph", redundancy: Redundancy::Majority, cause_code: "ceph-serves" };

/// outlive does not read Ceph's pools, and assumes the usual one.
const OSD: DaemonRole = DaemonRole { redundancy: Redundancy::TwoOfThreeHosts, ..MON };

pub const DAEMON_ROLES: [DaemonRole; 2] = [MON, OSD];

/// The name of each of Ceph's CSI drivers ends like this. Rook puts its operator's namespace in front.
const BLOCK_DRIVER: &str = ".rbd.csi.ceph.com";
const FILE_DRIVER: &str = ".cephfs.csi.ceph.com";

/// The driver maps an image only once Ceph has dropped the dead node's watch on it, and waits up to 50 s for that.
const BLOCK_MOVER: VolumeMover =
    VolumeMover { system_name: "Ceph", needs_dns: false, steps: Seconds { earliest: 0, latest: 50 } };

pub fn volume_mover(driver: &str) -> Option<&'static VolumeMover> {
    driver.ends_with(BLOCK_DRIVER).then_some(&BLOCK_MOVER)
}

/// A volume's `clusterID` is the namespace of its Ceph cluster. For a RADOS namespace or a subvolume group it is a
/// hash, and outlive then assumes that the cluster is in the operator's namespace.
pub fn needed_daemons(driver: &str, attributes: &Labels) -> Option<NeededDaemons> {
    let of_the_operator = driver.strip_suffix(BLOCK_DRIVER).or_else(|| driver.strip_suffix(FILE_DRIVER))?;
    let is_a_hash = |id: &str| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let namespace = attributes.get("clusterID").filter(|id| !is_a_hash(id)).unwrap_or(of_the_operator);
    Some(NeededDaemons { namespace: namespace.into(), roles: &DAEMON_ROLES })
}

/// Once a drain has evicted one OSD, Rook replaces the budget of all OSDs with budgets for the other hosts.
pub fn budget_handling(pod: &Workload) -> Option<BudgetHandling> {
    (*storage_daemon(pod)?.role == OSD).then_some(BudgetHandling::OneEvictionFreesTheNode)
}

/// Rook writes a daemon's emptyDirs anew at each start. An OSD keeps its store elsewhere.
pub fn is_scratch_space(pod: &Workload) -> bool {
    let app = pod.pod_labels().get("app");
    matches!(
        app,
        Some("rook-ceph-osd" | "rook-ceph-mgr" | "rook-ceph-mds" | "rook-ceph-rgw" | "rook-ceph-operator")
    )
}

pub fn belongs_to_its_node(workload: &Workload) -> bool {
    let Some(app) = workload.pod_labels().get("app") else { return false };
    PER_NODE_APPS.iter().any(|known| app.starts_with(known)) && pinned_host(workload).is_some()
}

pub fn storage_daemon(workload: &Workload) -> Option<StorageDaemon<'_>> {
    // Rook starts a canary only to see where a new mon would be scheduled.
    if workload.pod_labels().has("mon_canary") {
        return None;
    }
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
