//! The things that the fencer can do next.

use std::time::Duration;

use super::wait_reason::WaitReason;
use crate::fence::config::device::Power;
use crate::fence::event::FenceEvent;
use crate::fence::state::FencerState;
use crate::keep::TolerationsPatch;
use crate::watchdog::lease::DesiredState;

#[derive(Debug, Clone, PartialEq)]
pub enum FenceStep {
    Wait(WaitReason),
    /// Read the slow devices, then the Node, then its Lease, then the other devices.
    ReadPower,
    /// Read what the node holds.
    ReadWorkloads,
    /// Change the very version of the Node that was looked at, and not after `by`.
    Change {
        what: NodeChange,
        by: Duration,
    },
    /// Mark the surveyed Pods as not ready.
    MarkPods,
    /// Change the surveyed Pods that are to stay through the release.
    KeepPods(Vec<TolerationsPatch>),
    /// Give Pods that were kept their own seconds back.
    RestorePods(Vec<TolerationsPatch>),
    /// Remove the Pods that the taint has evicted.
    FinishEvictions,
    Write(Box<StateWrite>),
    /// Switch every device on, with no write before it.
    EmergencyPowerOn,
    /// Set the Node's annotation of what is distrusted. `None` removes it.
    AnnotateDistrust(Option<String>),
    EditLease(LeaseEdit),
}

/// A change to one version of a node's watchdog Lease.
#[derive(Debug, Clone, PartialEq)]
pub enum LeaseEdit {
    Order { version: String, task: Option<DesiredState> },
    Revoke { version: String, boot: String },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NodeChange {
    Taint,
    TaintAroundKeptPods,
    MarkSilent,
    RemoveTaint,
}

/// Store the state unless another has written it since. Only the one that succeeds tells and switches.
#[derive(Debug, Clone, PartialEq)]
pub struct StateWrite {
    pub state: FencerState,
    pub event: Option<FenceEvent>,
    pub command: Option<PowerCommand>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PowerCommand {
    pub to: Power,
    pub entries: Vec<usize>,
    /// A replica that has stalled past this leaves the machine alone: it may be back by now.
    pub by: Duration,
}

/// The error is the step that has to come first.
pub type First<T> = Result<T, FenceStep>;

impl From<WaitReason> for FenceStep {
    fn from(hold: WaitReason) -> FenceStep {
        FenceStep::Wait(hold)
    }
}

impl From<StateWrite> for FenceStep {
    fn from(write: StateWrite) -> FenceStep {
        FenceStep::Write(Box::new(write))
    }
}
