//! What the fencer reports of itself and of each node, for the commands and the metrics.

pub mod coverage;
pub mod overview;
pub mod report;
