//! Fixes manifests in their text. An edit counts only if the result reads back as exactly what was intended.
//!
//! No crate does this job. Writing a tree back loses comments and layout, and a fix has to move a whole block
//! deeper with its comments, in YAML and in JSON, while it reads the text as kubectl does.

mod apply;
mod emit;
mod fixer;
mod nest;
mod outcome;
mod plan;
mod reconcile;
mod splice;
mod taken;
#[cfg(test)]
mod tests;

pub use fixer::Fixer;
pub use outcome::{FixDelivery, FixSummary};
