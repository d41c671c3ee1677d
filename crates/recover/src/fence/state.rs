//! What the replicas must agree on. It is stored as one object, and every write of it is conditional.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use outlive_model::cluster::Pod;
use outlive_model::object::meta::Meta;
use outlive_model::object::node::Node;
use outlive_model::versioned;
use serde::{Deserialize, Serialize};

use super::config::NodeConfig;
use super::event::FenceEvent;

const VERSION: u32 = 1;
/// Events last an hour, and people watch `observe` for a week.
const HISTORY: usize = 200;

/// The number of the write that began something. Each replica counts its age from when it first saw it, so a
/// restart makes a limit longer, and never shorter.
pub type Generation = u64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FencerState {
    version: u32,
    /// How often a replica has written it.
    pub writes: Generation,
    pub pause: Option<FencerPause>,
    pub turn: Option<PowerOffLock>,
    pub nodes: BTreeMap<String, NodeRecord>,
    /// The oldest comes first.
    pub history: Vec<HistoryEntry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FencerPause {
    /// By the API server's clock.
    pub until: Timestamp,
    pub by: String,
}

/// The one machine that is being switched off.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PowerOffLock {
    pub mark: Generation,
    pub node: String,
    pub devices: SwitchedDevices,
}

/// How far a power-off by the fencer has come. It is stored before each command, so that any replica can go on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "phase", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum PowerCycle {
    SwitchingOff(PowerOff),
    /// The devices still read On after every command.
    Ignored {
        mark: Generation,
    },
    /// The devices read Off, and the other nodes must show that they still have power.
    AwaitingHeartbeats {
        mark: Generation,
        others: BootIds,
    },
    /// The Off is proof.
    Off {
        mark: Generation,
    },
    SwitchingOn {
        mark: Generation,
        tries: u32,
        /// The machine may be a healthy one, so not even a pause holds the command back.
        is_urgent: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PowerOff {
    /// The mark of the last command.
    pub mark: Generation,
    pub tries: u32,
    pub devices: SwitchedDevices,
    /// The other nodes that were heard. `None` for a machine that drew no power, whose relay can cut no other.
    pub others: Option<BootIds>,
}

/// The boot ID of each of some nodes, by the node's name.
pub type BootIds = BTreeMap<String, String>;

/// What the meters of one wiring have shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MeterRecord {
    pub wiring: String,
    /// The last boot in which the machine drew power while it was heard.
    pub drew_in_boot: String,
    /// The meters have shown no draw for a while, though the machine ran on.
    pub is_unreliable: bool,
}

/// Some entries of one wiring, by their place in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SwitchedDevices {
    pub wiring: String,
    pub entries: Vec<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tested: Option<PassedTest>,
    /// The devices that were shown not to power it, by their names. No edit of an entry's other settings clears one.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub distrusted: BTreeSet<String>,
    /// What each trusted device calls itself, by the name of its entry.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub identities: BTreeMap<String, String>,
    /// It has been told that another device answers in the place of a trusted one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub device_has_changed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meter: Option<MeterRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_cycle: Option<PowerCycle>,
    /// A force within the last hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forced: Option<Generation>,
    /// What the fencer switched off, saw go off, and has not switched on again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switched_off: Option<SwitchedDevices>,
    /// The boot in which the node said that it is shutting down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shutting_down: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<ReleaseRecord>,
    /// What has been told of this outage already.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<FenceTest>,
    /// Its `wiring` is the watchdog's device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watchdog_tested: Option<PassedTest>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub watchdog_is_distrusted: bool,
    /// The id of its agent's last incident that has been told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incident: Option<String>,
}

/// What passed a test. Other hardware that joins under the node's name may be on another socket.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PassedTest {
    wiring: String,
    node_uid: String,
    system_uuid: String,
}

/// A release whose Node and Pods are marked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReleaseRecord {
    pub mark: Generation,
    pub awaited: Vec<ControllerRef>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ControllerRef {
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "phase", rename_all = "camelCase")]
pub enum FenceTest {
    /// It is void after `until`, so that no machine is switched off long after its operator has left.
    Asked {
        until: Timestamp,
        by: String,
        wiring: String,
    },
    SwitchedOff(PowerTest),
    SwitchedOn(PowerTest),
    Resetting(WatchdogTest),
    Passed,
    /// Nothing was switched.
    Refused {
        cause: String,
    },
    Failed {
        cause: String,
    },
}

/// A test that is under way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PowerTest {
    /// Of the last switch.
    pub mark: Generation,
    pub wiring: String,
    /// The boot of each node that was heard at the start, this one included.
    pub boots: BootIds,
    pub tries_to_switch_on: u32,
    pub failure: Option<TestFailure>,
}

/// A test of a watchdog that is under way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WatchdogTest {
    pub mark: Generation,
    /// The one to reset; `None` until its agent is heard.
    pub boot: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TestFailure {
    pub cause: String,
    /// Otherwise the test has shown nothing either way.
    pub shows_wrong_wiring: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub at: Timestamp,
    pub node: String,
    pub reason: String,
    pub message: String,
}

