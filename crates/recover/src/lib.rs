//! Decides how to free what waits on a dead node: by hand, by the fencer, or by a watchdog.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

pub mod effects;
pub mod evictions;
pub mod fence;
pub mod heartbeat;
pub mod keep;
pub mod manual;
pub mod taint;
pub mod watchdog;
