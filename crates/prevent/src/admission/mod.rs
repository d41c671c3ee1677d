//! Decides how the webhook answers an admission request. This module knows nothing of HTTP.
//!
//! [`RequestTarget`] says what a request is about. For an object in a namespace that has opted in,
//! [`AdmissionCase::plan`] names the lookups that the request needs, and the server makes them. Then
//! [`AdmissionCase::answer`] gives the reply and what to record. The namespace's mode is applied last.

mod answer;
mod cached;
mod case;
mod choice;
pub mod decide;
mod growth;
mod mode;
mod parse;
pub mod policy_guard;
pub mod preview;
pub mod probe;
mod reply;
mod review;
pub mod rewriting;
pub mod rollout;
mod target;
#[cfg(test)]
mod tests;
mod verdict;

pub use answer::{AdmissionAnswer, ReviewOutcome};
pub use cached::{CachedCluster, CachedNamespace, CachedNode};
pub use case::{AdmissionCase, LookupResults, NeededLookups};
pub use choice::LookedUpWorkload;
pub use growth::ScaleUp;
pub use mode::{NamespaceMode, OptIn};
pub use parse::MalformedReview;
pub use review::{AdmissionRequest, ConfigMap, WebhookKind};
pub use target::{RequestTarget, WebhookSettings};
pub use verdict::{Action, InvolvedObject, RuleAction};
#[cfg(any(test, feature = "testing"))]
pub use {reply::Reply, review::ReviewedObject};
