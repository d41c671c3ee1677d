//! Measures when each host and workload is back, judges that against the forecast, and decides when the drill is over.

use jiff::{SignedDuration, Timestamp};
use outlive_model::cluster::Cluster;
use strum::IntoStaticStr;

use super::condition::ClusterView;
use super::node::{DrilledNode, LONGEST_GAP};
use super::plan::{Expectation, Subject, Target};

/// Once the node is in service, the drill waits this long for what is accepted to start there again.
const ACCEPTED_WAIT_SECONDS: i64 = 30;
/// The node and each target must stay up for this long before the drill ends, because a Pod that crashes is Ready at first.
const STEADY_TIME: SignedDuration = SignedDuration::from_secs(10);
/// In a gap this long, somebody may have repaired what the drill broke.
const LONGEST_UNSEEN_TIME: SignedDuration = SignedDuration::from_mins(5);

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
    /// The target went down although the forecast said that it would not, and came back.
    NotForecast,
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
    up_since: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum DrillEvent {
    Silent,
    DownAgainstTheForecast { subject: Subject, seconds: i64 },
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
    measurements: Vec<Measurement>,
    /// These should stay up, and have done so. One that goes down becomes a measurement.
    bystanders: Vec<Target>,
    /// The drill ends at this time at the latest.
    until: Timestamp,
    has_lost_sight: bool,
    read_at: Timestamp,
}

impl TargetResult {
    pub fn code(self) -> &'static str {
        self.into()
    }
}

impl Measurement {
    fn new(target: Target) -> Measurement {
        Measurement {
            target,
            scheduled_seconds: None,
            seconds: None,
            unseen_since_seconds: None,
            is_back_with_the_node: false,
            up_since: None,
        }
    }

    pub fn result(&self) -> TargetResult {
        if self.target.not_measured.is_some() {
            return TargetResult::NotMeasured;
        }
        let Some(seconds) = self.seconds else { return TargetResult::NotBack };
        if self.up_since.is_none() {
            return TargetResult::DownAgain;
        }
        match (self.target.forecast_seconds, self.is_back_with_the_node) {
            (None, _) if self.target.expectation == Expectation::StaysUp => TargetResult::NotForecast,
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
            | TargetResult::NotForecast
            | TargetResult::NotMeasured => false,
        }
    }

    fn is_awaited(&self) -> bool {
        self.target.not_measured.is_none() && self.up_since.is_none()
    }

    /// `previous` is the time of the reading before this one.
    fn observe(&mut self, cluster: &Cluster, node: &DrilledNode, previous: Timestamp, now: Timestamp) {
        let conditions = &self.target.conditions;
        let elsewhere = ClusterView { cluster, node, counts_the_node: false };
        let anywhere = ClusterView { counts_the_node: true, ..elsewhere };
        let is_up = conditions.iter().all(|condition| anywhere.meets(condition));
        self.up_since = is_up.then(|| self.up_since.unwrap_or(now));
        if self.seconds.is_some() {
            return;
        }
        if is_up {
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
        let should_move = matches!(self.target.subject, Subject::Workload(_))
            && self.target.expectation == Expectation::Forecast;
        if should_move && conditions.iter().all(|condition| elsewhere.has_scheduled(condition)) {
            // The Pods were scheduled after the previous reading, and a gap in the readings is not their fault.
            self.scheduled_seconds.get_or_insert(node.seconds_until(previous).max(0));
        }
    }
}

impl Drill {
    pub fn new(node: DrilledNode, targets: Vec<Target>, now: Timestamp, until: Timestamp) -> Drill {
        let (bystanders, affected): (Vec<_>, Vec<_>) =
            targets.into_iter().partition(|target| target.expectation == Expectation::StaysUp);
        let measurements = affected.into_iter().map(Measurement::new).collect();
        Drill { node, measurements, bystanders, until, has_lost_sight: false, read_at: now }
    }

    /// Returns what a report shows. A Pod that belongs to the node is shown only if it fails the drill.
    pub fn measurements(&self) -> impl Iterator<Item = &Measurement> {
        let is_shown = |each: &&Measurement| {
            each.target.expectation != Expectation::ReturnsWithTheNode || each.is_a_miss()
        };
        self.measurements.iter().filter(is_shown)
    }

    /// Returns whether the readings had a gap in which the node, or a workload, may have returned only with help.
    pub fn has_lost_sight(&self) -> bool {
        self.has_lost_sight
    }

    /// Takes one reading, and returns what is new. `renewed` is the `renewTime` of the node's Lease.
    pub fn observe(&mut self, cluster: &Cluster, renewed: Timestamp, now: Timestamp) -> Vec<DrillEvent> {
        let before = self.node.clone();
        let previous = std::mem::replace(&mut self.read_at, now);
        let gap = now.duration_since(previous);
        self.has_lost_sight |= gap > LONGEST_UNSEEN_TIME || (gap > LONGEST_GAP && now > self.until);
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
        let view = ClusterView { cluster, node: &self.node, counts_the_node: true };
        let is_down = |target: &mut Target| !target.conditions.iter().all(|condition| view.meets(condition));
        for target in self.bystanders.extract_if(.., is_down) {
            events.push(DrillEvent::DownAgainstTheForecast { subject: target.subject.clone(), seconds });
            self.measurements.push(Measurement::new(target));
        }
        for each in self.measurements.iter_mut().filter(|each| each.target.not_measured.is_none()) {
            let was_back = each.seconds.is_some();
            each.observe(cluster, &self.node, previous, now);
            if !was_back
                && each.target.expectation != Expectation::ReturnsWithTheNode
                && let Some(seconds) = each.seconds
            {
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
        // A workload's time comes from its Pod, and can be earlier than this reading.
        events.sort_by_key(|event| match event {
            DrillEvent::Silent => 0,
            DrillEvent::Back { seconds, .. }
            | DrillEvent::DownAgainstTheForecast { seconds, .. }
            | DrillEvent::Returned { seconds }
            | DrillEvent::InService { seconds } => *seconds,
        });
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
        let is_steady = |since: Timestamp| self.read_at.duration_since(since) >= STEADY_TIME;
        let is_unsteady =
            |each: &&Measurement| each.target.not_measured.is_none() && !each.up_since.is_some_and(is_steady);
        if !is_steady(in_service_at) {
            return false;
        }
        self.measurements.iter().filter(is_unsteady).all(|Measurement { target, .. }| {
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
        } else if self.has_lost_sight || self.measurements.iter().any(is_unproven) {
            DrillEnd::NotProven
        } else {
            DrillEnd::Passed
        }
    }

    /// Returns when the last host or workload that counts was back, or `None` if one is not back.
    pub fn slowest_seconds(&self) -> Option<i64> {
        let mut slowest = 0;
        for each in self.measurements().filter(|each| !each.target.accepted) {
            match each.result() {
                TargetResult::NotBack | TargetResult::DownAgain => return None,
                TargetResult::NotMeasured | TargetResult::BackWithTheNode => {}
                TargetResult::OnTime
                | TargetResult::Late
                | TargetResult::DidNotMove
                | TargetResult::NotForecast
                | TargetResult::NotProven => {
                    slowest = slowest.max(each.seconds?);
                }
            }
        }
        Some(slowest)
    }
}
