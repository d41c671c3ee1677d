//! Measures when each host and workload is back, judges that against the forecast, and decides when the drill is over.

use jiff::Timestamp;
use outlive_model::cluster::Cluster;
use strum::IntoStaticStr;

use super::condition::ClusterView;
use super::node::{DrilledNode, LONGEST_GAP};
use super::plan::{Subject, Target};

/// Once the node is in service, the drill waits this long for what is accepted to start there again.
const ACCEPTED_WAIT_SECONDS: i64 = 30;

/// A variant's name is its code in JSON, and never changes.
#[derive(Debug, Clone, Copy, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum TargetResult {
    OnTime,
    Late,
    /// The target was back only once the node was, although the forecast expected it to move.
    DidNotMove,
    /// The target was back with the node, and the forecast expected no more.
    BackWithTheNode,
    /// The node returned before the target was due to move, or the cluster could not be read when it was due.
    NotProven,
    NotBack,
    /// The target was back, but is down at the end of the drill.
    DownAgain,
    NotMeasured,
}

/// The times are seconds after the node's last heartbeat.
#[derive(Debug, Clone)]
pub struct Measurement {
    pub target: Target,
    /// The workload's Pods all had another node at this time.
    pub scheduled_seconds: Option<i64>,
    pub seconds: Option<i64>,
    /// The target came back at an unknown time during a gap in the readings, which began at this time.
    unseen_since_seconds: Option<i64>,
    is_back_with_the_node: bool,
    is_up: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum DrillEvent {
    Silent,
    Back { subject: Subject, seconds: i64, is_with_the_node: bool },
    Returned { seconds: i64 },
    InService { seconds: i64 },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DrillEnd {
    Passed,
    Failed,
    /// Nothing failed, but the drill does not show that everything moves.
    NotProven,
}

pub struct Drill {
    pub node: DrilledNode,
    pub measurements: Vec<Measurement>,
    read_at: Timestamp,
}

impl TargetResult {
    pub fn code(self) -> &'static str {
        self.into()
    }
}

impl Measurement {
    pub fn result(&self) -> TargetResult {
        if self.target.not_measured.is_some() {
            return TargetResult::NotMeasured;
        }
        let Some(seconds) = self.seconds else { return TargetResult::NotBack };
        if !self.is_up {
            return TargetResult::DownAgain;
        }
        match (self.target.forecast_seconds, self.is_back_with_the_node) {
            (None, true) => TargetResult::BackWithTheNode,
            (None, false) => TargetResult::OnTime,
            (Some(forecast), true) if seconds < forecast => TargetResult::NotProven,
            (Some(_), true) => TargetResult::DidNotMove,
            (Some(forecast), false) => {
                let limit = forecast + self.target.margin_seconds;
                let is_scheduled_late = self.scheduled_seconds > Some(limit - self.target.start_seconds);
                if is_scheduled_late || self.unseen_since_seconds.unwrap_or(seconds) > limit {
                    TargetResult::Late
                } else if seconds > limit {
                    TargetResult::NotProven
                } else {
                    TargetResult::OnTime
                }
            }
        }
    }

    pub fn difference_seconds(&self) -> Option<i64> {
        Some(self.seconds? - self.target.forecast_seconds?)
    }

    /// Returns how long the new Pods took from having a node to being Ready. That includes attaching their volumes.
    pub fn start_up_seconds(&self) -> Option<i64> {
        Some((self.seconds? - self.scheduled_seconds?).max(0))
    }

    /// Returns whether this measurement fails the drill.
    pub fn is_a_miss(&self) -> bool {
        match self.result() {
            TargetResult::Late
            | TargetResult::DidNotMove
            | TargetResult::NotBack
            | TargetResult::DownAgain => !self.target.accepted,
            TargetResult::OnTime
            | TargetResult::BackWithTheNode
            | TargetResult::NotProven
            | TargetResult::NotMeasured => false,
        }
    }

    fn is_awaited(&self) -> bool {
        self.target.not_measured.is_none() && !self.is_up
    }

