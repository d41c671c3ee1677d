//! Prints a forecast as text for people, or as JSON for tools.

pub mod account;
mod addresses;
mod brief;
#[cfg(test)]
mod codes_page;
mod drain;
mod full;
mod json;
mod ranking;
mod regressions;
pub(super) mod summary;
#[cfg(test)]
mod tests;
mod text;

pub use brief::in_brief;
pub use drain::drain;
pub use full::in_full;
pub use json::json;
pub use ranking::ranking;
pub use regressions::regressions;
pub use text::{paragraph, warnings_and_notes};
