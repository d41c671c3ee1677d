//! What the fencer's replicas must agree on. The state is stored as one object, and every write of it is conditional.

mod drill;
mod fence_test;
mod node;
mod power_cycle;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

pub use drill::{FenceDrill, RunningDrill};
pub use fence_test::{FenceTest, PassedTest, PowerTest, TestFailure, WatchdogTest};
use jiff::Timestamp;
pub use node::{ControllerRef, MeterRecord, NodeRecord, OutageNotes, ReleaseRecord};
use outlive_model::versioned::{self, StoredJsonError};
pub use power_cycle::{BootIds, PowerCycle, PowerOff, SwitchedDevices};
use serde::{Deserialize, Serialize};

use super::event::FenceEvent;

const VERSION: u32 = 1;
/// An older outlive would ignore the pause of a node, and erase it. It refuses a state with this version.
const VERSION_WITH_A_NODE_PAUSE: u32 = 2;
/// Kubernetes keeps an Event for an hour, but people watch the mode `observe` for a week.
const HISTORY_LENGTH: usize = 200;

/// The number of the write that began something. The state stores this in place of a time. Each replica counts the
/// age from when it first saw the number, so a restart makes a wait longer, and never shorter.
pub type Generation = u64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FencerState {
    version: u32,
    /// How often the state has been written.
    pub writes: Generation,
    pub pause: Option<FencerPause>,
    #[serde(rename = "turn")]
    pub power_off_lock: Option<PowerOffLock>,
    /// Each write copies the state and changes one record, so the copies share the other records.
    pub nodes: BTreeMap<String, Arc<NodeRecord>>,
    /// The oldest entry comes first.
    pub history: Vec<HistoryEntry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FencerPause {
    /// When the pause ends, by the API server's clock.
    pub until: Timestamp,
    pub by: String,
}

/// The fencer switches off only one running machine at a time. That machine's node holds this lock.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PowerOffLock {
    #[serde(rename = "mark")]
    pub generation: Generation,
    pub node: String,
    pub devices: SwitchedDevices,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub at: Timestamp,
    pub node: String,
    /// The name of an `EventReason`. It is text, because a later version may have more reasons.
    pub reason: String,
    pub message: String,
}

impl Default for FencerState {
    fn default() -> FencerState {
        FencerState {
            version: VERSION,
            writes: 0,
            pause: None,
            power_off_lock: None,
            nodes: BTreeMap::new(),
            history: Vec::new(),
        }
    }
}

impl FencerState {
    /// A state of a later version is an error, because it may hold a pause or a distrust that this code cannot see.
    pub fn parse(json: &str) -> Result<FencerState, String> {
        let state = match versioned::read(json, VERSION_WITH_A_NODE_PAUSE) {
            Err(StoredJsonError::OtherVersion { found: VERSION, .. }) => versioned::read(json, VERSION),
            state => state,
        };
        state.map_err(|error| error.to_string())
    }

    pub fn record(&self, node: &str) -> &NodeRecord {
        static EMPTY: LazyLock<NodeRecord> = LazyLock::new(NodeRecord::default);
        self.nodes.get(node).map_or(&EMPTY, Arc::as_ref)
    }

    pub fn record_mut(&mut self, node: &str) -> &mut NodeRecord {
        Arc::make_mut(self.nodes.entry(node.into()).or_default())
    }

    pub fn holds_power_off_lock(&self, node: &str) -> bool {
        self.power_off_lock.as_ref().is_some_and(|lock| lock.node == node)
    }

    /// Does nothing if another node holds the lock.
    pub fn drop_power_off_lock(&mut self, node: &str) {
        if self.holds_power_off_lock(node) {
            self.power_off_lock = None;
        }
    }

    pub fn pause_at(&self, clock: Timestamp) -> Option<&FencerPause> {
        self.pause.as_ref().filter(|pause| clock < pause.until)
    }

    /// `None` ends the node's pause. The state has the later version only while it holds such a pause.
    pub fn set_node_pause(&mut self, node: &str, pause: Option<FencerPause>) {
        self.record_mut(node).pause = pause;
        let has_a_node_pause = self.nodes.values().any(|record| record.pause.is_some());
        self.version = if has_a_node_pause { VERSION_WITH_A_NODE_PAUSE } else { VERSION };
    }

    /// The pause of this node alone.
    pub fn node_pause_at(&self, node: &str, clock: Timestamp) -> Option<&FencerPause> {
        self.record(node).pause.as_ref().filter(|pause| clock < pause.until)
    }

    pub fn add_to_history(&mut self, event: &FenceEvent, at: Timestamp) {
        self.history.push(HistoryEntry {
            at,
            node: event.node.clone(),
            reason: event.reason.name(),
            message: event.message.clone(),
        });
        self.history.drain(..self.history.len().saturating_sub(HISTORY_LENGTH));
    }

    /// Every generation whose age a decision may ask for.
    pub fn generations(&self) -> Vec<Generation> {
        let mut generations = Vec::from_iter(self.power_off_lock.as_ref().map(|lock| lock.generation));
        for record in self.nodes.values() {
            generations.extend(record.last_power_off);
            generations.extend(record.power_cycle.as_ref().map(PowerCycle::generation));
            generations.extend(record.release.as_ref().map(|release| release.generation));
            generations.extend(record.running_test());
            generations.extend(record.running_drill().map(|drill| drill.generation));
        }
        generations
    }
}
