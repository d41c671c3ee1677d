//! From an admission request to its answer, with no knowledge of HTTP. The mode is applied last.
//!
//! [`Route`] says what a request is about. For an object in a namespace that opted in, [`Case::plan`] names
//! the look-ups that it needs, the server makes them, and [`Case::answer`] gives the reply and what to record.

mod answer;
mod cached;
mod case;
pub mod judge;
mod mode;
mod parse;
pub mod policy_guard;
pub mod preview;
pub mod probe;
mod reply;
mod review;
pub mod rewriting;
pub mod rollout;
mod route;
#[cfg(test)]
mod tests;
mod verdict;

pub use answer::{AdmissionAnswer, ReviewOutcome};
pub use cached::{CachedCluster, CachedNode};
pub use case::{AdmissionCase, LookupResults, NeededLookups};
pub use mode::{NamespaceMode, OptIn};
pub use parse::MalformedReview;
pub use review::{AdmissionRequest, ConfigMap, WebhookKind};
pub use route::{RequestTarget, WebhookSettings};
pub use verdict::{Action, InvolvedObject, RuleAction};
#[cfg(any(test, feature = "testing"))]
pub use {reply::Reply, review::ReviewedObject};
