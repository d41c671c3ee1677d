//! Adds to a Pod's forecast its wait for one provider that is down.

use std::cmp::Reverse;

use outlive_model::ObjectKind;
use outlive_model::vendors::{self, DatabaseRole};

use super::Takeover;
use crate::dependencies::{Need, NeedKind};
use crate::forecast::cause::{Cause, CausePart};
use crate::forecast::pod::{AffectedPod, FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::delay::{self, TimeRange};

/// A Job pauses at most this many seconds between two tries to create a Pod.
const JOB_PAUSE: i64 = 60;
/// A kubelet pauses at most this many seconds between two tries to pull an image.
const PULL_PAUSE: i64 = 300;
/// The scheduler pauses at most this many seconds between two tries to bind a Pod.
const BINDING_PAUSE: i64 = 10;

/// A recovery says whether a provider comes back, and when.
#[derive(Debug, Clone, PartialEq)]
pub struct Recovery {
    pub outcome: Outcome,
    /// A provider that recovers is back this many seconds after the outage began.
    pub at: Option<i64>,
    pub margin: i64,
    /// The provider comes back with this Pod, or else with `node`.
    pub pod: Option<usize>,
    pub node: Option<usize>,
    root: Option<usize>,
    remedy: Option<Remedy>,
    /// The provider comes back when a standby gets this Lease.
    lease: Option<String>,
}

impl Recovery {
    pub(super) fn of(
        index: &ClusterIndex,
        outage: &Outage,
        affected: &AffectedPod,
        forecast: &PodForecast,
    ) -> Recovery {
        let at = forecast.seconds.map(|seconds| seconds.saturating_add(outage.since(index, &affected.node)));
        Recovery {
            outcome: if forecast.outcome == Outcome::PerNode { Outcome::Stranded } else { forecast.outcome },
            // A Pod that is already starting has no time of its own, so it counts as back now.
            at: if forecast.outcome == Outcome::Recovers { at.or(outage.age()) } else { None },
            margin: forecast.margin_seconds,
            pod: Some(affected.pod),
            node: None,
            root: forecast.root.or(Some(affected.pod)),
            remedy: forecast.remedy.clone(),
            lease: None,
        }
    }

    /// The provider has no Ready Pod, and the outage does not explain why.
    pub(super) fn never_known() -> Recovery {
        Recovery {
            outcome: Outcome::Unknown,
            at: None,
            margin: 0,
            pod: None,
            node: None,
            root: None,
            remedy: None,
            lease: None,
        }
    }

    pub(super) fn with_node(node: usize) -> Recovery {
        Recovery { outcome: Outcome::Stranded, node: Some(node), ..Recovery::never_known() }
    }

    /// A standby watches the Lease of the dead `leader` from the time `watches_from`.
    pub(super) fn by_standby(leader: usize, watches_from: i64, takeover: Takeover) -> Recovery {
        Recovery {
            margin: takeover.margin,
            pod: Some(leader),
            root: Some(leader),
            lease: Some(takeover.lease),
            ..Recovery::seen_at(watches_from.saturating_add(takeover.seconds))
        }
    }

    pub(super) fn later_by(self, wait: TimeRange) -> Recovery {
        let Some(at) = self.at else { return self };
        let margin = self.margin.saturating_add(wait.margin());
        Recovery { at: Some(at.saturating_add(wait.middle())), margin, ..self }
    }

    pub fn seen_at(at: i64) -> Recovery {
        Recovery { outcome: Outcome::Recovers, at: Some(at), ..Recovery::never_known() }
    }

    /// Returns a sort key that puts the worst recovery first.
    pub fn rank(&self) -> (u8, Reverse<Option<i64>>) {
        (self.outcome.gravity(), Reverse(self.at))
    }

    fn describe(&self, index: &ClusterIndex) -> String {
        if let Some(lease) = &self.lease {
            return format!("whose standby takes over when Lease {lease} has run out");
        }
        match (self.pod.map(|pod| index.name_of(pod)), self.node, self.outcome) {
            (Some(name), _, Outcome::Recovers) => format!("which comes back with {name}"),
            (Some(name), _, Outcome::Unknown) => format!("and the outcome of {name} is unknown"),
            (Some(name), _, outcome) => format!("and {name} is {}", outcome.name()),
            (_, Some(node), _) => format!("which is on node {}", index.node(node).name()),
            (.., Outcome::Recovers) => "which is back. The controller has not tried again yet".into(),
            _ => "which has no Ready Pod".into(),
        }
    }
}

/// Adds the wait for `need` to `forecast`, which already has the waits for the Pod's earlier needs. `alone` has no
/// waits.
pub fn add(
    index: &ClusterIndex,
    outage: &Outage,
    alone: &AffectedPod,
    forecast: &mut PodForecast,
    need: &Need,
    back: &Recovery,
) {
    if let Some(name) = back.pod.map(|pod| index.name_of(pod))
        && !matches!(need.kind, NeedKind::Ordinal { .. })
        && !forecast.waits_for.contains(&name)
    {
        forecast.waits_for.push(name);
    }
    let mut state = back.describe(index);
    if !need.is_certain {
        state += need.kind.doubt();
    }
    let cause = need.kind.cause(state);
    let mut outcome = back.outcome.max(Outcome::Stranded);
    if let Some(at) = back.at {
        let at = at.saturating_sub(outage.since(index, &alone.node));
        let Some(span) = time(index, alone, need, TimeRange::around(at, back.margin)) else { return };
        if forecast.outcome != Outcome::Recovers || forecast.seconds > Some(span.latest) {
            return;
        }
        if need.is_certain {
            let own =
                forecast.seconds.map_or(span, |seconds| TimeRange::around(seconds, forecast.margin_seconds));
            // The second simulation has already moved the Pod's own time to the middle of this range.
            let earliest = if forecast.seconds == Some(span.middle()) {
                span.earliest
            } else {
                span.earliest.max(own.earliest)
            };
            let both = TimeRange { earliest, latest: span.latest.max(own.latest) };
            forecast.seconds = Some(both.middle());
            forecast.margin_seconds = both.margin();
            forecast.root = back.root;
            forecast.because(cause);
            return;
        }
    }
    if !need.is_certain {
        outcome = Outcome::Unknown;
    }
    // A Pod that has the same outcome for a reason of its own stays a root cause, whatever else it waits for.
    let is_own = alone.forecast.main_cause().is_some_and(|own| own.part() != CausePart::Eviction)
        && forecast.outcome == outcome;
    if outcome.gravity() > forecast.outcome.gravity() || is_own {
        return;
    }
    forecast.end(FinalOutcome::new(outcome, cause, remedy(index, need, back, outcome)));
    forecast.root = back.root;
}

/// Returns when the Pod gets what it needs, if the provider recovers within `back`. `None` means that it does not wait.
fn time(index: &ClusterIndex, alone: &AffectedPod, need: &Need, back: TimeRange) -> Option<TimeRange> {
    let own = &alone.forecast;
    let first_try = match need.kind {
        NeedKind::Webhook { .. } | NeedKind::BindingWebhook { .. } => own.made_at.or(own.seconds),
        NeedKind::Registry { .. } => own.seconds,
        NeedKind::Ordinal { .. }
        | NeedKind::Operator { .. }
        | NeedKind::Attacher { .. }
        | NeedKind::Dns { .. }
        | NeedKind::InitContainer { .. }
        | NeedKind::StorageQuorum { .. }
        | NeedKind::Server { .. }
        | NeedKind::Copies { .. }
        | NeedKind::Declared { .. } => None,
    };
    let Some(first_try) = first_try else { return Some(back.followed_by(vendors_step(index, alone, need))) };
    let away = TimeRange::around(back.middle().saturating_sub(first_try), back.margin() + own.margin_seconds);
    let wait = if matches!(need.kind, NeedKind::Registry { .. }) {
        delay::wait_for_retries(away, PULL_PAUSE)
    } else if matches!(need.kind, NeedKind::BindingWebhook { .. }) {
        delay::wait_for_retries(away, BINDING_PAUSE)
    } else if index.pod(alone.pod).workload.known_owner() == Some(ObjectKind::Job) {
        delay::wait_for_retries(away, JOB_PAUSE)
    } else {
        delay::wait_for_webhook(away)
    };
    if wait.latest <= 0 {
        return None;
    }
    Some(TimeRange::around(first_try.saturating_add(wait.middle()), wait.margin() + own.margin_seconds))
}

/// Returns how long a vendor still works once the provider is back: it attaches the volume, or promotes a standby.
fn vendors_step(index: &ClusterIndex, alone: &AffectedPod, need: &Need) -> TimeRange {
    let step = if let NeedKind::Attacher { driver } | NeedKind::Dns { driver: Some(driver) } = need.kind {
        vendors::volume_mover(driver).map(|mover| mover.steps)
    } else if matches!(need.kind, NeedKind::Operator { .. })
        && is_promotion(&alone.forecast)
        && let Some(DatabaseRole::Primary { promotion }) =
            vendors::database_role(&index.pod(alone.pod).workload)
    {
        Some(promotion)
    } else {
        None
    };
    TimeRange::of_vendor(step)
}

/// Returns whether a standby that already runs takes the Pod's place, so that no new Pod has to start.
pub(super) fn is_promotion(forecast: &PodForecast) -> bool {
    let promotes =
        |cause: &Cause| matches!(cause, Cause::StandbyPromoted { .. } | Cause::SwitchesOver { .. });
    forecast.causes.iter().any(promotes)
}

fn remedy(index: &ClusterIndex, need: &Need, back: &Recovery, outcome: Outcome) -> Option<Remedy> {
    let needs_a_node_back = matches!(need.kind, NeedKind::StorageQuorum { .. })
        && matches!(back.remedy, Some(Remedy::BringBack { .. }));
    if outcome == Outcome::Stuck || needs_a_node_back {
        return back.remedy.clone();
    }
    let remedy = if let Some(root) = back.root {
        let what = if matches!(need.kind, NeedKind::Ordinal { .. }) {
            format!("Pod {}", index.pod(root).name())
        } else {
            index.name_of(root).to_string()
        };
        Remedy::RepairFirst { what }
    } else if matches!(need.kind, NeedKind::Copies { .. }) {
        Remedy::KeepMoreCopies
    } else if back.node.is_some() {
        Remedy::ServeFromElsewhere
    } else {
        Remedy::RepairFirst { what: need.kind.to_string() }
    };
    Some(remedy)
}
