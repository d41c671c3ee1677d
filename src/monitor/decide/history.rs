//! Defines the stored history of outages, and merges one replica's copy with the stored one.
//!
//! `outage_events` decides what goes into the history.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;
use outlive_predict::WorkloadName;
use serde::{Deserialize, Serialize};

use super::drills::DrillPeriod;
use super::site_history::SiteHistory;

pub(super) const VERSION: u32 = 1;
/// The history keeps this many outages. It also keeps an older one that is not over, or whose node is still down.
const MAX_OUTAGES: usize = 20;
pub(super) const MAX_WORKLOADS_PER_OUTAGE: usize = 100;
const MAX_HOSTS_PER_OUTAGE: usize = 100;
/// The workloads and hosts of all outages share this much of the ConfigMap's 1 MiB.
const MAX_WORKLOAD_BYTES: usize = 600_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutageHistory {
    version: u32,
    /// The latest outage comes first.
    pub outages: Vec<RecordedOutage>,
    /// `record` stores this under a key of its own.
    #[serde(skip)]
    pub site: SiteHistory,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedOutage {
    pub node: String,
    /// An estimate of the time of the node's last heartbeat.
    pub began: Timestamp,
    /// The time when the monitor saw that no workload waits any more. The node may still be down.
    pub ended: Option<Timestamp>,
    /// The time when the monitor saw that the node is Ready again, or deleted. Workloads may still be down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub down_until: Option<Timestamp>,
    pub needed_a_person: bool,
    /// `outlive drill` began this outage. That stays so even if the drill went wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drill: Option<DrillPeriod>,
    /// The workloads with the worst forecast come first.
    pub workloads: Vec<RecordedWorkload>,
    /// The number of workloads that did not fit into the history.
    pub left_out: usize,
    /// `record` stores this under a key of its own.
    #[serde(skip)]
    pub hosts: RecordedHosts,
}

/// The hosts that an outage made unreachable, without the accepted ones.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedHosts {
    pub names: Vec<String>,
    /// The number of hosts that did not fit into the history.
    pub left_out: usize,
}

/// One workload's forecast, and what really happened to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedWorkload {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The name of the forecast outcome.
    pub forecast: String,
    /// The forecast time, if the outcome is `recovers`.
    pub forecast_seconds: Option<i64>,
    /// The number of Pods that were Ready before the outage.
    #[serde(rename = "ready")]
    pub ready_before: usize,
    /// This is `None` while the workload is not back.
    pub end: Option<WorkloadEnd>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WorkloadEnd {
    /// The workload was back this many seconds after the outage began.
    BackAfter(i64),
    /// The workload has no Pod any more. It was lost, has finished, or was deleted.
    Gone,
}

impl Default for OutageHistory {
    fn default() -> Self {
        OutageHistory { version: VERSION, outages: Vec::new(), site: SiteHistory::default() }
    }
}

impl OutageHistory {
    /// Adds the stored outages of nodes to this replica's copy. If both have a value, the stored one wins, so that all
    /// replicas end up with the same history.
    pub fn merge(&mut self, stored: &OutageHistory) {
        let own_outages = std::mem::replace(&mut self.outages, stored.outages.clone());
        for own in own_outages {
            match self.outages.iter_mut().find(|other| other.node == own.node && other.began == own.began) {
                Some(stored) => stored.fill_in_from(&own),
                None => self.outages.push(own),
            }
        }
        self.sort_and_trim();
    }

    pub fn has_an_open_outage(&self) -> bool {
        !self.outages.iter().all(RecordedOutage::is_closed)
    }

    pub(super) fn is_down(&self, node: &str) -> bool {
        self.outages.iter().any(|outage| outage.node == node && outage.down_until.is_none())
    }

    /// Says how many bytes are left for the hosts and workloads of a new outage.
    pub(super) fn free_bytes(&self) -> usize {
        let workloads = self.outages.iter().flat_map(|outage| &outage.workloads);
        let workload_bytes: usize = workloads.map(RecordedWorkload::estimated_bytes).sum();
        let host_bytes: usize = self.outages.iter().map(|outage| outage.hosts.estimated_bytes()).sum();
        MAX_WORKLOAD_BYTES.saturating_sub(workload_bytes + host_bytes)
    }

    /// An open outage is never dropped, because the monitor would find it again and post it a second time.
    pub(super) fn sort_and_trim(&mut self) {
        self.outages.sort_by_key(|outage| Reverse(outage.began));
        let older = self.outages.split_off(MAX_OUTAGES.min(self.outages.len()));
        self.outages.extend(older.into_iter().filter(|outage| !outage.is_closed()));
    }
}

impl RecordedOutage {
    /// An outage is closed when no workload waits and its node is not down any more.
    pub(super) fn is_closed(&self) -> bool {
        self.ended.is_some() && self.down_until.is_some()
    }

    pub fn has_outlasted_its_drill(&self, now: Timestamp) -> bool {
        self.drill.is_some_and(|drill| now >= drill.until)
    }

    fn fill_in_from(&mut self, other: &RecordedOutage) {
        self.ended = self.ended.or(other.ended);
        self.down_until = self.down_until.or(other.down_until);
        self.drill = self.drill.or(other.drill);
        self.needed_a_person |= other.needed_a_person;
        if self.hosts.count() == 0 {
            self.hosts = other.hosts.clone();
        }
        for workload in self.workloads.iter_mut().filter(|workload| workload.end.is_none()) {
            let name = workload.name();
            if let Some(same) = other.workloads.iter().find(|candidate| candidate.name() == name) {
                workload.end = same.end;
            }
        }
    }
}

impl RecordedHosts {
    /// Keeps as many of the names as fit into the history.
    pub(super) fn that_fit(names: BTreeSet<&String>, free_bytes: usize) -> RecordedHosts {
        let mut hosts = RecordedHosts {
            names: names.iter().take(MAX_HOSTS_PER_OUTAGE).map(|&name| name.clone()).collect(),
            left_out: 0,
        };
        while hosts.estimated_bytes() > free_bytes {
            hosts.names.pop();
        }
        hosts.left_out = names.len() - hosts.names.len();
        hosts
    }

    pub fn count(&self) -> usize {
        self.names.len() + self.left_out
    }

    /// Estimates the length of the names in JSON.
    pub(super) fn estimated_bytes(&self) -> usize {
        const QUOTES_AND_COMMA: usize = 3;
        self.names.iter().map(|name| name.len() + QUOTES_AND_COMMA).sum()
    }
}

impl RecordedWorkload {
    pub fn name(&self) -> WorkloadName {
        WorkloadName { kind: self.kind.clone(), namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// Estimates the length of the workload's JSON.
    pub(super) fn estimated_bytes(&self) -> usize {
        const KEYS_AND_NUMBERS: usize = 130;
        KEYS_AND_NUMBERS + self.kind.len() + self.namespace.len() + self.name.len()
    }
}
