//! Reads which nodes a drill has proven, and picks the node to drill next.

use std::cmp::Reverse;

use outlive_model::cluster::Cluster;
use outlive_model::drill::LAST_DRILL;
use outlive_recover::fence::status::overview::FencerOverview;

use super::NodeVerdict;
use super::fix::{Fix, FixKind, command};

/// A drill that failed, or that passed but took longer than `within_seconds`, outweighs the forecast. So each gives a
/// fault and its fix.
pub fn failures(cluster: &Cluster, within_seconds: i64) -> Vec<(String, Fix)> {
    let mut failures = Vec::new();
    for node in &cluster.nodes {
        let Some(Ok(result)) = node.last_drill() else { continue };
        let name = node.name();
        let failed = || format!("{name} has failed its last drill");
        let (fault, cause) = match (result.passed, result.seconds) {
            (false, Some(_)) => (failed(), "something was back later than forecast"),
            (false, None) => (failed(), "something did not come back"),
            (true, Some(seconds)) if seconds > within_seconds => {
                (format!("{name} took {seconds} s in its last drill"), "something was slow to start")
            }
            (true, _) => continue,
        };
        let text = format!("Find out why {cause} in the last drill of {name}. Then repeat the drill.");
        let pattern = if result.by_hand { "outlive drill {} --by-hand" } else { "outlive drill {}" };
        let fix = Fix::new(FixKind::RepeatDrill, text, command(pattern, &[name]));
        failures.push((fault, fix));
    }
    failures
}

pub fn unreadable_results(cluster: &Cluster) -> impl Iterator<Item = String> {
    cluster.nodes.iter().filter_map(|node| {
        let error = node.last_drill()?.err()?;
        Some(format!(
            "{} counts as never proven. Its annotation {LAST_DRILL} cannot be read: {error}",
            node.name()
        ))
    })
}

pub fn cordon_note(cluster: &Cluster) -> Option<String> {
    let name = cluster.nodes.iter().find(|node| node.spec.unschedulable)?.name();
    Some(format!("{name} is cordoned, so drills and other nodes' reboots must wait until you uncordon it"))
}

/// Returns the command for the node whose proof is oldest. Among nodes without any, the slowest tests the most.
pub fn next_drill(nodes: &[NodeVerdict], fencer: Option<&FencerOverview>) -> Option<String> {
    let node = nodes
        .iter()
        .min_by_key(|node| (node.last_drill.as_ref().map(|last| last.at), Reverse(node.seconds)))?;
    let report = fencer.and_then(|fencer| fencer.nodes().remove(node.name.as_str()));
    let has_a_power_device = report.is_some_and(|report| report.power.is_some());
    let pattern = if has_a_power_device { "outlive drill {}" } else { "outlive drill {} --by-hand" };
    command(pattern, &[&node.name])
}
