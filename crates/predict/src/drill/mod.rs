//! Decides whether a node may be drilled, and holds what then happens against the forecast.
//!
//! `refusal` comes first. `plan` lists what to measure, `node` follows the node, and `measure` follows each host and
//! workload until the drill is over.

mod condition;
mod margin;
mod measure;
mod node;
mod others;
mod plan;
mod refusal;
#[cfg(test)]
mod tests;

pub use condition::SCALED_KINDS;
pub use measure::{Drill, DrillEnd, DrillEvent, Measurement, TargetResult};
pub use node::DrilledNode;
pub use plan::{Expectation, Subject, Target, plan};
pub use refusal::{DrillRefusal, refusals};
