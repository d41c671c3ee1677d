//! Why a node's watchdog is not armed, or proves nothing, each reason with its code and its sentence.

use std::fmt;
use std::time::Duration;

use crate::watchdog::lease::{OPT_IN_LABEL, WatchdogFault, WatchdogFaultKind};

#[derive(Debug, Clone, PartialEq)]
pub enum WatchdogWaitReason {
    NotOptedIn { node: String },
    NoAgent { namespace: String },
    NotRenewed,
    Fault(WatchdogFault),
    Untested { node: String },
    Distrusted { node: String },
    Virtual,
    MaySuspend,
    NotAccepted,
    Rests,
    NotArmedYet,
    WasNotArmed,
    MayBeRestored,
    RunsOut { due: Duration },
    IsFed,
    Outlived,
}

impl WatchdogWaitReason {
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotOptedIn { .. } | Self::NoAgent { .. } => "watchdog-no-agent",
            Self::NotRenewed => "watchdog-not-renewed",
            Self::Fault(fault) => match fault.kind {
                WatchdogFaultKind::Missing => "watchdog-missing",
                WatchdogFaultKind::Busy => "watchdog-busy",
                WatchdogFaultKind::Software => "watchdog-software",
                WatchdogFaultKind::Timeout => "watchdog-timeout",
                WatchdogFaultKind::Unfit => "watchdog-unfit",
                WatchdogFaultKind::Account => "watchdog-account",
            },
            Self::Untested { .. } => "watchdog-untested",
            Self::Distrusted { .. } => "watchdog-distrusted",
            Self::Virtual => "watchdog-virtual",
            Self::MaySuspend => "watchdog-may-suspend",
            Self::NotAccepted => "watchdog-not-accepted",
            Self::Rests => "watchdog-rests",
            Self::NotArmedYet => "watchdog-not-armed-yet",
            Self::WasNotArmed => "watchdog-was-not-armed",
            Self::MayBeRestored => "watchdog-stale-promise",
            Self::RunsOut { .. } => "watchdog-runs-out",
            Self::IsFed => "watchdog-is-fed",
            Self::Outlived => "watchdog-outlived",
        }
    }
}

impl fmt::Display for WatchdogWaitReason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotOptedIn { node } => {
                write!(
                    out,
                    "no watchdog agent runs there until: kubectl label node {node} {OPT_IN_LABEL}=true"
                )
            }
            Self::NoAgent { namespace } => {
                write!(out, "its watchdog agent is not heard; see: kubectl get pods -o wide -n {namespace}")
            }
            Self::NotRenewed => {
                write!(out, "its agent was armed and is no longer heard, so the node is being reset")
            }
            Self::Fault(fault) => write!(out, "{}", fault.cause),
            Self::Untested { node } => {
                write!(out, "its watchdog is not tested; drain it, and run: outlive fence test {node}")
            }
            Self::Distrusted { node } => write!(
                out,
                "its watchdog once failed to reset it; mend that, drain it, and run: outlive fence test {node}"
            ),
            Self::Virtual => write!(
                out,
                "it is a virtual machine, whose watchdog stops while it is paused; if it never is, set neverPaused: true"
            ),
            Self::MaySuspend => write!(
                out,
                "it has a lid or a battery, and its watchdog stops while it is suspended; mask sleep.target, and set \
                 neverPaused: true"
            ),
            Self::NotAccepted => write!(
                out,
                "a long outage of the API server would reset it; to accept that, set acceptResetOnApiOutage: true"
            ),
            Self::Rests => {
                write!(
                    out,
                    "it went down while armed, and is not armed again until it has been up for an hour"
                )
            }
            Self::NotArmedYet => {
                write!(out, "its agent has not armed the watchdog yet, which takes up to 20 s")
            }
            Self::WasNotArmed => write!(out, "its watchdog was not armed, so nothing proves that it is down"),
            Self::MayBeRestored => write!(
                out,
                "its watchdog Lease has not been renewed since the API server or the fencer came back, so it may be \
                 an old one from a restore of etcd, and proves nothing"
            ),
            Self::RunsOut { .. } => write!(out, "once its watchdog has surely reset it, it is released"),
            Self::IsFed => {
                write!(
                    out,
                    "its watchdog agent still answers, so the machine runs, and only its kubelet is silent"
                )
            }
            Self::Outlived => {
                write!(
                    out,
                    "it was heard long after its watchdog agent, so it may run though the watchdog has run out"
                )
            }
        }
    }
}
