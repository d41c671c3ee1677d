//! What takes both the rules and the forecast: tuning running Pods, and watching a whole site.

mod assessment;
pub mod history;
mod judge;
#[cfg(test)]
mod tests;
pub mod tune;

pub use assessment::{Assessment, Setting};
pub use judge::Judge;
