//! What commands print, for people and for tools, with a file per output format.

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

pub use findings::{Exempted, Report, Row, Untuned};
pub use format::Format;
pub use text::{Style, render_broken};
