//! The rules. Each is one file with its text and a pure check; none sees the mode or the level.

mod bare_pod;
mod host_device;
mod host_path;
mod job_not_retried;
mod never_evicted;
mod one_off_pod;
mod pinned_to_node;
mod rollout_would_hang;
mod rwo_recreate;
mod rwo_rolling;
mod single_replica;
mod slow_eviction;
mod statefulset_stuck;
#[cfg(test)]
mod tests;
mod unfenced_volume;
mod unspread_replicas;

pub use bare_pod::RULE as BARE_POD;
pub use one_off_pod::RULE as ONE_OFF_POD;
pub use rollout_would_hang::RULE as ROLLOUT_WOULD_HANG;
pub use slow_eviction::{RULE as SLOW_EVICTION, fix as slow_eviction_fix};

use crate::model::facts::storage::Claim;
use crate::model::facts::{Autoscaler, DeadPod, Facts, Table};
use crate::model::failover::{Hold, HostTie, HostUse, Mount, Pin, Taint};
use crate::model::workload::Workload;
use crate::prevent::finding::{Finding, Level};
use crate::prevent::tuning::Tuning;

pub static ALL: &[&Rule] = &[
    &bare_pod::RULE,
    &one_off_pod::RULE,
    &slow_eviction::RULE,
    &never_evicted::RULE,
    &rwo_recreate::RULE,
    &rwo_rolling::RULE,
    &statefulset_stuck::RULE,
    &pinned_to_node::RULE,
    &rollout_would_hang::RULE,
    &unfenced_volume::RULE,
    &host_path::RULE,
    &host_device::RULE,
    &job_not_retried::RULE,
    &single_replica::RULE,
    &unspread_replicas::RULE,
];

#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub default: Level,
    /// What it fires on, as a phrase.
    pub summary: &'static str,
    /// What Kubernetes does with such a workload, in Markdown.
    pub explanation: &'static str,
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
    pub source_workload: Option<&'a Workload>,
    /// For an update that starts a rollout, a Pod that the rollout would wait for.
    pub dead_pod: Option<&'a DeadPod>,
    pub tuning: &'a Tuning,
    pub mounts: Vec<Mount>,
    pub pin: Option<Pin>,
    pub host_ties: Vec<HostTie>,
    pub autoscaler: Option<&'a Autoscaler>,
}

impl<'a> Subject<'a> {
    pub fn new(workload: &'a Workload, facts: &'a Facts, fresh: &Table<Claim>, tuning: &'a Tuning) -> Self {
        let mounts = facts.mounts(workload, fresh);
        let autoscaler = facts.autoscalers.of(workload);
        Subject {
            workload,
            autoscaler,
            source_workload: None,
            dead_pod: None,
            tuning,
            pin: Pin::of(workload, &mounts),
            host_ties: HostTie::all(workload, &mounts),
            mounts,
        }
    }

    /// Whether a controller would start its Pod on another node.
    fn moves(&self) -> bool {
        self.workload.should_move() && self.pin.is_none()
    }

    /// Whether it runs elsewhere once its dead node is released.
    fn is_freed_by_a_release(&self) -> bool {
        let pod = self.workload.pod();
        let never_evicted = Taint::Unreachable
            .first_match(&pod.tolerations)
            .is_some_and(|(_, entry)| entry.toleration_seconds.is_none());
        self.pin.is_none() && !(never_evicted && pod.tolerates_a_release())
    }

    fn host_tie(&self, what: HostUse) -> Option<&HostTie> {
        self.host_ties.iter().find(|tie| tie.what == what)
    }

    /// The fewest and the most replicas that it may have.
    fn replicas(&self) -> (i64, i64) {
        // An autoscaler leaves a workload that was scaled to 0 alone.
        let scaler = self.autoscaler.filter(|_| self.workload.replicas > 0);
        scaler.map_or((self.workload.replicas, self.workload.replicas), |scaler| (scaler.min, scaler.max))
    }

    /// A volume that all replicas mount and that may serve one node only: they cannot be spread.
    fn shares_a_held_volume(&self) -> bool {
        self.mounts.iter().any(|mount| mount.hold != Hold::Free && !mount.per_replica)
    }

    /// The volume that holds a replacement back the most, or else one that might.
    fn held_mount(&self) -> Option<&Mount> {
        self.mounts.iter().rev().filter(|mount| mount.hold.may_block()).max_by_key(|mount| mount.hold)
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
