//! The stored progress and result of `outlive fence test`.

use jiff::Timestamp;
use outlive_model::object::node::Node;
use serde::{Deserialize, Serialize};

use super::{BootIds, Generation};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "phase", rename_all = "camelCase")]
pub enum FenceTest {
    /// The request expires at `until`, so that no machine is switched off long after its operator has left.
    Asked {
        until: Timestamp,
        by: String,
        wiring: String,
    },
    SwitchedOff(PowerTest),
    SwitchedOn(PowerTest),
    Resetting(WatchdogTest),
    Passed,
    /// The fencer did not begin the test, and switched nothing.
    Refused {
        cause: String,
    },
    Failed {
        cause: String,
    },
}

/// A running test of a node's power devices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PowerTest {
    /// The write that came before the last command.
    #[serde(rename = "mark")]
    pub generation: Generation,
    pub wiring: String,
    /// The nodes that sent heartbeats at the start, the tested one included.
    pub boots: BootIds,
    pub tries_to_switch_on: u32,
    pub failure: Option<TestFailure>,
}

/// A running test of a node's watchdog.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WatchdogTest {
    #[serde(rename = "mark")]
    pub generation: Generation,
    /// The boot that the watchdog must end. This is `None` until the agent has renewed its Lease.
    pub boot: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TestFailure {
    pub cause: String,
    /// If this is false, the test has shown neither that the wiring is right nor that it is wrong.
    pub shows_wrong_wiring: bool,
}

/// What passed a test. It names the hardware, because another machine that joins under the node's name may be in
/// another socket.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PassedTest {
    pub(super) wiring: String,
    node_uid: String,
    system_uuid: String,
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

impl WatchdogTest {
    /// The id includes the boot, because generations start again when someone deletes the state.
    pub fn id(&self, boot: &str) -> String {
        format!("{boot} test {}", self.generation)
    }
}
