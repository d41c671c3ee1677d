//! Lists the rules. Each rule is one file with its text and a pure check, which sees neither the mode nor the level.

mod acceptance;
mod bare_pod;
mod budget_blocks_drain;
mod cronjob_forbid;
pub mod database;
mod host_device;
mod host_path;
mod input;
mod job_not_retried;
mod never_evicted;
mod no_failover_capacity;
mod one_off_pod;
mod pinned_to_node;
mod recreate_rollout;
mod rollout_would_hang;
mod rwo_recreate;
mod rwo_rolling;
mod second_writer;
mod single_copy_volume;
mod single_replica;
mod slow_eviction;
mod statefulset_stuck;
#[cfg(test)]
mod tests;
mod unfenced_volume;
mod unspread_replicas;
mod webhook_blocks_recovery;

pub use acceptance::can_be_accepted;
pub use bare_pod::RULE as BARE_POD;
pub use input::RuleInput;
pub use no_failover_capacity::RULE as NO_FAILOVER_CAPACITY;
pub use one_off_pod::RULE as ONE_OFF_POD;
pub use rollout_would_hang::RULE as ROLLOUT_WOULD_HANG;
pub use slow_eviction::RULE as SLOW_EVICTION;
pub use unspread_replicas::RULE as UNSPREAD_REPLICAS;

use crate::finding::{Finding, Level};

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
    &no_failover_capacity::RULE,
    &unfenced_volume::RULE,
    &single_copy_volume::RULE,
    &webhook_blocks_recovery::RULE,
    &second_writer::RULE,
    &host_path::RULE,
    &host_device::RULE,
    &job_not_retried::RULE,
    &recreate_rollout::RULE,
    &cronjob_forbid::RULE,
    &budget_blocks_drain::RULE,
    &single_replica::RULE,
    &unspread_replicas::RULE,
];

#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub default: Level,
    pub scope: RuleScope,
    /// The rule says that the workload itself is down or lost with its node, which its owner can accept. The other rules
    /// are about a second writer, harm to other workloads, or a change that would stop a Pod on a healthy node.
    pub is_about_downtime: bool,
    /// The summary is a phrase that says what the rule fires on.
    pub summary: &'static str,
    /// The explanation says in Markdown what Kubernetes does with such a workload.
    pub explanation: &'static str,
    /// The help is one paragraph with all the remedies.
    pub help: &'static str,
    pub check: fn(&RuleInput) -> Option<Finding>,
}

/// A rule runs only where the objects that it needs are available.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RuleScope {
    Everywhere,
    AtAdmission,
    InCheckAndScan,
    /// The rule needs the nodes and their Pods, which files do not have.
    WithTheNodes,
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
