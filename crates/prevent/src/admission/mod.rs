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

pub use answer::{Answer, Outcome};
pub use cached::{Cached, NodeState};
pub use case::{Case, Found, Needs};
pub use mode::{Mode, OptIn};
pub use parse::Malformed;
pub use review::{ConfigMap, Hook, Request};
pub use route::{Route, Settings};
pub use verdict::{Act, Action, Reference};
#[cfg(any(test, feature = "testing"))]
pub use {reply::Reply, review::Item};
