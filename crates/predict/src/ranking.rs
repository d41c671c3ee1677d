//! Ranks the nodes by what the loss of each would cost.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use crate::forecast::Forecast;
use crate::forecast::pod::Outcome;
use crate::index::ClusterIndex;
use crate::outage::Timers;
use crate::what_if::what_if;

/// Forecasts the loss of each Ready node by itself, and puts the node whose loss costs the most first.
pub fn rank_nodes(index: &ClusterIndex, timers: Timers, namespace: &str) -> Forecast {
    let mut all = Forecast::default();
    for &node in &index.ready_nodes {
        let one = what_if(index, &[node], timers, namespace);
        all.workloads.extend(one.workloads);
        all.dependents.extend(one.dependents);
        all.platform.extend(one.platform);
        all.services.extend(one.services);
        all.degraded.extend(one.degraded);
        all.addresses.extend(one.addresses);
        all.nodes.extend(one.nodes);
    }
    all.sort();
    let with_platform: HashSet<_> = all.platform.iter().map(|row| &row.downtime.node).collect();
    let mut silenced: HashMap<_, usize> = HashMap::new();
    for service in &all.services {
        *silenced.entry(&service.downtime.node).or_default() += 1;
    }
    all.nodes.sort_by_cached_key(|impact| {
        let outcomes: Vec<_> =
            impact.outcomes.range(..Outcome::Recovers).map(|(_, &workloads)| workloads).collect();
        let severity = (
            impact.takes_down.is_some(),
            impact.down,
            with_platform.contains(&impact.name),
            outcomes,
            silenced.get(&impact.name).copied(),
            impact.slowest_seconds,
        );
        (Reverse(severity), impact.name.clone())
    });
    all
}
