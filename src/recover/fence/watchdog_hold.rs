//! Why a node's watchdog is not armed, or proves nothing, each reason with its code and its sentence.

use std::fmt;
use std::time::Duration;

use crate::recover::watchdog::lease::{Fault, FaultKind};

#[derive(Debug, Clone, PartialEq)]
pub enum WatchdogHold {
    NoAgent { node: String },
    Fault(Fault),
    Untested { node: String },
    Distrusted { node: String },
    Virtual,
    NotAccepted,
    Rests,
    NotArmedYet,
    WasNotArmed,
    RunsOut { due: Duration },
    IsFed,
    Outlived,
}

impl WatchdogHold {
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoAgent { .. } => "watchdog-no-agent",
            Self::Fault(fault) => match fault.kind {
                FaultKind::Missing => "watchdog-missing",
                FaultKind::Busy => "watchdog-busy",
                FaultKind::Software => "watchdog-software",
                FaultKind::Timeout => "watchdog-timeout",
                FaultKind::Unfit => "watchdog-unfit",
                FaultKind::Account => "watchdog-account",
            },
            Self::Untested { .. } => "watchdog-untested",
            Self::Distrusted { .. } => "watchdog-distrusted",
            Self::Virtual => "watchdog-virtual",
            Self::NotAccepted => "watchdog-not-accepted",
            Self::Rests => "watchdog-rests",
            Self::NotArmedYet => "watchdog-not-armed-yet",
            Self::WasNotArmed => "watchdog-was-not-armed",
            Self::RunsOut { .. } => "watchdog-runs-out",
            Self::IsFed => "watchdog-is-fed",
            Self::Outlived => "watchdog-outlived",
        }
    }
}

impl fmt::Display for WatchdogHold {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoAgent { node } => write!(
                out,
                "no watchdog agent is heard from it; one runs after: kubectl label node {node} outlive.dev/watchdog=true"
            ),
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
            Self::RunsOut { .. } => write!(out, "its watchdog resets it; if it stays silent, it is released"),
            Self::IsFed => {
                write!(
                    out,
                    "its watchdog agent still answers, so the machine runs, and only its kubelet is silent"
                )
            }
            Self::Outlived => {
                write!(out, "it was heard after its watchdog should have reset it, so that proves nothing")
            }
        }
    }
}
