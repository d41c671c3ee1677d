//! Says for every node whether a tool such as kured must wait before it reboots that node.

use std::collections::BTreeMap;

use super::{DrainOptions, drain, why_unsettled};
use crate::index::ClusterIndex;
use crate::outage::Timers;

/// kured deletes the data in an emptyDir, and no reboot could ever start if a single Pod might not move.
const UNATTENDED: DrainOptions = DrainOptions { deletes_empty_dir_data: true, allows_restarts: true };

/// Returns, by each node's name, whether its drain has an obstacle.
pub fn blocked_reboots(index: &ClusterIndex, timers: Timers) -> BTreeMap<String, bool> {
    // `drain` would find the same reasons to wait, but only after its costly forecast.
    let is_blocked = |node: usize| {
        !why_unsettled(index, &[node]).is_empty() || !drain(index, &[node], timers, UNATTENDED).1.is_empty()
    };
    (0..index.cluster.nodes.len())
        .map(|node| (index.node(node).name().to_owned(), is_blocked(node)))
        .collect()
}
