//! What the commands print about the fencer.

#[cfg(test)]
mod codes_page;
mod json;
mod lines;
mod text;

pub use json::json;
pub use lines::{during_an_outage, in_a_forecast, in_brief};
use outlive_recover::fence::status::overview::FencerOverview;
pub use text::text;

const LIMITS: [&str; 3] = [
    "in a cluster of two nodes, a machine that reads On is switched off only if it draws no power",
    "nothing is released while the only server, or the majority of etcd, is dead",
    "a plug that lost mains power too proves nothing, so its node waits for its watchdog or a person",
];
const WITH_A_WATCHDOG: &str = "an outage of the API server of more than 30 s resets every armed node";

fn limits(overview: &FencerOverview) -> Vec<&'static str> {
    let has_watchdogs = overview.nodes().values().any(|node| node.watchdog.is_some());
    let mut limits = LIMITS.to_vec();
    if has_watchdogs {
        limits.insert(0, WITH_A_WATCHDOG);
    }
    limits
}
