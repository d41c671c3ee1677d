//! The rules. Each is one file with its text and a pure check; none sees the mode or the level.

mod bare_pod;
mod never_evicted;
mod one_off_pod;
mod pinned_to_node;
mod rwo_recreate;
mod rwo_rolling;
mod slow_eviction;
mod statefulset_stuck;
#[cfg(test)]
mod tests;

pub use bare_pod::RULE as BARE_POD;
pub use one_off_pod::RULE as ONE_OFF_POD;
pub use slow_eviction::RULE as SLOW_EVICTION;

use crate::facts::storage::Claim;
use crate::facts::{Facts, Hold, Mount, Pin, Table};
use crate::finding::{Finding, Level};
use crate::tolerations::Tuning;
use crate::workload::Workload;

pub static ALL: &[&Rule] = &[
    &bare_pod::RULE,
    &one_off_pod::RULE,
    &slow_eviction::RULE,
    &never_evicted::RULE,
    &rwo_recreate::RULE,
    &rwo_rolling::RULE,
    &statefulset_stuck::RULE,
    &pinned_to_node::RULE,
];

#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub default: Level,
    /// The remedies in full, as a paragraph.
    pub help: &'static str,
    pub check: fn(&Subject) -> Option<Finding>,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

pub fn by_id(id: &str) -> Option<&'static Rule> {
    ALL.iter().copied().find(|rule| rule.id == id)
}

pub fn ids<'a>() -> impl Iterator<Item = &'a str> {
    ALL.iter().map(|rule| rule.id)
}

/// A workload with all that the rules may know about it.
pub struct Subject<'a> {
    pub workload: &'a Workload,
    /// For a Pod, the workload whose template it came from.
    pub author: Option<&'a Workload>,
    pub tuning: &'a Tuning,
    pub mounts: Vec<Mount>,
    pub pin: Option<Pin>,
}

impl<'a> Subject<'a> {
    pub fn new(workload: &'a Workload, facts: &'a Facts, fresh: &Table<Claim>, tuning: &'a Tuning) -> Self {
        let mounts = facts.mounts(workload, fresh);
        Subject { workload, author: None, tuning, pin: Pin::of(workload, &mounts), mounts }
    }

    /// The volume that holds a replacement back the most, or else one that might.
    fn held_mount(&self) -> Option<&Mount> {
        self.mounts.iter().rev().filter(|mount| mount.hold != Hold::Free).max_by_key(|mount| mount.hold)
    }

    /// What a held volume does to the replacement Pod.
    fn stall(&self, mount: &Mount) -> String {
        let label = &mount.label;
        match mount.hold {
            Hold::Unknown => {
                format!("{label} is not known yet; if ReadWriteOnce, node loss blocks the new Pod")
            }
            Hold::Pod => format!("a dead node's Pod keeps {label}, so the new Pod is never scheduled"),
            _ if self.workload.pod().vanishes_on_eviction() => {
                format!("{label} stays on a dead node, so the new Pod waits 6 minutes")
            }
            _ => format!("{label} stays on a dead node, so the new Pod never starts"),
        }
    }
}
