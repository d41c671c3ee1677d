//! From an admission request to its reply, with no knowledge of HTTP. The mode is applied last.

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
#[cfg(test)]
mod tests;
mod verdict;

pub use mode::{Mode, OptIn};
pub use parse::Malformed;
pub use reply::Reply;
pub use review::{ConfigMap, Item, Operation, Request};
pub use verdict::{Act, Action, Reference, Verdict};
