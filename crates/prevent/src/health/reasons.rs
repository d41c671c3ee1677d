//! All that can be said of an installation's health.

use jiff::Timestamp;

use super::observed::{Phase, Probe, Waiting};

/// Something is broken.
#[derive(Debug, PartialEq)]
pub enum Problem {
    NoRegistration(Phase),
    BadCaBundle { phase: Phase, webhook: String },
    InvalidPolicy { name: String, cause: String },
    BadLabel { namespace: String, complaint: String },
    NoRewriter { namespace: String },
    PodsOverdue(Waiting),
    ValidatingNotReached,
    MutatingNotReached,
    CallFailed(String),
    CertificateExpires(Timestamp),
    StaleCache { seconds: u64 },
    NoDeployment,
    NoReadyReplica,
}

/// It works now, but would not through a node's loss.
#[derive(Debug, PartialEq)]
pub enum Warning {
    ReplicasShareANode { node: String },
}

/// Worth knowing, though nothing is broken.
#[derive(Debug, PartialEq)]
pub enum Notice {
    RegistrationUnread { phase: Phase, cause: String },
    PoliciesUnread(String),
    PodsWaiting(Waiting),
    ReplicasUnread(String),
    NoNamespaceOptedIn,
    MayNotCreatePods,
    ProbeBlocked(String),
    PodsUnread(String),
}

/// Nothing was seen to be broken, and yet it was not seen to work.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Doubt {
    #[error("cannot tell: no dry run was sent")]
    NoProbe,
    #[error("cannot tell: the dry run of {probe} was refused before it came to outlive: {cause}")]
    ProbeBlocked { probe: Probe, cause: String },
    #[error("cannot tell whether Pods wait for the rewriter; try -n: {0}")]
    PodsUnread(String),
}
