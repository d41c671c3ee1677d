//! What one need that is down does to one Pod's fate.

use std::cmp::Reverse;

use outlive_model::ObjectKind;

use crate::dependencies::{Need, NeedKind};
use crate::forecast::cause::Cause;
use crate::forecast::pod::{AffectedPod, FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::delay::{self, Span};

/// The longest pauses between two tries, of a Job to make a Pod and of a kubelet to pull an image.
const JOB_PAUSE: i64 = 60;
const PULL_PAUSE: i64 = 300;

/// Whether a provider comes back, and when.
#[derive(Debug, Clone)]
pub struct Return {
    pub outcome: Outcome,
    /// Seconds after the outage began, for one that recovers.
    pub at: Option<i64>,
    pub margin: i64,
    /// The Pod, or else the node, that it comes back with.
    pub pod: Option<usize>,
    pub node: Option<usize>,
    root: Option<usize>,
    remedy: Option<Remedy>,
}

impl Return {
    pub(super) fn of(
        index: &ClusterIndex,
        outage: &Outage,
        casualty: &AffectedPod,
        fate: &PodForecast,
    ) -> Return {
        let at = fate.seconds.map(|seconds| seconds.saturating_add(outage.since(index, &casualty.node)));
        Return {
            outcome: if fate.outcome == Outcome::PerNode { Outcome::Stranded } else { fate.outcome },
            // One that is starting has no time of its own.
            at: at.or(outage.age()).filter(|_| fate.outcome == Outcome::Recovers),
            margin: fate.margin_seconds,
            pod: Some(casualty.pod),
            node: None,
            root: fate.root.or(Some(casualty.pod)),
            remedy: fate.remedy.clone(),
        }
    }

    /// It has no Ready Pod, and none that the outage accounts for.
    pub(super) fn never_known() -> Return {
        Return {
            outcome: Outcome::Unknown,
            at: None,
            margin: 0,
            pod: None,
            node: None,
            root: None,
            remedy: None,
        }
    }

    pub(super) fn with_node(node: usize) -> Return {
        Return { outcome: Outcome::Stranded, node: Some(node), ..Return::never_known() }
    }

    pub(super) fn seen_at(at: i64) -> Return {
        Return { outcome: Outcome::Recovers, at: Some(at), ..Return::never_known() }
    }

    /// The worst is the least.
    pub fn rank(&self) -> (u8, Reverse<Option<i64>>) {
        (self.outcome.gravity(), Reverse(self.at))
    }

    fn describe(&self, index: &ClusterIndex) -> String {
        match (self.pod.map(|pod| index.name_of(pod)), self.node, self.outcome) {
            (Some(name), _, Outcome::Recovers) => format!("which comes back with {name}"),
            (Some(name), _, Outcome::Unknown) => format!("and what becomes of {name} is not known"),
            (Some(name), _, outcome) => format!("and {name} is {}", outcome.name()),
            (_, Some(node), _) => format!("which is on node {}", index.node(node).name()),
            (.., Outcome::Recovers) => "which is back, and for its controller's next try".into(),
            _ => "which has no Ready Pod".into(),
        }
    }
}

/// `fate` is what the Pod's other needs have made of the one that it has `alone`.
pub fn add(
    index: &ClusterIndex,
    outage: &Outage,
    alone: &AffectedPod,
    fate: &mut PodForecast,
    need: &Need,
    back: &Return,
) {
    if let Some(name) = back.pod.map(|pod| index.name_of(pod))
        && !matches!(need.what, NeedKind::Ordinal { .. })
        && !fate.waits_for.contains(&name)
    {
        fate.waits_for.push(name);
    }
    let mut state = back.describe(index);
    if !need.is_certain {
        state += ", if that webhook covers it";
    }
    let cause = Cause::Waits { code: need.what.code(), need: need.what.to_string(), state };
    let mut outcome = back.outcome.max(Outcome::Stranded);
    if let Some(at) = back.at {
        let at = at.saturating_sub(outage.since(index, &alone.node));
        let Some(span) = time(index, alone, need, Span::around(at, back.margin)) else { return };
        if fate.outcome != Outcome::Recovers || fate.seconds > Some(span.latest) {
            return;
        }
        if need.is_certain {
            let own = fate.seconds.map_or(span, |seconds| Span::around(seconds, fate.margin_seconds));
            // A second play has put its own time at the middle of this span already.
            let earliest = if fate.seconds == Some(span.middle()) {
                span.earliest
            } else {
                span.earliest.max(own.earliest)
            };
            let both = Span { earliest, latest: span.latest.max(own.latest) };
            fate.seconds = Some(both.middle());
            fate.margin_seconds = both.margin();
            fate.root = back.root;
            fate.because(cause);
            return;
        }
    }
    if !need.is_certain {
        outcome = Outcome::Unknown;
    }
    // What is stuck by itself is a root cause, whatever else it waits for.
    let is_own = alone.fate.main_cause().is_some_and(|own| !own.is_an_eviction()) && fate.outcome == outcome;
    if outcome.gravity() > fate.outcome.gravity() || is_own {
        return;
    }
    fate.end(FinalOutcome::new(outcome, cause, remedy(index, need, back, outcome)));
    fate.root = back.root;
}

/// When the need is met for this Pod, if its provider is back within `back`. `None` where that is soon enough.
fn time(index: &ClusterIndex, alone: &AffectedPod, need: &Need, back: Span) -> Option<Span> {
    let own = &alone.fate;
    let first_try = match need.what {
        NeedKind::Webhook { .. } => own.made_at.or(own.seconds),
        NeedKind::Registry { .. } => own.seconds,
        _ => None,
    };
    let Some(first_try) = first_try else { return Some(back) };
    let away = Span::around(back.middle().saturating_sub(first_try), back.margin() + own.margin_seconds);
    let wait = match need.what {
        NeedKind::Registry { .. } => delay::by_retries(away, PULL_PAUSE),
        _ if index.pod(alone.pod).workload.known_owner() == Some(ObjectKind::Job) => {
            delay::by_retries(away, JOB_PAUSE)
        }
        _ => delay::by_a_webhook(away),
    };
    (wait.latest > 0)
        .then(|| Span::around(first_try.saturating_add(wait.middle()), wait.margin() + own.margin_seconds))
}

fn remedy(index: &ClusterIndex, need: &Need, back: &Return, outcome: Outcome) -> Option<Remedy> {
    match (back.root, need.what) {
        _ if outcome == Outcome::Stuck => back.remedy.clone(),
        (Some(root), NeedKind::Ordinal { .. }) => {
            Some(Remedy::MendFirst { what: format!("Pod {}", index.pod(root).name()) })
        }
        (Some(root), _) => Some(Remedy::MendFirst { what: index.name_of(root).to_string() }),
        (None, NeedKind::Copies { .. }) => Some(Remedy::KeepMoreCopies),
        _ if back.node.is_some() => Some(Remedy::ServeFromElsewhere),
        (None, what) => Some(Remedy::MendFirst { what: what.to_string() }),
    }
}
