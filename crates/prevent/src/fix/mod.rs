//! Fixes manifests by editing their text. An edit is kept only if the result reads back exactly as intended.
//!
//! No crate does this job. Writing a parsed tree back loses comments and layout. A fix must also indent a whole
//! block with its comments, in YAML and in JSON, and must read the text as kubectl does.

mod apply;
mod document;
mod emit;
mod fixer;
mod nest;
mod plan;
mod reconcile;
mod splice;
mod summary;
mod taken;
#[cfg(test)]
mod tests;

pub use document::{edit_document, new_document};
pub use fixer::Fixer;
pub use summary::{FixDelivery, FixSummary};
