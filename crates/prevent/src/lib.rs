//! Keeps fragile workloads out of a cluster, and shortens the wait on a dead node. This crate has the rules and the
//! policies, and the decisions of the webhook, `check`, `fix` and `status`.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

pub mod admission;
pub mod capacity;
pub mod engine;
pub mod finding;
pub mod fix;
pub mod health;
pub mod manifest;
pub mod policy;
pub mod resolver;
pub mod rewrite;
pub mod rules;
pub mod running;
pub mod spreading;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod tuning;
