//! The watchdog lease: a node promises to be dead by a known time unless it can renew a Lease.
//!
//! `agent` decides on the node, and `sighting` in the fencer. They share nothing but the `lease`.
//! `docs/watchdog-protocol.md` has the argument.

pub mod agent;
pub mod fitness;
pub mod lease;
pub mod observed_lease;
#[cfg(test)]
mod tests;
pub mod timing;
