//! Holds the forecast for one Pod: its outcome, its times, and the causes.

use std::cmp::Reverse;

use strum::{EnumMessage, IntoStaticStr, VariantArray};

use crate::forecast::cause::{Cause, CausePart};
use crate::forecast::remedy::Remedy;
use crate::index::workload_name::WorkloadName;

/// The worst outcome comes first.
///
/// Each comment is a line in `docs/forecast-codes.md`. A variant's name is its code in JSON, and never changes.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Deserialize,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    /// Nothing recreates the Pod. It is a bare Pod, or its Job has no retry left.
    Lost,
    /// The workload stays down even if the node is released, for example because it is pinned to the node.
    Stranded,
    /// The workload stays down until the node returns or is released.
    Stuck,
    /// outlive cannot tell. An operator that outlive does not know decides, a fact is missing, or the Pod uses
    /// something that is not modelled.
    Unknown,
    /// The workload comes back with no help.
    Recovers,
    /// The Pod belongs to its node and does not move, as a DaemonSet's Pod does.
    PerNode,
}

impl Outcome {
    pub const ALL: [Outcome; Outcome::VARIANTS.len()] = *Outcome::VARIANTS.first_chunk().unwrap();

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn needs_a_person(self) -> bool {
        self < Outcome::Recovers
    }

    /// Ranks the outcome of something that others wait for, with 0 as the worst. `Unknown` is worse than `Stuck` here,
    /// because a release may not end it.
    pub fn gravity(self) -> u8 {
        match self {
            Outcome::Lost => 0,
            Outcome::Stranded | Outcome::PerNode => 1,
            Outcome::Unknown => 2,
            Outcome::Stuck => 3,
            Outcome::Recovers => 4,
        }
    }
}

/// All times are seconds after the last heartbeat of the Pod's node.
#[derive(Debug, Clone, PartialEq)]
pub struct PodForecast {
    pub outcome: Outcome,
    /// The replacement is scheduled and has its volumes at this time, plus or minus the margin.
    pub seconds: Option<i64>,
    pub margin_seconds: i64,
    pub tainted_at: Option<i64>,
    pub evicted_at: Option<i64>,
    /// The controller first tries to create the replacement at this time.
    pub made_at: Option<i64>,
    /// These workloads must be back first.
    pub waits_for: Vec<WorkloadName>,
    /// The chain of waits that decides the outcome ends at this Pod.
    pub root: Option<usize>,
    /// The causes are in the order in which they happen, so the last one decides.
    pub causes: Vec<Cause>,
    pub remedy: Option<Remedy>,
    /// A node takes the replacement, which can start on an unfenced volume while the old Pod still runs.
    pub may_write_twice: bool,
}

/// A final outcome ends a Pod's forecast without a time of recovery.
#[derive(Debug, Clone)]
pub struct FinalOutcome {
    pub outcome: Outcome,
    pub cause: Box<Cause>,
    pub remedy: Option<Remedy>,
}

impl FinalOutcome {
    pub fn new(outcome: Outcome, cause: Cause, remedy: impl Into<Option<Remedy>>) -> FinalOutcome {
        FinalOutcome { outcome, cause: Box::new(cause), remedy: remedy.into() }
    }
}

impl PodForecast {
    /// Returns a forecast in which nothing is known yet.
    pub fn open() -> PodForecast {
        PodForecast {
            outcome: Outcome::Unknown,
            seconds: None,
            margin_seconds: 0,
            tainted_at: None,
            evicted_at: None,
            made_at: None,
            waits_for: Vec::new(),
            root: None,
            causes: Vec::new(),
            remedy: None,
            may_write_twice: false,
        }
    }

    /// Returns a forecast that has an outcome and no times.
    pub fn untimed(outcome: Outcome, cause: Cause, remedy: impl Into<Option<Remedy>>) -> PodForecast {
        let mut forecast = PodForecast::open();
        forecast.end(FinalOutcome::new(outcome, cause, remedy));
        forecast
    }

    pub fn because(&mut self, cause: Cause) {
        self.causes.push(cause);
    }

    pub fn end(&mut self, final_outcome: FinalOutcome) {
        self.because(*final_outcome.cause);
        self.outcome = final_outcome.outcome;
        self.remedy = final_outcome.remedy;
        self.seconds = None;
        self.margin_seconds = 0;
    }

    /// Returns the cause to show in a report that has space for only one.
    pub fn main_cause(&self) -> Option<&Cause> {
        self.causes.iter().rev().find(|cause| cause.part() != CausePart::Detail)
    }

    /// Returns whether the workload has recovered, so that only the old Pod's object is left.
    pub fn is_already_replaced(&self) -> bool {
        matches!(self.causes.last(), Some(Cause::AlreadyReplaced { .. }))
    }

    /// Returns whether the old Pod is gone and a new one exists, so that a release puts nothing at risk.
    pub fn waits_for_its_new_pod(&self) -> bool {
        self.causes.last().is_some_and(|cause| cause.part() == CausePart::NewPod)
    }

    /// Returns whether the Pod is a database's primary, so that nothing takes writes until a standby is promoted.
    pub fn waits_for_a_promotion(&self) -> bool {
        self.causes
            .iter()
            .any(|cause| matches!(cause, Cause::StandbyPromoted { .. } | Cause::SwitchesOver { .. }))
    }

    /// Returns whether the other replicas stay idle, because none of them can take the dead leader's Lease.
    pub fn has_a_blocked_lease(&self) -> bool {
        self.causes.iter().any(|cause| matches!(cause, Cause::LeaseCannotMove { .. }))
    }

    /// Returns a sort key that puts the worst forecast first.
    pub fn rank(&self) -> (Outcome, Reverse<Option<i64>>) {
        (self.outcome, Reverse(self.seconds))
    }
}

/// This Pod is down because of the dead `node`. The Pod itself may run on another node.
#[derive(Clone)]
pub struct AffectedPod {
    pub pod: usize,
    pub node: String,
    pub forecast: PodForecast,
}
