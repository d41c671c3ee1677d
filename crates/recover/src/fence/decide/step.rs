//! The steps that the fencer can take, and how a decision builds them.

use std::time::Duration;

use outlive_model::text::clip;

use super::wait_reason::WaitReason;
use crate::fence::config::device::Power;
use crate::fence::event::{EventReason, FenceEvent};
use crate::fence::observe::node_view::{FRESH, NodeView};
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::state::{FencerState, Generation, NodeRecord};
use crate::keep::TolerationsPatch;
use crate::watchdog::lease::DesiredState;

const MAX_MESSAGE_LENGTH: usize = 600;

#[derive(Debug, Clone, PartialEq)]
pub enum FenceStep {
    Wait(WaitReason),
    /// Read the slow devices, then the Node, then its Lease, then the other devices.
    ReadPower,
    /// Read the node's Pods and volumes.
    ReadWorkloads,
    /// Change the version of the Node that the last power reading saw. Do nothing once `by` has passed.
    Change {
        what: NodeChange,
        by: Duration,
    },
    /// Mark the node's Pods as not ready.
    MarkPods,
    /// Edit the Pods that must stay on the node through its release.
    KeepPods(Vec<TolerationsPatch>),
    /// Give the Pods that were kept their own toleration seconds back.
    RestorePods(Vec<TolerationsPatch>),
    /// Delete the Pods that the taint has evicted.
    FinishEvictions,
    Write(Box<StateWrite>),
    /// Switch every device on, without writing the state first.
    EmergencyPowerOn,
    /// Set the Node's annotation that lists what is distrusted. `None` removes the annotation.
    AnnotateDistrust(Option<String>),
    EditLease(LeaseEdit),
}

/// A change to one version of a node's watchdog Lease.
#[derive(Debug, Clone, PartialEq)]
pub enum LeaseEdit {
    SetDesiredState { version: String, desired: Option<DesiredState> },
    Revoke { version: String, boot: String },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NodeChange {
    Taint,
    TaintAroundKeptPods,
    MarkSilent,
    RemoveTaint,
}

/// A conditional write of the state. Only the replica whose write succeeds records the Event and sends the command.
#[derive(Debug, Clone, PartialEq)]
pub struct StateWrite {
    pub state: FencerState,
    pub event: Option<FenceEvent>,
    pub command: Option<PowerCommand>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PowerCommand {
    pub to: Power,
    /// The positions of the devices in the node's `power` list.
    pub entries: Vec<usize>,
    /// A replica that has stalled past this time sends nothing, because the machine may be back by then.
    pub by: Duration,
}

impl From<StateWrite> for FenceStep {
    fn from(write: StateWrite) -> FenceStep {
        FenceStep::Write(Box::new(write))
    }
}

impl NodeView<'_> {
    /// The generation that the next write of the state gets.
    pub(super) fn next_generation(&self) -> Generation {
        self.site.state().writes + 1
    }

    /// A write that edits this node's record.
    pub(super) fn write(&self, edit: impl FnOnce(&mut NodeRecord)) -> StateWrite {
        self.write_state(|state| edit(state.record_mut(self.name)))
    }

    pub(super) fn write_state(&self, edit: impl FnOnce(&mut FencerState)) -> StateWrite {
        let mut state = self.site.state().clone();
        state.writes = self.next_generation();
        edit(&mut state);
        StateWrite { state, event: None, command: None }
    }

    /// Adds an Event about this node to the write, and to the history in its state.
    pub(super) fn record_event(
        &self,
        mut write: StateWrite,
        reason: EventReason,
        message: &str,
    ) -> StateWrite {
        let event = FenceEvent { node: self.name.into(), reason, message: clip(message, MAX_MESSAGE_LENGTH) };
        write.state.add_to_history(&event, self.site.clock(self.now));
        write.event = Some(event);
        write
    }

    /// The write that records an Event, unless this outage already has an Event with that reason.
    pub(super) fn record_event_once(&self, reason: EventReason, message: &str) -> Option<StateWrite> {
        if self.record.outage.has_event(reason) {
            return None;
        }
        Some(self.record_event(self.write(|record| record.outage.add_event(reason)), reason, message))
    }

    /// The step that changes the Node, if the reading is fresh enough to act on.
    pub(super) fn change_node(&self, what: NodeChange, reading: &PowerReading) -> FenceStep {
        self.if_fresh(reading, |by| FenceStep::Change { what, by })
    }

    /// The step that stores the write and then switches devices, if the reading is fresh enough to act on.
    pub(super) fn write_and_switch(
        &self,
        write: StateWrite,
        to: Power,
        entries: Vec<usize>,
        reading: &PowerReading,
    ) -> FenceStep {
        self.if_fresh(reading, |by| {
            StateWrite { command: Some(PowerCommand { to, entries, by }), ..write }.into()
        })
    }

    /// Every step that acts on a reading comes from here, and carries the time at which that reading expires.
    fn if_fresh(&self, reading: &PowerReading, act: impl FnOnce(Duration) -> FenceStep) -> FenceStep {
        let deadline = reading.began + FRESH;
        if self.now < deadline {
            act(deadline)
        } else if reading.ended >= deadline {
            // The reading had expired before it ended, so another one at once would be no better.
            FenceStep::Wait(WaitReason::SlowReading)
        } else {
            FenceStep::ReadPower
        }
    }
}
