//! The things that the fencer can do next.

use std::time::Duration;

use super::wait_reason::Hold;
use crate::fence::config::device::Power;
use crate::fence::event::Note;
use crate::fence::state::State;
use crate::keep::PodEdit;
use crate::watchdog::lease::Task;

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Wait(Hold),
    /// Read the slow devices, then the Node, then its Lease, then the other devices.
    Look,
    /// Read what the node holds.
    Survey,
    /// Change the very version of the Node that was looked at, and not after `by`.
    Change {
        what: Change,
        by: Duration,
    },
    /// Mark the surveyed Pods as not ready.
    MarkPods,
    /// Change the surveyed Pods that are to stay through the release.
    KeepPods(Vec<PodEdit>),
    /// Give Pods that were kept their own seconds back.
    RestorePods(Vec<PodEdit>),
    /// Remove the Pods that the taint has evicted.
    FinishEvictions,
    Write(Box<Write>),
    /// Switch every device on, with no write before it.
    Rescue,
    /// Set the Node's annotation of what is distrusted. `None` removes it.
    AnnotateDistrust(Option<String>),
    EditLease(LeaseEdit),
}

/// A change to one version of a node's watchdog Lease.
#[derive(Debug, Clone, PartialEq)]
pub enum LeaseEdit {
    Order { version: String, task: Option<Task> },
    Revoke { version: String, boot: String },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Change {
    Taint,
    TaintAroundKeptPods,
    MarkSilent,
    RemoveTaint,
}

/// Store the state unless another has written it since. Only the one that succeeds tells and switches.
#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub state: State,
    pub note: Option<Note>,
    pub switch: Option<Switch>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Switch {
    pub to: Power,
    pub entries: Vec<usize>,
    /// A replica that has stalled past this leaves the machine alone: it may be back by now.
    pub by: Duration,
}

/// The error is the step that has to come first.
pub type First<T> = Result<T, Step>;

impl From<Hold> for Step {
    fn from(hold: Hold) -> Step {
        Step::Wait(hold)
    }
}

impl From<Write> for Step {
    fn from(write: Write) -> Step {
        Step::Write(Box::new(write))
    }
}
