//! What an agent and the fencer write on a node's watchdog Lease, each in annotations of its own.

use outlive_model::object::node::Lease;
use outlive_model::versioned;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The agent's [`Claim`].
pub const STATUS_ANNOTATION: &str = "outlive.dev/watchdog-claim";
/// The fencer's [`Task`] for the agent.
pub const DESIRED_STATE_ANNOTATION: &str = "outlive.dev/watchdog-order";
/// The boot that the fencer has declared dead.
pub const REVOKED_ANNOTATION: &str = "outlive.dev/watchdog-revoked";
/// On a Node, with the value `true`: an agent runs there.
pub const OPT_IN_LABEL: &str = "outlive.dev/watchdog";
const VERSION: u32 = 1;

/// The agents are privileged, so they stay out of the namespace that holds the power credentials.
pub fn namespace(fence_namespace: &str) -> String {
    format!("{fence_namespace}-watchdog")
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct WatchdogLease {
    /// Its resource version.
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
    /// The version of the Lease that it was written on; empty for a new Lease. So no two renewals are alike.
    pub follows: String,
    pub duty: AgentState,
    /// See [`super::timing::Timing::wait`].
    pub wait: u32,
    pub device: String,
    pub is_virtual: bool,
    /// It has a lid or a battery.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_suspend: bool,
    /// It was reset less than an hour ago.
    pub rests: bool,
    pub fault: Option<WatchdogFault>,
    /// The last one.
    pub incident: Option<Incident>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AgentState {
    Idle,
    /// It renews as if it were armed, with the device closed.
    Watching,
    /// The device may run or not: it is being opened or stopped.
    Changing,
    /// The one duty that promises anything.
    Armed,
    /// The device runs, and is left unfed.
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
    /// For a test, that of its order.
    pub id: String,
    #[serde(flatten)]
    pub what: IncidentKind,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "camelCase")]
pub enum IncidentKind {
    /// The last boot ended while the device ran. A power cut looks the same.
    Reset,
    /// It could not renew for so long.
    WouldReset {
        seconds: u64,
    },
    /// A process that was watching has ended without a last write.
    Killed,
    TestBegun,
    TestReset,
    TestFailed {
        fault: WatchdogFault,
    },
    /// The agent or the node restarted before the device had run out.
    TestCutShort,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "camelCase")]
pub enum DesiredState {
    Watch,
    Arm,
    /// Let the device reset this very boot.
    Test {
        boot: String,
        id: String,
    },
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    value: T,
}

/// A claim or a task, as the text of its annotation.
pub fn annotation(value: &impl Serialize) -> String {
    serde_json::to_string(&Versioned { version: VERSION, value }).expect("it has text for keys")
}

/// What cannot be read counts as absent: it then promises nothing, and orders nothing.
fn read<T: DeserializeOwned>(text: &str) -> Option<T> {
    let stored: Versioned<T> = versioned::read(text, VERSION).ok()?;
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

    /// Whether its watchdog runs, or has been told to.
    pub fn is_armed(&self) -> bool {
        let runs = |claim: &AgentStatus| claim.duty.may_reset() && !self.has_revoked(&claim.boot);
        self.desired == Some(DesiredState::Arm) || self.status.as_ref().is_some_and(runs)
    }

    pub fn has_revoked(&self, boot: &str) -> bool {
        self.revoked_boot.as_deref() == Some(boot)
    }
}

impl AgentState {
    pub fn may_reset(self) -> bool {
        matches!(self, AgentState::Changing | AgentState::Armed | AgentState::Testing)
    }
}

impl WatchdogFault {
    pub fn new(kind: WatchdogFaultKind, cause: impl Into<String>) -> WatchdogFault {
        WatchdogFault { kind, cause: cause.into() }
    }
}
