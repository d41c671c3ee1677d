//! Everything that one replica knows about the site as a whole: the configuration, the heartbeats and the state.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::heartbeats::Heartbeats;
use crate::fence::config::FenceConfig;
use crate::fence::state::{FencerState, Generation, RunningDrill};

#[derive(Debug, Default)]
pub struct SiteObservations {
    pub config: FenceConfig,
    pub heartbeats: Heartbeats,
    pub own_node: Option<String>,
    /// What the API server's clock showed when the replica's own showed 0. Pauses and the history use that clock.
    pub epoch: Timestamp,
    /// Why the stored state cannot be read. The fencer does nothing meanwhile.
    pub state_problem: Option<String>,
    /// What the other replicas have last reported.
    pub other_replicas: Vec<ReportedWirings>,
    state: FencerState,
    /// When the replica first saw each generation that the state still names.
    first_seen: BTreeMap<Generation, Duration>,
    /// When each node's record was last seen to change.
    changed: BTreeMap<String, Duration>,
    /// The drills that were running, and are gone from the state without having ended.
    lost_drills: BTreeMap<String, RunningDrill>,
}

/// The wirings in one replica's configuration.
#[derive(Debug)]
pub struct ReportedWirings {
    /// When the replica's report stops counting, by the API server's clock.
    pub until: Timestamp,
    pub by_node: BTreeMap<String, String>,
}

impl SiteObservations {
    /// The storage cannot count on these nodes. Kubernetes calls a silent node Ready for 50 s, so silence counts too.
    pub fn nodes_that_may_be_down(&self, now: Duration) -> Vec<String> {
        let nodes = self.heartbeats.nodes();
        let down = nodes.filter(|(node, heartbeats)| {
            !node.is_ready() || now >= heartbeats.quiet_since + self.config.suspect_after
        });
        down.map(|(node, _)| node.name().to_owned()).collect()
    }

    pub fn new(config: FenceConfig, own_node: Option<String>) -> SiteObservations {
        SiteObservations { config, own_node, ..SiteObservations::default() }
    }

    pub fn state(&self) -> &FencerState {
        &self.state
    }

    pub fn see_state(&mut self, state: FencerState, now: Duration) {
        // Someone has deleted the state, so its generations start again.
        if state.writes < self.state.writes {
            self.first_seen.clear();
        }
        let seen_at = |generation| (generation, self.first_seen.get(&generation).copied().unwrap_or(now));
        self.first_seen = state.generations().into_iter().map(seen_at).collect();
        for name in state.nodes.keys().chain(self.state.nodes.keys()) {
            if state.record(name) != self.state.record(name) {
                self.changed.insert(name.clone(), now);
            }
        }
        for (name, record) in &self.state.nodes {
            if let Some(drill) = record.running_drill() {
                self.lost_drills.insert(name.clone(), drill.clone());
            }
        }
        self.lost_drills.retain(|name, _| state.record(name).drill.is_none());
        self.state = state;
        self.state_problem = None;
    }

    pub fn lost_drill(&self, node: &str) -> Option<&RunningDrill> {
        self.lost_drills.get(node)
    }

    /// The write is at least this old. It is older if it came before the replica started.
    pub fn age(&self, generation: Generation, now: Duration) -> Duration {
        self.first_seen.get(&generation).map_or(Duration::ZERO, |seen| now.saturating_sub(*seen))
    }

    /// The part of the age since the API server last came back. Before that, the replica could see nothing happen.
    pub fn age_in_contact(&self, generation: Generation, now: Duration) -> Duration {
        self.age(generation, now).min(now.saturating_sub(self.heartbeats.in_contact_since))
    }

    pub fn record_changed_at(&self, node: &str) -> Duration {
        self.changed.get(node).copied().unwrap_or_default()
    }

    /// Converts a time on the replica's own clock to the API server's clock.
    pub fn clock(&self, at: Duration) -> Timestamp {
        self.epoch.checked_add(Duration::from_secs(at.as_secs())).unwrap_or(Timestamp::MAX)
    }
}
