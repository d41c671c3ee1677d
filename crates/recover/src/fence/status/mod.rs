//! What the fencer reports about itself and about each node, for the commands and the metrics.

pub mod coverage;
pub mod home_assistant;
mod make_report;
pub mod overview;
pub mod report;
