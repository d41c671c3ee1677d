//! What the state holds about one node.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use outlive_model::cluster::Pod;
use outlive_model::object::meta::Meta;
use outlive_model::object::node::Node;
use serde::{Deserialize, Serialize};

use super::{
    FenceDrill, FenceTest, FencerPause, Generation, PassedTest, PowerCycle, RunningDrill, SwitchedDevices,
};
use crate::fence::config::NodeConfig;
use crate::fence::decide::wait_reason::WaitCode;
use crate::fence::event::EventReason;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tested: Option<PassedTest>,
    /// The names of the devices that were shown not to power the node. Editing a device's other settings does not
    /// make it trusted again.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub distrusted: BTreeSet<String>,
    /// The identity of each trusted device, such as a MAC address, by the name of the device.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub identities: BTreeMap<String, String>,
    /// An Event has reported that another device answers in place of a trusted one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub device_has_changed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meter: Option<MeterRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_cycle: Option<PowerCycle>,
    /// The fencer powered the machine off within the last hour, while it may have been running.
    #[serde(rename = "forced", skip_serializing_if = "Option::is_none")]
    pub last_power_off: Option<Generation>,
    /// The devices that the fencer switched off, saw go off, and has not switched on again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switched_off: Option<SwitchedDevices>,
    /// The boot in which the node said that it is shutting down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shutting_down: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<ReleaseRecord>,
    #[serde(rename = "told", skip_serializing_if = "OutageNotes::is_empty")]
    pub outage: OutageNotes,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<FenceTest>,
    /// Here, the test's `wiring` names the watchdog's device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watchdog_tested: Option<PassedTest>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub watchdog_is_distrusted: bool,
    /// The id of the agent's last incident that has an Event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incident: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drill: Option<FenceDrill>,
    /// The pause of this node alone. `FencerState::set_node_pause` sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) pause: Option<FencerPause>,
}

/// What the meters of one wiring have shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MeterRecord {
    pub wiring: String,
    /// The last boot in which the machine drew power while it sent heartbeats.
    pub drew_in_boot: String,
    /// The meters once showed no power for a while, though the machine kept running.
    pub is_unreliable: bool,
}

/// A release is recorded once the Node has its taint, and the Node and its Pods are marked as not ready.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReleaseRecord {
    #[serde(rename = "mark")]
    pub generation: Generation,
    /// The controllers whose Pods are not back on other nodes yet.
    pub awaited: Vec<ControllerRef>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ControllerRef {
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

/// What has already happened in a node's present outage. Most notes keep an Event from being recorded twice.
///
/// The notes are stored as one list of Event reasons, wait codes and one flag. No two of those have the same text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct OutageNotes(Vec<String>);

const SWITCHED_ON_UNRELEASED: &str = "switched-on-unreleased";

impl OutageNotes {
    pub fn has_event(&self, reason: EventReason) -> bool {
        self.has(reason.into())
    }

    pub fn add_event(&mut self, reason: EventReason) {
        self.0.push(reason.name());
    }

    /// Whether an Event has reported that the fencer waits for this reason.
    pub fn has_wait(&self, code: WaitCode) -> bool {
        self.has(code.name())
    }

    pub fn add_wait(&mut self, code: WaitCode) {
        self.0.push(code.name().into());
    }

    /// Whether the fencer has switched the machine off, and then on again without having released the node.
    pub fn was_switched_on_unreleased(&self) -> bool {
        self.has(SWITCHED_ON_UNRELEASED)
    }

    pub fn set_switched_on_unreleased(&mut self) {
        if !self.was_switched_on_unreleased() {
            self.0.push(SWITCHED_ON_UNRELEASED.into());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    fn has(&self, text: &str) -> bool {
        self.0.iter().any(|note| note == text)
    }
}

impl NodeRecord {
    pub fn distrust(&mut self, machine: &NodeConfig) {
        self.tested = None;
        self.distrusted.extend(machine.power.iter().map(ToString::to_string));
    }

    pub fn distrust_watchdog(&mut self) {
        self.watchdog_tested = None;
        self.watchdog_is_distrusted = true;
    }

    pub fn trust(&mut self, machine: &NodeConfig, node: &Node) {
        self.tested = Some(PassedTest::of(&machine.wiring, node));
        self.meter = None;
        for device in &machine.power {
            self.distrusted.remove(&device.to_string());
        }
    }

    /// Whether this wiring has passed a test on this Node, and has not been shown to be wrong since.
    pub fn is_tested(&self, machine: &NodeConfig, node: &Node) -> bool {
        self.tested.as_ref().is_some_and(|tested| {
            machine.has_wiring(&tested.wiring) && *tested == PassedTest::of(&tested.wiring, node)
        })
    }

    /// Whether a pause of this node is stored, even one that has run out.
    pub fn has_a_stored_pause(&self) -> bool {
        self.pause.is_some()
    }

    pub fn running_drill(&self) -> Option<&RunningDrill> {
        match self.drill.as_ref()? {
            FenceDrill::Running(drill) => Some(drill),
            FenceDrill::Asked { .. } | FenceDrill::Ended { .. } | FenceDrill::Refused { .. } => None,
        }
    }

    pub fn is_under_test(&self) -> bool {
        matches!(self.test, Some(FenceTest::Asked { .. })) || self.running_test().is_some()
    }

    /// The generation of a test that has begun and has not ended.
    pub fn running_test(&self) -> Option<Generation> {
        match self.test.as_ref()? {
            FenceTest::SwitchedOff(test) | FenceTest::SwitchedOn(test) => Some(test.generation),
            FenceTest::Resetting(test) => Some(test.generation),
            FenceTest::Asked { .. }
            | FenceTest::Passed
            | FenceTest::Refused { .. }
            | FenceTest::Failed { .. } => None,
        }
    }
}

impl ControllerRef {
    pub fn of(pod: &Pod) -> Option<ControllerRef> {
        let owner = pod.workload.meta.controller()?;
        Some(ControllerRef {
            namespace: pod.namespace().into(),
            kind: owner.kind.clone(),
            name: owner.name.clone(),
        })
    }

    pub fn owns(&self, pod: &Meta) -> bool {
        pod.namespace == self.namespace
            && pod.controller().is_some_and(|owner| owner.kind == self.kind && owner.name == self.name)
    }
}

impl fmt::Display for ControllerRef {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}
