//! Says whether a tool such as kured must wait before it reboots a node.

use std::collections::BTreeMap;

use super::{DrainObstacle, DrainOptions, drain_of_a_settled_site, why_unsettled};
use crate::forecast::pod::Outcome;
use crate::index::ClusterIndex;
use crate::outage::Timers;

/// kured deletes the data in an emptyDir, and no reboot could ever start if a single Pod might not move.
const UNATTENDED: DrainOptions = DrainOptions { deletes_empty_dir_data: true, allows_restarts: true };

/// Returns why the node's reboot must wait. The gate is open if the list is empty.
///
/// While the site has not settled, the list has only the reasons for that, which saves the drain's costly forecast.
pub fn reboot_obstacles(index: &ClusterIndex, node: usize, timers: Timers) -> Vec<DrainObstacle> {
    let unsettled = why_unsettled(index, &[node]);
    if !unsettled.is_empty() {
        return unsettled;
    }
    drain_of_a_settled_site(index, &[node], timers, UNATTENDED).1
}

/// Returns, by each node's name, whether its drain has an obstacle.
pub fn blocked_reboots(index: &ClusterIndex, timers: Timers) -> BTreeMap<String, bool> {
    let is_blocked = |node: usize| !reboot_obstacles(index, node, timers).is_empty();
    (0..index.cluster.nodes.len())
        .map(|node| (index.node(node).name().to_owned(), is_blocked(node)))
        .collect()
}

/// Names the workloads that may not serve until the drained node is back. The gate passes those that are accepted.
pub fn down_during_a_reboot(index: &ClusterIndex, node: usize, timers: Timers) -> Vec<String> {
    let (forecast, _) = drain_of_a_settled_site(index, &[node], timers, UNATTENDED);
    let may_stay_down = |outcome| match outcome {
        Outcome::Lost | Outcome::Stranded | Outcome::Stuck | Outcome::Unknown => true,
        Outcome::Recovers | Outcome::PerNode => false,
    };
    let rows = forecast.workloads.iter().chain(&forecast.dependents);
    rows.filter(|row| !row.serving && may_stay_down(row.worst_pod.outcome)).map(|row| row.title()).collect()
}
