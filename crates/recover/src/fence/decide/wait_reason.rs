//! Why the fencer does nothing to a node just now, each reason with its code and its sentence.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use outlive_model::cluster::PodLoss;
use outlive_model::text::few;

use super::watchdog_wait_reason::WatchdogWaitReason;

#[derive(Debug, Clone, PartialEq)]
pub enum WaitReason {
    Heard,
    NoDevice,
    NoPowerDevice,
    Watchdog(WatchdogWaitReason),
    NoSuchNode,
    NoApiServer,
    StateUnread(String),
    Paused { until: Timestamp },
    Observing { would: &'static str },
    Untested { node: String },
    Distrusted { node: String },
    Unreadable { device: String, cause: String },
    DeviceChanged { device: String, node: String },
    WiringsDiffer,
    MayBePaused,
    ConfirmingOff,
    NotReadYet,
    SlowReading,
    HoldingsUnread(String),
    WouldLose { pod: String, loss: PodLoss },
    ProgramRuns(String),
    NotYet { due: Duration },
    NothingToFree,
    NothingWouldMove,
    LastCopy(Vec<String>),
    ForcedWithinTheHour,
    AnotherMachine(String),
    TooFewNodes,
    NoMajority { heard: usize, nodes: usize },
    MayBeBooting { due: Duration },
    MayBeRestarting { lease: String, due: Duration },
    ServerFellSilent { server: String, due: Duration },
    WouldEndPods { pods: Vec<String>, due: Duration },
    Cordoned,
    ShuttingDown,
    OwnNode,
    NeededForQuorum,
    SwitchingOff,
    AwaitingHeartbeats,
    LeftOff,
    UnderTest,
    ReleasedByAnother,
    Leftovers(Vec<String>),
    StillDown,
    NeverOff,
    CallFails(String),
    NoBootId,
    Settling { due: Duration },
}

impl WaitReason {
    /// Its name in JSON and in the metrics. A released code never changes.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Heard => "heard",
            Self::NoDevice => "no-device",
            Self::NoPowerDevice => "no-power-device",
            Self::Watchdog(hold) => hold.code(),
            Self::NoSuchNode => "no-such-node",
            Self::NoApiServer => "no-api-server",
            Self::StateUnread(_) => "state-unread",
            Self::Paused { .. } => "paused",
            Self::Observing { .. } => "observing",
            Self::Untested { .. } => "untested",
            Self::Distrusted { .. } => "distrusted",
            Self::Unreadable { .. } => "device-unreadable",
            Self::DeviceChanged { .. } => "device-changed",
            Self::WiringsDiffer => "wirings-differ",
            Self::MayBePaused => "may-be-paused",
            Self::ConfirmingOff => "confirming-off",
            Self::NotReadYet => "not-read-yet",
            Self::SlowReading => "slow-reading",
            Self::HoldingsUnread(_) => "holdings-unread",
            Self::WouldLose { .. } => "would-lose",
            Self::ProgramRuns(_) => "program-runs",
            Self::NotYet { .. } => "not-yet",
            Self::NothingToFree => "nothing-to-free",
            Self::NothingWouldMove => "nothing-would-move",
            Self::LastCopy(_) => "last-copy",
            Self::ForcedWithinTheHour => "forced-within-the-hour",
            Self::AnotherMachine(_) => "another-machine",
            Self::TooFewNodes => "too-few-nodes",
            Self::NoMajority { .. } => "no-majority",
            Self::MayBeBooting { .. } => "may-be-booting",
            Self::MayBeRestarting { .. } => "may-be-restarting",
            Self::ServerFellSilent { .. } => "server-fell-silent",
            Self::WouldEndPods { .. } => "would-end-pods",
            Self::Cordoned => "cordoned",
            Self::ShuttingDown => "shutting-down",
            Self::OwnNode => "own-node",
            Self::NeededForQuorum => "needed-for-quorum",
            Self::SwitchingOff => "switching-off",
            Self::AwaitingHeartbeats => "awaiting-heartbeats",
            Self::LeftOff => "left-off",
            Self::UnderTest => "under-test",
            Self::ReleasedByAnother => "released-by-another",
            Self::Leftovers(_) => "leftovers",
            Self::StillDown => "still-down",
            Self::NeverOff => "never-off",
            Self::CallFails(_) => "call-fails",
            Self::NoBootId => "no-boot-id",
            Self::Settling { .. } => "settling",
        }
    }

    /// When what its sentence announces will happen.
    pub fn due(&self) -> Option<Duration> {
        match self {
            Self::NotYet { due } | Self::MayBeBooting { due } | Self::Settling { due } => Some(*due),
            Self::MayBeRestarting { due, .. }
            | Self::ServerFellSilent { due, .. }
            | Self::WouldEndPods { due, .. } => Some(*due),
            Self::Watchdog(WatchdogWaitReason::RunsOut { due }) => Some(*due),
            _ => None,
        }
    }
}

impl From<WatchdogWaitReason> for WaitReason {
    fn from(hold: WatchdogWaitReason) -> WaitReason {
        WaitReason::Watchdog(hold)
    }
}

