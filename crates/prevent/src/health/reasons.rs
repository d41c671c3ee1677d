//! Lists everything that `outlive status` can say about an installation's health.

use jiff::Timestamp;

use super::observed::{DryRunProbe, PodsAwaitingRewrite, RegistrationKind};

/// Something is broken.
#[derive(Debug, PartialEq)]
pub enum HealthProblem {
    NoRegistration(RegistrationKind),
    BadCaBundle {
        kind: RegistrationKind,
        webhook: String,
    },
    InvalidPolicy {
        name: String,
        cause: String,
    },
    BadLabel {
        namespace: String,
        complaint: String,
    },
    NoRewriter {
        namespace: String,
    },
    PodsOverdue(PodsAwaitingRewrite),
    ValidatingNotReached,
    MutatingNotReached,
    CallFailed(String),
    CertificateExpires(Timestamp),
    StaleCache {
        seconds: u64,
    },
    /// The webhook runs with another default mode than the registration gives to the other programs.
    DefaultModeDiffers {
        webhook: Option<String>,
        installation: Option<&'static str>,
    },
    NoDeployment,
    NoReadyReplica,
}

/// The webhook works now, but would stop working if a node died.
#[derive(Debug, PartialEq)]
pub enum HealthWarning {
    ReplicasShareANode { node: String },
}

/// The user should know this, although nothing is broken.
#[derive(Debug, PartialEq)]
pub enum HealthNotice {
    RegistrationUnread { kind: RegistrationKind, cause: String },
    PoliciesUnread(String),
    PodsWaiting(PodsAwaitingRewrite),
    ReplicasUnread(String),
    NoNamespaceOptedIn,
    MayNotCreatePods,
    ProbeBlocked(String),
    PodsUnread(String),
}

/// The checks found nothing broken, but they did not see the webhook work either.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum HealthUnknown {
    #[error("cannot tell: no dry run was sent")]
    NoProbe,
    #[error("cannot tell: the dry run of {probe} was refused before it came to outlive: {cause}")]
    ProbeBlocked { probe: DryRunProbe, cause: String },
    #[error("cannot tell whether Pods wait for the rewriter; try -n: {0}")]
    PodsUnread(String),
}
