//! Decides for the watchdog protocol, in which a node promises to be reset by a known time unless it renews a Lease.
//!
//! [`agent`] decides on the node, and [`observed_lease`] decides in the fencer. They share only the [`lease`].
//! `docs/watchdog-protocol.md` explains why the protocol is safe.

pub mod agent;
pub mod fitness;
pub mod lease;
pub mod observed_lease;
#[cfg(test)]
mod tests;
pub mod timing;