impl Default for FencerState {
    fn default() -> FencerState {
        FencerState {
            version: VERSION,
            writes: 0,
            pause: None,
            turn: None,
            nodes: BTreeMap::new(),
            history: Vec::new(),
        }
    }
}

impl FencerState {
    /// A later version may hold a pause or a doubt that this one does not know of, so it is an error.
    pub fn parse(json: &str) -> Result<FencerState, String> {
        versioned::read(json, VERSION).map_err(|error| error.to_string())
    }

    pub fn record(&self, node: &str) -> &NodeRecord {
        static NONE: std::sync::LazyLock<NodeRecord> = std::sync::LazyLock::new(NodeRecord::default);
        self.nodes.get(node).unwrap_or(&NONE)
    }

    pub fn record_mut(&mut self, node: &str) -> &mut NodeRecord {
        self.nodes.entry(node.into()).or_default()
    }

    pub fn holds_power_off_lock(&self, node: &str) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.node == node)
    }

    pub fn drop_power_off_lock(&mut self, node: &str) {
        self.turn.take_if(|turn| turn.node == node);
    }

    pub fn pause_at(&self, clock: Timestamp) -> Option<&FencerPause> {
        self.pause.as_ref().filter(|pause| clock < pause.until)
    }

    pub fn add_to_history(&mut self, note: &FenceEvent, at: Timestamp) {
        self.history.push(HistoryEntry {
            at,
            node: note.node.clone(),
            reason: note.reason.name(),
            message: note.message.clone(),
        });
        self.history.drain(..self.history.len().saturating_sub(HISTORY));
    }

    pub fn generations(&self) -> Vec<Generation> {
        let mut marks = Vec::from_iter(self.turn.as_ref().map(|turn| turn.mark));
        for record in self.nodes.values() {
            marks.extend(record.forced);
            marks.extend(record.power_cycle.as_ref().map(PowerCycle::generation));
            marks.extend(record.release.as_ref().map(|release| release.mark));
            marks.extend(record.running_test());
        }
        marks
    }
}

impl PowerCycle {
    pub fn generation(&self) -> Generation {
        match self {
            Self::SwitchingOff(PowerOff { mark, .. })
            | Self::Ignored { mark }
            | Self::AwaitingHeartbeats { mark, .. }
            | Self::Off { mark }
            | Self::SwitchingOn { mark, .. } => *mark,
        }
    }

    /// Whether a relay may be open that powers another machine than the fencer meant.
    pub fn may_have_cut_another_machine(&self) -> bool {
        match self {
            Self::SwitchingOff(power_off) => power_off.others.is_some(),
            Self::AwaitingHeartbeats { .. } => true,
            Self::SwitchingOn { is_urgent, .. } => *is_urgent,
            Self::Ignored { .. } | Self::Off { .. } => false,
        }
    }
}

impl PassedTest {
    pub fn of(wiring: &str, node: &Node) -> PassedTest {
        PassedTest {
            wiring: wiring.into(),
            node_uid: node.metadata.uid.clone(),
            system_uuid: node.status.node_info.system_uuid.clone(),
        }
    }
}

impl NodeRecord {
    pub fn distrust(&mut self, machine: &NodeConfig) {
        self.tested = None;
        self.distrusted.extend(machine.power.iter().map(ToString::to_string));
    }

    /// Whether this very wiring has passed a test on this very Node, and has not been shown wrong since.
    pub fn is_tested(&self, machine: &NodeConfig, node: &Node) -> bool {
        self.tested.as_ref().is_some_and(|tested| {
            machine.has_wiring(&tested.wiring) && *tested == PassedTest::of(&tested.wiring, node)
        })
    }

    pub fn trust(&mut self, machine: &NodeConfig, node: &Node) {
        self.tested = Some(PassedTest::of(&machine.wiring, node));
        self.meter = None;
        for device in &machine.power {
            self.distrusted.remove(&device.to_string());
        }
    }

    pub fn has_told(&self, key: &str) -> bool {
        self.told.iter().any(|told| told == key)
    }

    pub fn is_under_test(&self) -> bool {
        matches!(self.test, Some(FenceTest::Asked { .. })) || self.running_test().is_some()
    }

    /// The mark of a test that has begun, and not ended.
    pub fn running_test(&self) -> Option<Generation> {
        match self.test.as_ref()? {
            FenceTest::SwitchedOff(trial) | FenceTest::SwitchedOn(trial) => Some(trial.mark),
            FenceTest::Resetting(trial) => Some(trial.mark),
            _ => None,
        }
    }

    pub fn distrust_the_watchdog(&mut self) {
        self.watchdog_tested = None;
        self.watchdog_is_distrusted = true;
    }
}

impl WatchdogTest {
    /// Marks start again when the state is deleted, so the boot is a part of it.
    pub fn id(&self, boot: &str) -> String {
        format!("{boot} test {}", self.mark)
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

impl std::fmt::Display for ControllerRef {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}
