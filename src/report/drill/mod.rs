//! Words what `outlive drill` says before, during and after a drill.

mod json;
mod progress;
mod text;

pub use json::json;
pub use progress::{another_drill, event, out_of_reach, question, server_note};
pub use text::text;
