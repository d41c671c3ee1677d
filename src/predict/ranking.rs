//! Ranks the nodes by what the loss of each would cost.

use std::cmp::Reverse;

use super::fate::Outcome;
use super::forecast::Forecast;
use super::index::Index;
use super::outage::Timers;
use super::simulation::what_if;

/// Each Ready node dies alone; the costliest comes first.
pub fn rank(index: &Index, timers: Timers, namespace: &str) -> Forecast {
    let mut all = Forecast::default();
    for &node in &index.by_room {
        let Forecast { workloads, nodes, .. } = what_if(index, &[node], timers, namespace);
        all.workloads.extend(workloads);
        all.nodes.extend(nodes);
    }
    all.sort();
    all.nodes.sort_by_cached_key(|cost| {
        let outcomes: Vec<_> =
            cost.outcomes.range(..Outcome::Recovers).map(|(_, &workloads)| workloads).collect();
        let severity = (cost.takes_down.is_some(), cost.down, outcomes, cost.slowest_seconds);
        (Reverse(severity), cost.name.clone())
    });
    all
}
