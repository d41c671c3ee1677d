//! Writes the verdict of `outlive doctor` as text, and words what it found of the webhook.

use anyhow::Result;
use jiff::Timestamp;
use outlive_model::drill::DrillResult;
use outlive_model::text::{few, printable};
use outlive_prevent::health::{HealthNotice, ObservedInstallation, WebhookHealth};

use super::forecast::paragraph;
use super::status::webhook_problems;
use crate::doctor::{Verdict, WebhookCheck};

/// The text shows this many fixes and nodes, and the JSON has all of them.
const MOST_FIXES: usize = 20;
const MOST_NODES: usize = 10;
pub const NEXT_DRILL: &str =
    "Next, prove it. A drill cuts the power of one node, and measures what comes back:";

pub fn text(verdict: &Verdict) -> String {
    let mut blocks = vec![paragraph("", &verdict.headline()) + &slow_nodes(verdict)];
    let mut fixes = String::new();
    for (position, fix) in verdict.fixes.iter().take(MOST_FIXES).enumerate() {
        let number = format!("{}. ", position + 1);
        fixes += &paragraph(&number, &fix.text);
        // A command stays on one line, so that it can be copied.
        if let Some(command) = &fix.command {
            fixes += &format!("{}  {}\n", " ".repeat(number.len()), printable(command));
        }
    }
    if verdict.fixes.len() > MOST_FIXES {
        fixes += &format!("-o json lists all {} fixes.\n", verdict.fixes.len());
    }
    blocks.push(fixes);
    blocks.extend(verdict.room_text().map(|room| paragraph("", &room)));
    if !verdict.accepted.is_empty() {
        blocks.push(paragraph("Accepted: ", &verdict.accepted.join(", ")));
    }
    blocks.push(verdict.notes.iter().map(|note| paragraph("note: ", note)).collect());
    blocks.push(drills(verdict).iter().map(|sentence| paragraph("", sentence)).collect());
    if let Some(command) = &verdict.next_drill {
        blocks.push(format!("{NEXT_DRILL}\n  {}\n", printable(command)));
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

/// Says when each node was last proven. Failed drills come first, and then the oldest.
pub fn drills(verdict: &Verdict) -> Vec<String> {
    let mut results: Vec<_> =
        verdict.nodes.iter().filter_map(|node| Some((&node.name, node.last_drill.as_ref()?))).collect();
    results.sort_by_key(|(_, result)| (result.passed, result.at));
    let mut sentences = Vec::new();
    for (name, result) in results.iter().take(MOST_NODES) {
        sentences.push(format!("{name} {}.", last_drill(result)));
    }
    if results.len() > MOST_NODES {
        sentences.push(format!("outlive doctor -o json has the drills of all {} nodes.", results.len()));
    }
    let never = verdict.nodes.iter().filter(|node| node.last_drill.is_none());
    let never: Vec<_> = never.map(|node| &node.name).collect();
    if !never.is_empty() {
        sentences.push(format!("Never proven by a drill: {}.", few(&never)));
    }
    sentences
}

/// The words follow the name of a node.
pub fn last_drill(result: &DrillResult) -> String {
    let day = result.at.strftime("%Y-%m-%d");
    match (result.passed, result.seconds) {
        (true, Some(seconds)) => format!("was last proven on {day}, with everything back after {seconds} s"),
        (true, None) => format!("was last proven on {day}"),
        (false, _) => format!("failed its last drill on {day}"),
    }
}

/// A fault or an unknown fact makes the nodes' times doubtful, so they are not shown then.
fn slow_nodes(verdict: &Verdict) -> String {
    let slow: Vec<_> = verdict.nodes.iter().filter(|node| !node.ready).collect();
    if slow.is_empty() || !verdict.faults.is_empty() || !verdict.unknown.is_empty() {
        return String::new();
    }
    let mut times = Vec::new();
    for node in slow.iter().take(MOST_NODES) {
        times.push(match node.seconds {
            Some(seconds) => format!("{} takes {seconds} s", node.name),
            None => format!("{} needs a person", node.name),
        });
    }
    if slow.len() > MOST_NODES {
        times.push(format!("and {} more are too slow", slow.len() - MOST_NODES));
    }
    paragraph("", &format!("{}.", times.join(", ")))
}

/// Words the webhook's health as `outlive status` does.
pub fn webhook_check(observed: Result<ObservedInstallation>, now: Timestamp) -> WebhookCheck {
    let probed = observed.and_then(|observed| {
        let health = WebhookHealth::of(&observed, now)?;
        Ok(WebhookCheck::Probed {
            problems: webhook_problems(&health, &observed.home),
            skipped_mutation: health
                .notices
                .iter()
                .any(|each| matches!(each, HealthNotice::MayNotCreatePods)),
        })
    });
    probed.unwrap_or_else(|error| WebhookCheck::Inconclusive(format!("{error:#}")))
}
