//! This crate reads Kubernetes' objects, and knows what Kubernetes does with them when a node dies.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

pub mod api_path;
pub mod cluster;
pub mod drill;
pub mod duration;
pub mod facts;
pub mod failover;
mod kind;
pub mod object;
pub mod on_node_loss;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod text;
pub mod vendors;
pub mod versioned;
pub mod workload;
pub mod yaml;

// The macro `fields!` names this crate, also where this crate uses it.
extern crate self as outlive_model;

pub use kind::ObjectKind;
