//! What becomes of one Pod.

use std::cmp::Reverse;

use crate::forecast::cause::Cause;
use crate::forecast::remedy::Remedy;
use crate::index::workload_name::WorkloadName;

/// The worst comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Lost,
    Stranded,
    Stuck,
    Unknown,
    Recovers,
    PerNode,
}

impl Outcome {
    pub const ALL: [Outcome; 6] = [
        Outcome::Lost,
        Outcome::Stranded,
        Outcome::Stuck,
        Outcome::Unknown,
        Outcome::Recovers,
        Outcome::PerNode,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Outcome::Lost => "lost",
            Outcome::Stranded => "stranded",
            Outcome::Stuck => "stuck",
            Outcome::Unknown => "unknown",
            Outcome::Recovers => "recovers",
            Outcome::PerNode => "per-node",
        }
    }

    pub fn needs_a_person(self) -> bool {
        self < Outcome::Recovers
    }

    /// The gravest is the least. What is not known may be worse than what a release ends, so here it counts for more.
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

/// Times are seconds after the Pod's node went silent.
#[derive(Debug, Clone, PartialEq)]
pub struct PodForecast {
    pub outcome: Outcome,
    /// When the replacement is scheduled and has its volumes, give or take the margin.
    pub seconds: Option<i64>,
    pub margin_seconds: i64,
    pub tainted_at: Option<i64>,
    pub evicted_at: Option<i64>,
    /// When its controller first tries to make the replacement.
    pub made_at: Option<i64>,
    /// The workloads that must be back first.
    pub waits_for: Vec<WorkloadName>,
    /// The Pod at the far end of the wait that decides.
    pub root: Option<usize>,
    /// In the order in which they happen, so the last one decides.
    pub causes: Vec<Cause>,
    pub remedy: Option<Remedy>,
}

/// What settles a fate, short of a recovery.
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
    /// One of which nothing is known yet.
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
        }
    }

    /// One that has no times to it.
    pub fn untimed(outcome: Outcome, cause: Cause, remedy: impl Into<Option<Remedy>>) -> PodForecast {
        let mut fate = PodForecast::open();
        fate.end(FinalOutcome::new(outcome, cause, remedy));
        fate
    }

    pub fn because(&mut self, cause: Cause) {
        self.causes.push(cause);
    }

    pub fn end(&mut self, ending: FinalOutcome) {
        self.because(*ending.cause);
        self.outcome = ending.outcome;
        self.remedy = ending.remedy;
        self.seconds = None;
        self.margin_seconds = 0;
    }

    /// The one to tell, where there is room for one.
    pub fn main_cause(&self) -> Option<&Cause> {
        self.causes.iter().rev().find(|cause| !cause.is_an_aside())
    }

    /// It has recovered, and only the old Pod's object is left.
    pub fn is_already_replaced(&self) -> bool {
        matches!(self.causes.last(), Some(Cause::AlreadyReplaced { .. }))
    }

    /// The old Pod is gone and a new one is made, so a release puts nothing at risk.
    pub fn waits_for_its_new_pod(&self) -> bool {
        use Cause::{FailsToStart, NotAttachedYet, Starting};
        matches!(self.causes.last(), Some(Starting { .. } | FailsToStart { .. } | NotAttachedYet { .. }))
    }

    /// The worst is the least.
    pub fn rank(&self) -> (Outcome, Reverse<Option<i64>>) {
        (self.outcome, Reverse(self.seconds))
    }
}

/// A Pod's fate, and the node that it is down for.
#[derive(Clone)]
pub struct AffectedPod {
    pub pod: usize,
    pub node: String,
    pub fate: PodForecast,
}