impl fmt::Display for WaitReason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Heard => write!(out, "its heartbeats arrive"),
            Self::NoDevice => write!(out, "the configuration gives it no device"),
            Self::NoPowerDevice => write!(out, "it has no device that can switch it off"),
            Self::Watchdog(hold) => hold.fmt(out),
            Self::NoSuchNode => write!(out, "the configuration names it, but the cluster has no such node"),
            Self::NoApiServer => write!(out, "no API server answers"),
            Self::StateUnread(cause) => write!(out, "the fencer's state cannot be read: {cause}"),
            Self::Paused { until } => {
                write!(out, "the fencer is paused until {}; outlive fence resume ends that", time(*until))
            }
            Self::Observing { would } => {
                write!(out, "the fencer only observes; under enforce it would {would}")
            }
            Self::Untested { node } => {
                write!(out, "its wiring is not tested; drain it, and run: outlive fence test {node}")
            }
            Self::Distrusted { node } => write!(
                out,
                "its wiring was shown to be wrong; check its cables and its entry, and run: outlive fence test {node}"
            ),
            Self::Unreadable { device, cause } => write!(out, "{device} cannot be read: {cause}"),
            Self::DeviceChanged { device, node } => write!(
                out,
                "another device than the trusted one answers as {device}; give each device its old address back, \
                 or, if you replaced it, run: outlive fence test {node}"
            ),
            Self::WiringsDiffer => write!(
                out,
                "the replicas of the fencer have different devices for it; a new configuration takes up to two \
                 minutes to reach each"
            ),
            Self::MayBePaused => write!(
                out,
                "a fence agent may say Off of a machine that is only suspended; if this one is never suspended or \
                 paused, set \"neverPaused: true\" for it"
            ),
            Self::ConfirmingOff => write!(out, "its device reads Off, and is read once more"),
            Self::NotReadYet => write!(out, "its devices have not been read yet"),
            Self::SlowReading => {
                write!(out, "reading its Node and its devices takes over 5 s, which voids the reading")
            }
            Self::HoldingsUnread(cause) => write!(out, "what it holds cannot be read: {cause}"),
            Self::WouldLose { pod, loss } if loss.comes_with_eviction => write!(
                out,
                "{pod} would lose {}, so the release waits until Kubernetes evicts that Pod (onLoss: wait)",
                loss.what
            ),
            Self::WouldLose { pod, loss } => write!(
                out,
                "{pod} would lose {}, and Kubernetes would never move it, so the release waits for a person \
                 (onLoss: wait)",
                loss.what
            ),
            Self::ProgramRuns(lease) => {
                write!(out, "its device reads Off, but a program there renewed the lease {lease} just now")
            }
            Self::NotYet { .. } => write!(out, "its device reads On; if it stays silent, it is switched off"),
            Self::NothingToFree => {
                write!(out, "it holds nothing that waits for a release: Kubernetes moves its Pods itself")
            }
            Self::NothingWouldMove => write!(out, "a release would move none of its Pods to another node"),
            Self::LastCopy(volumes) => write!(
                out,
                "it has the last healthy copy of {}, so it is left on; a person must look at the machine",
                few(volumes)
            ),
            Self::ForcedWithinTheHour => write!(out, "it was told to switch off less than an hour ago"),
            Self::AnotherMachine(node) => {
                write!(out, "{node} is being switched, and only one machine is at a time")
            }
            Self::TooFewNodes => write!(out, "one of two nodes cannot tell which of them is cut off"),
            Self::NoMajority { heard, nodes } => {
                write!(
                    out,
                    "only {heard} of the {nodes} nodes are heard steadily besides, which is no majority"
                )
            }
            Self::MayBeBooting { .. } => {
                write!(
                    out,
                    "its device reads On, and it may still be booting; if it stays silent, it is switched off"
                )
            }
            Self::MayBeRestarting { lease, .. } => write!(
                out,
                "a program there still renews the lease {lease}, so its kubelet may only be restarting; if it stays \
                 silent, it is switched off"
            ),
            Self::ServerFellSilent { server, .. } => write!(
                out,
                "the server {server} fell silent, and kubelets need time to find another; if this node stays \
                 silent, it is switched off"
            ),
            Self::WouldEndPods { pods, .. } => write!(
                out,
                "a power cut would end {} for good; if the node stays silent, it is switched off",
                few(pods)
            ),
            Self::Cordoned => write!(out, "it is cordoned, as for a planned reboot"),
            Self::ShuttingDown => write!(out, "it said that it is shutting down"),
            Self::OwnNode => write!(out, "this replica of the fencer runs on it"),
            Self::NeededForQuorum => write!(out, "the control plane or etcd's quorum would go down with it"),
            Self::SwitchingOff => write!(out, "it was told to switch off, and does not read Off yet"),
            Self::AwaitingHeartbeats => write!(
                out,
                "it was switched off, and is released once the other nodes have shown that they still have power"
            ),
            Self::LeftOff => write!(
                out,
                "it is cordoned or was shut down, so the fencer leaves its power off; to start it, switch its \
                 plug on"
            ),
            Self::UnderTest => write!(out, "it is being tested"),
            Self::ReleasedByAnother => {
                write!(
                    out,
                    "someone else has released it, so the fencer leaves that taint for outlive release --undo"
                )
            }
            Self::Leftovers(leftovers) => write!(out, "it waits until these are gone: {}", few(leftovers)),
            Self::StillDown => {
                write!(
                    out,
                    "its taint goes once it is Ready in a new boot; if it does not start, check its plug and its power supply"
                )
            }
            Self::NeverOff => write!(
                out,
                "it is back in the boot in which it was released, so it was never off: check the data on its \
                 volumes, and reboot it"
            ),
            Self::CallFails(cause) => write!(out, "a call to the API server fails: {cause}"),
            Self::NoBootId => {
                write!(out, "it reports no boot ID, so no new boot can be seen; use outlive release --undo")
            }
            Self::Settling { .. } => write!(out, "it is Ready in a new boot; if it stays so, its taint goes"),
        }
    }
}

pub fn time(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}
