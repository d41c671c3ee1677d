//! Writes what the commands print, for people and for tools. Each output format has its own file.

// `clippy.toml` lists the calls that reach a file, a clock or the environment.
#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::disallowed_macros))]

pub mod doctor;
pub mod drill;
pub mod fence;
mod files;
mod findings;
pub mod forecast;
mod format;
mod github;
mod json;
pub mod notice;
pub mod page;
pub mod pages;
pub mod release;
mod sarif;
pub mod status;
mod summary;
mod text;
pub mod tune;

pub use findings::{ExemptedFinding, FindingRow, FindingsReport, UntunedWorkload};
pub use format::ReportFormat;
pub use text::{TextStyle, render_file_error};