    /// `previous` is the time of the reading before this one.
    fn observe(&mut self, cluster: &Cluster, node: &DrilledNode, previous: Timestamp, now: Timestamp) {
        let conditions = &self.target.conditions;
        let elsewhere = ClusterView { cluster, node, counts_the_node: false };
        let anywhere = ClusterView { counts_the_node: true, ..elsewhere };
        self.is_up = conditions.iter().all(|condition| anywhere.meets(condition));
        if self.seconds.is_some() {
            return;
        }
        if self.is_up {
            // After a gap in the readings, the Pods' own times are more exact. A time outside the gap is from a wrong
            // clock, or the target waited for something else.
            let since = conditions.iter().filter_map(|condition| anywhere.met_since(condition)).max();
            let back_at = since.filter(|&since| previous < since && since <= now);
            self.seconds = Some(node.seconds_until(back_at.unwrap_or(now)));
            if back_at.is_none() && now.duration_since(previous) > LONGEST_GAP {
                self.unseen_since_seconds = Some(node.seconds_until(previous));
            }
            self.is_back_with_the_node = !conditions.iter().all(|condition| elsewhere.meets(condition));
        }
        let is_a_workload = matches!(self.target.subject, Subject::Workload(_));
        if is_a_workload && conditions.iter().all(|condition| elsewhere.has_scheduled(condition)) {
            // The Pods were scheduled after the previous reading, and a gap in the readings is not their fault.
            self.scheduled_seconds.get_or_insert(node.seconds_until(previous).max(0));
        }
    }
}

impl Drill {
    pub fn new(node: DrilledNode, targets: Vec<Target>, now: Timestamp) -> Drill {
        let unmeasured = |target| Measurement {
            target,
            scheduled_seconds: None,
            seconds: None,
            unseen_since_seconds: None,
            is_back_with_the_node: false,
            is_up: false,
        };
        Drill { node, measurements: targets.into_iter().map(unmeasured).collect(), read_at: now }
    }

    /// Takes one reading, and returns what is new. `renewed` is the `renewTime` of the node's Lease.
    pub fn observe(&mut self, cluster: &Cluster, renewed: Timestamp, now: Timestamp) -> Vec<DrillEvent> {
        let before = self.node.clone();
        let previous = std::mem::replace(&mut self.read_at, now);
        if let Some(node) = cluster.node(before.name()) {
            self.node.observe(node, renewed, now);
        }
        let mut events = Vec::new();
        if !self.node.went_silent() {
            return events;
        }
        if !before.went_silent() {
            events.push(DrillEvent::Silent);
        }
        let seconds = self.node.seconds_until(now);
        if self.node.has_returned() && !before.has_returned() {
            events.push(DrillEvent::Returned { seconds });
        }
        for each in self.measurements.iter_mut().filter(|each| each.target.not_measured.is_none()) {
            let was_back = each.seconds.is_some();
            each.observe(cluster, &self.node, previous, now);
            if !was_back && let Some(seconds) = each.seconds {
                let subject = each.target.subject.clone();
                events.push(DrillEvent::Back {
                    subject,
                    seconds,
                    is_with_the_node: each.is_back_with_the_node,
                });
            }
        }
        if self.node.in_service_at().is_some() && before.in_service_at().is_none() {
            events.push(DrillEvent::InService { seconds });
        }
        events
    }

    /// Returns whether the node may have its power back, because everything that should move is back or is late.
    pub fn has_seen_the_failover(&self) -> bool {
        let elapsed = self.node.seconds_until(self.read_at);
        let mut awaited = self.measurements.iter().filter(|each| each.is_awaited() && !each.target.accepted);
        self.node.was_marked() && awaited.all(|each| each.target.limit_seconds() < Some(elapsed))
    }

    /// Returns whether the node is in service, and nothing is left to wait for.
    pub fn is_over(&self) -> bool {
        let Some(in_service_at) = self.node.in_service_at() else { return false };
        let elapsed = self.node.seconds_until(self.read_at);
        let in_service_for = self.read_at.duration_since(in_service_at).as_secs();
        self.measurements.iter().filter(|each| each.is_awaited()).all(|Measurement { target, .. }| {
            if target.accepted {
                return in_service_for > ACCEPTED_WAIT_SECONDS;
            }
            // What has not moved gets a second margin, in which it can start on the node that has returned.
            target.limit_seconds() < Some(elapsed) && in_service_for > target.margin_seconds
        })
    }

    pub fn end(&self) -> DrillEnd {
        let is_unproven =
            |each: &Measurement| !each.target.accepted && each.result() == TargetResult::NotProven;
        if self.node.in_service_at().is_none() || self.measurements.iter().any(Measurement::is_a_miss) {
            DrillEnd::Failed
        } else if self.measurements.iter().any(is_unproven) {
            DrillEnd::NotProven
        } else {
            DrillEnd::Passed
        }
    }

    /// Returns when the last host or workload that counts was back, or `None` if one is not back.
    pub fn slowest_seconds(&self) -> Option<i64> {
        let mut slowest = 0;
        for each in self.measurements.iter().filter(|each| !each.target.accepted) {
            match each.result() {
                TargetResult::NotBack | TargetResult::DownAgain => return None,
                TargetResult::NotMeasured | TargetResult::BackWithTheNode => {}
                TargetResult::OnTime
                | TargetResult::Late
                | TargetResult::DidNotMove
                | TargetResult::NotProven => {
                    slowest = slowest.max(each.seconds?);
                }
            }
        }
        Some(slowest)
    }
}
