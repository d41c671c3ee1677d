//! Works out what the fencer has done about a dead node, and what it is about to do.

use jiff::{SignedDuration, Timestamp};
use outlive_model::object::node::{MARKED_BY_THE_FENCER, Node, OUT_OF_SERVICE};
use outlive_predict::{ClusterIndex, Forecast, Timers};
use outlive_recover::fence::config::FenceMode;
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::status::coverage::Evidence;
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{NodeReport, PowerSummary};

use crate::monitor::decide::fence_history::{entries_of_the_outage, reason_of};

/// The fencer may release a node this much later than expected, before a person is called.
pub const FENCER_MARGIN_SECONDS: i64 = 100;
/// After a release, Kubernetes needs up to this long to remove the Pods and to detach their volumes.
const RELEASE_TAKES_SECONDS: i64 = 60;
/// The fencer's default `suspectAfter`. It counts when no report can be read, as just after a server's death.
const DEFAULT_SUSPECT_AFTER_SECONDS: u64 = 20;

pub struct Fencing {
    pub now: Timestamp,
    pub silent_since: Timestamp,
    release: Release,
    reads_off: bool,
    was_switched_off: bool,
}

enum Release {
    Done {
        by_the_fencer: bool,
        seconds_ago: i64,
    },
    /// The seconds are negative once the release is late.
    Expected {
        seconds: i64,
        by: Option<Evidence>,
    },
    /// The text says why a fencer that is installed does not release the node.
    NotExpected(Option<String>),
}

impl Fencing {
    pub fn of(
        name: &str,
        index: &ClusterIndex,
        forecast: &Forecast,
        fencer: Option<&FencerOverview>,
        timers: Timers,
        now: Timestamp,
    ) -> Fencing {
        let node = index.cluster.node(name);
        let down_node = node.filter(|node| !node.is_ready());
        let report = fencer.and_then(|fencer| fencer.nodes().remove(name));
        let stopped_at = down_node.map_or(now, |node| node.stopped_at(timers.grace_period, now));
        // The fencer's mark on a Node has the time of the release, and only its report says when the silence began.
        let reported = report.as_ref().and_then(|report| report.silent_since);
        let reported = reported.or_else(|| latest_start_of_the_silence(down_node?, fencer));
        let silent_since = reported.map_or(stopped_at, |since| since.min(stopped_at));

        let release = if let Some(node) = node.filter(|node| node.is_released()) {
            let at = node.taint(OUT_OF_SERVICE, "NoExecute").and_then(|taint| taint.time_added);
            let seconds_ago = at.map_or(i64::MAX, |at| now.duration_since(at).as_secs());
            Release::Done { by_the_fencer: node.is_released_by_the_fencer(), seconds_ago }
        } else if let Some(at) = forecast.nodes.first().and_then(|impact| impact.released_at) {
            let by = report.as_ref().and_then(NodeReport::expected_recovery).map(|release| release.by);
            Release::Expected { seconds: at - now.duration_since(stopped_at).as_secs(), by }
        } else if down_node.is_some() {
            Release::NotExpected(fencer.and_then(|fencer| why_not(fencer, report.as_ref())))
        } else {
            Release::NotExpected(None)
        };
        let history = fencer.map(|fencer| fencer.state.history.as_slice()).unwrap_or_default();
        let mut entries = entries_of_the_outage(history, name).into_iter();
        Fencing {
            now,
            silent_since,
            release,
            reads_off: report.is_some_and(|report| report.power == Some(PowerSummary::Off)),
            was_switched_off: entries.any(|entry| reason_of(entry) == Some(EventReason::SwitchingOff)),
        }
    }

    pub fn has_lost_power(&self) -> bool {
        self.reads_off && !self.was_switched_off
    }

    pub fn release_in(&self) -> Option<i64> {
        match self.release {
            Release::Expected { seconds, .. } => self.still_has_time().then_some(seconds.max(0)),
            Release::Done { .. } | Release::NotExpected(_) => None,
        }
    }

    /// Says whether the node was released so recently that its Pods may only look stuck.
    pub fn is_taking_effect(&self) -> bool {
        matches!(self.release, Release::Done { seconds_ago, .. } if seconds_ago < RELEASE_TAKES_SECONDS)
    }

    /// Says whether a release, past or still to come, may yet end what outlive cannot forecast.
    pub fn still_has_time(&self) -> bool {
        match self.release {
            Release::Done { seconds_ago, .. } => seconds_ago < FENCER_MARGIN_SECONDS,
            Release::Expected { seconds, .. } => seconds > -FENCER_MARGIN_SECONDS,
            Release::NotExpected(_) => false,
        }
    }

    /// Why the fencer does nothing is told only to a person who has to act in its place.
    pub fn sentence(&self, name: &str, needs_a_person: bool) -> Option<String> {
        Some(match &self.release {
            Release::Done { by_the_fencer: false, .. } => format!("{name} was released by hand."),
            Release::Done { .. } if self.was_switched_off => {
                format!("outlive switched {name} off, and released it.")
            }
            Release::Done { .. } if self.reads_off => {
                format!("The power device of {name} reads Off, and outlive released the node.")
            }
            Release::Done { .. } => format!("outlive had proof that {name} was down, and released it."),
            Release::Expected { .. } if !self.still_has_time() => {
                format!("The fencer should have released {name} by now, and has not.")
            }
            Release::Expected { seconds, by } => {
                let when = if *seconds > 0 { format!("in about {seconds} s") } else { "any moment".into() };
                match by {
                    Some(Evidence::SwitchOff) => {
                        format!("If {name} stays silent, outlive switches it off and releases it {when}.")
                    }
                    Some(Evidence::Watchdog) => {
                        format!("outlive releases {name} {when}, once its watchdog has reset it.")
                    }
                    Some(Evidence::ReadsOff | Evidence::NoDraw) | None => {
                        format!("outlive releases {name} {when}.")
                    }
                }
            }
            Release::NotExpected(Some(reason)) if needs_a_person => {
                format!("The fencer does not release {name}: {reason}.")
            }
            Release::NotExpected(_) => return None,
        })
    }
}

/// A release can be seen before the report of its silence. The fencer marks no node before `suspectAfter` has passed.
fn latest_start_of_the_silence(node: &Node, fencer: Option<&FencerOverview>) -> Option<Timestamp> {
    let mark = node.readiness().filter(|ready| ready.message == MARKED_BY_THE_FENCER)?;
    let reports = fencer.iter().flat_map(|fencer| &fencer.replicas);
    let suspect_after =
        reports.map(|report| report.suspect_after).min().unwrap_or(DEFAULT_SUSPECT_AFTER_SECONDS);
    mark.last_transition_time?.checked_sub(SignedDuration::from_secs(suspect_after.try_into().ok()?)).ok()
}

fn why_not(fencer: &FencerOverview, report: Option<&NodeReport>) -> Option<String> {
    if fencer.pause().is_some() {
        return Some("it is paused".into());
    }
    match fencer.mode() {
        None => Some("no replica of it runs".into()),
        Some(FenceMode::Observe) => Some("it only observes".into()),
        Some(FenceMode::Enforce) => {
            let report = report?;
            report.waiting.as_ref().or(report.no_release.as_ref()).map(|reason| reason.text.clone())
        }
    }
}
