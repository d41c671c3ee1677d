//! Defines the annotations of a node's watchdog Lease. The agent writes one of them, and the fencer writes two.

use outlive_model::object::node::Lease;
use outlive_model::versioned;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The agent writes its [`AgentStatus`] here.
pub const STATUS_ANNOTATION: &str = "outlive.dev/watchdog-claim";
/// The fencer writes the agent's [`DesiredState`] here.
pub const DESIRED_STATE_ANNOTATION: &str = "outlive.dev/watchdog-order";
/// The fencer writes the ID of the boot that it has declared dead here.
pub const REVOKED_ANNOTATION: &str = "outlive.dev/watchdog-revoked";
/// An agent runs on each Node that has this label with the value `true`.
pub const OPT_IN_LABEL: &str = "outlive.dev/watchdog";
const VERSION: u32 = 1;

/// Returns the agents' namespace. They are privileged, so they stay out of the one with the power credentials.
pub fn namespace(fence_namespace: &str) -> String {
    format!("{fence_namespace}-watchdog")
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct WatchdogLease {
    /// This is empty if the Lease does not exist.
    pub resource_version: String,
    pub status: Option<AgentStatus>,
    pub desired: Option<DesiredState>,
    pub revoked_boot: Option<String>,
    pub is_terminating: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentStatus {
    pub boot: String,
    /// The agent wrote this status on this resource version of the Lease, so no two renewals are equal. It is empty
    /// in the write that creates the Lease.
    #[serde(rename = "follows")]
    pub written_on_version: String,
    #[serde(rename = "duty")]
    pub state: AgentState,
    /// The fencer must wait this many seconds after the last renewal. See [`super::timing::Timing::wait_seconds`].
    #[serde(rename = "wait")]
    pub wait_seconds: u32,
    pub device: String,
    pub is_virtual: bool,
    /// The machine has a lid or a battery.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_suspend: bool,
    /// The machine was reset less than an hour ago, so the agent does not arm.
    #[serde(rename = "rests")]
    pub is_resting: bool,
    pub fault: Option<WatchdogFault>,
    /// Only the latest incident is kept.
    pub incident: Option<Incident>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AgentState {
    Idle,
    /// The agent renews as if it were armed, but leaves the device closed.
    Watching,
    /// The agent is opening or stopping the device, so the device may be running or not.
    Changing,
    /// Only this state promises that the machine is reset when the renewals stop.
    Armed,
    /// The device runs, and the agent leaves it unfed.
    Testing,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WatchdogFault {
    pub kind: WatchdogFaultKind,
    pub cause: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WatchdogFaultKind {
    Missing,
    Busy,
    Software,
    Timeout,
    Unfit,
    Account,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Incident {
    /// For a test, this is the ID in [`DesiredState::Test`].
    pub id: String,
    #[serde(flatten)]
    pub kind: IncidentKind,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "camelCase")]
pub enum IncidentKind {
    /// The last boot ended while the device ran. A power cut looks the same.
    Reset,
    /// A watching agent could not renew for so long that an armed one would have been reset.
    WouldReset {
        seconds: u64,
    },
    /// A watching agent's process ended without a last write.
    Killed,
    TestBegun,
    TestReset,
    TestFailed {
        fault: WatchdogFault,
    },
    /// The agent or the node restarted before the device had timed out.
    TestCutShort,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "camelCase")]
pub enum DesiredState {
    Watch,
    Arm,
    /// The agent must let the device reset the machine, but only in this boot.
    Test {
        boot: String,
        id: String,
    },
}

#[derive(Serialize, Deserialize)]
struct AnnotationJson<T> {
    version: u32,
    #[serde(flatten)]
    value: T,
}

/// Returns an [`AgentStatus`] or a [`DesiredState`] as the text of its annotation.
pub fn annotation(value: &impl Serialize) -> String {
    serde_json::to_string(&AnnotationJson { version: VERSION, value }).expect("it has text for keys")
}

/// An annotation that cannot be read counts as absent, so it promises nothing and asks for nothing.
fn read<T: DeserializeOwned>(text: &str) -> Option<T> {
    let stored: AnnotationJson<T> = versioned::read(text, VERSION).ok()?;
    Some(stored.value)
}

impl WatchdogLease {
    pub fn of(lease: &Lease) -> WatchdogLease {
        let annotations = &lease.metadata.annotations;
        WatchdogLease {
            resource_version: lease.metadata.resource_version.clone(),
            status: annotations.get(STATUS_ANNOTATION).and_then(read),
            desired: annotations.get(DESIRED_STATE_ANNOTATION).and_then(read),
            revoked_boot: annotations.get(REVOKED_ANNOTATION).map(String::from),
            is_terminating: lease.metadata.is_terminating(),
        }
    }

    /// Returns whether the watchdog runs, or the fencer has asked the agent to arm it.
    pub fn is_armed(&self) -> bool {
        let runs = |status: &AgentStatus| status.state.may_reset() && !self.has_revoked(&status.boot);
        self.desired == Some(DesiredState::Arm) || self.status.as_ref().is_some_and(runs)
    }

    pub fn has_revoked(&self, boot: &str) -> bool {
        self.revoked_boot.as_deref() == Some(boot)
    }
}

impl AgentState {
    /// Returns whether the device may be running in this state.
    pub fn may_reset(self) -> bool {
        matches!(self, AgentState::Changing | AgentState::Armed | AgentState::Testing)
    }
}

impl WatchdogFault {
    pub fn new(kind: WatchdogFaultKind, cause: impl Into<String>) -> WatchdogFault {
        WatchdogFault { kind, cause: cause.into() }
    }
}
