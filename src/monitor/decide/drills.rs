//! Decides whether a node's outage is still a drill, and remembers when each node's last drill ran.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use outlive_model::cluster::Cluster;
use outlive_model::drill::DrillInProgress;
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::HistoryEntry;
use outlive_recover::fence::status::overview::FencerOverview;
use serde::{Deserialize, Serialize};

use super::fence_history::has_one_of;
use super::outage_events::MAX_REPLICA_LAG;

/// After one of these, data is at risk or a machine stays off.
const MAKES_A_DRILL_REAL: [EventReason; 4] =
    [EventReason::SwitchOnFailed, EventReason::LastCopy, EventReason::WrongMachine, EventReason::NeverOff];
/// The command and the fencer each estimate the cluster's clock.
const MAX_CLOCK_DIFFERENCE: SignedDuration = SignedDuration::from_secs(5);
/// A replica that was stopped may read the fencer's entries of a drill this much later.
const KEEP_FOR: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DrillPeriod {
    pub started: Timestamp,
    pub until: Timestamp,
}

/// This has the latest drill of each node. The fencer's entries are often read after the Node's annotation is gone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RecentDrills(BTreeMap<String, DrillPeriod>);

/// Returns the node's drill, unless something has happened that nobody has planned. Only such a drill wakes nobody.
pub fn drill_that_goes_as_planned(
    name: &str,
    cluster: &Cluster,
    fencer: Option<&FencerOverview>,
    now: Timestamp,
) -> Option<DrillInProgress> {
    let node = cluster.node(name)?;
    let drill = node.drill(now)?;
    let earliest = drill.started - MAX_CLOCK_DIFFERENCE;
    let was_down_before = node.is_marked_unreachable() && node.down_since().is_some_and(|at| at < earliest);
    let was_never_off = node.is_released() && node.never_off_warning().is_some();
    let is_another_node_down = cluster.nodes.iter().any(|other| other.name() != name && !other.is_ready());
    let history = fencer.map(|fencer| fencer.state.history.as_slice()).unwrap_or_default();
    let entries = || history.iter().filter(|entry| entry.node == name);
    // A command that was interrupted leaves its annotation behind.
    let is_down_again = !node.is_ready()
        && entries().any(|entry| entry.at > drill.started && has_one_of(&[EventReason::Returned], entry));
    let has_the_fencer_failed =
        entries().any(|entry| entry.at >= earliest && has_one_of(&MAKES_A_DRILL_REAL, entry));
    if was_down_before || is_down_again || was_never_off || is_another_node_down || has_the_fencer_failed {
        return None;
    }
    Some(drill)
}

impl DrillPeriod {
    pub fn of(drill: &DrillInProgress) -> DrillPeriod {
        DrillPeriod { started: drill.started, until: drill.until }
    }
}

impl RecentDrills {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the drills that have started, and ends those that are over or no longer go as planned.
    pub fn update(&mut self, cluster: &Cluster, fencer: Option<&FencerOverview>, now: Timestamp) {
        for node in &cluster.nodes {
            if let Some(drill) = drill_that_goes_as_planned(node.name(), cluster, fencer, now) {
                self.add(node.name(), DrillPeriod::of(&drill));
            } else if let Some(period) = self.0.get_mut(node.name()) {
                // Another replica may have recorded a drill whose annotation this replica does not see yet.
                if now.duration_since(period.started) >= MAX_REPLICA_LAG {
                    period.until = period.until.min(now);
                }
            }
        }
        self.forget_old_drills();
    }

    pub fn running(&self, now: Timestamp) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |(_, period)| now < period.until).map(|(node, _)| node)
    }

    pub fn covers(&self, entry: &HistoryEntry) -> bool {
        self.0.get(&entry.node).is_some_and(|period| {
            period.started.duration_since(entry.at) <= MAX_CLOCK_DIFFERENCE && entry.at <= period.until
        })
    }

    pub(super) fn merge(&mut self, other: RecentDrills) {
        other.0.into_iter().for_each(|(node, period)| self.add(&node, period));
        self.forget_old_drills();
    }

    /// The later drill wins, and of two ends of one drill the earlier wins. So all replicas end up with the same.
    fn add(&mut self, node: &str, period: DrillPeriod) {
        let known = self.0.entry(node.into()).or_insert(period);
        if period.started > known.started || (period.started == known.started && period.until < known.until) {
            *known = period;
        }
    }

    fn forget_old_drills(&mut self) {
        let Some(latest) = self.0.values().map(|period| period.started).max() else { return };
        self.0.retain(|_, period| latest.duration_since(period.started) < KEEP_FOR);
    }
}
