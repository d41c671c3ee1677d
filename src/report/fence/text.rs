//! `outlive fence status` for a terminal.

use std::collections::{BTreeMap, BTreeSet};

use comfy_table::{Table, presets};
use outlive_model::text::{clip, few};
use outlive_recover::fence::config::FenceMode;
use outlive_recover::fence::decide::wait_reason::time;
use outlive_recover::fence::status::coverage::{Evidence, ExpectedRecovery};
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{
    NodeReport, NodeState, RELAY_STAYS_ON, ReportedReason, WatchdogReport,
};

use super::limits;
use super::lines::{headline, progress};
use crate::report::forecast::paragraph;

/// `entries` is how many of the history to show.
pub fn text(overview: &FencerOverview, entries: usize) -> String {
    let nodes = overview.nodes();
    let mut out = paragraph("", &headline(overview));
    out.extend(overview.problems.iter().map(|problem| paragraph("broken: ", problem)));
    let warnings: BTreeSet<_> = overview.replicas.iter().flat_map(|replica| &replica.warnings).collect();
    out.extend(warnings.into_iter().map(|warning| paragraph("warning: ", warning)));
    out.extend(
        nodes.iter().filter_map(|(name, node)| Some(paragraph("now: ", &progress(overview, name, node)?))),
    );
    if !nodes.is_empty() {
        out += &format!("\n{}\n", table(overview, &nodes));
    }
    for section in [hindrances(&nodes), history(overview, entries)] {
        if !section.is_empty() {
            out += &format!("\n{section}");
        }
    }
    out += "\nLimits:\n";
    out.extend(limits(overview).iter().map(|limit| paragraph("  - ", limit)));
    out
}

fn table(overview: &FencerOverview, nodes: &BTreeMap<&str, NodeReport>) -> String {
    let acts = overview.mode() == Some(FenceMode::Enforce) && overview.pause().is_none();
    let verb = if acts { "is" } else { "would be" };
    let has_watchdogs = nodes.values().any(|node| node.watchdog.is_some());
    let mut header = vec!["NODE", "STATE", "POWER"];
    header.extend(has_watchdogs.then_some("WATCHDOG"));
    header.extend(["IF IT LOSES POWER", "IF IT HANGS"]);
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    for (name, node) in nodes {
        let late = node.delay.is_some();
        let (on_loss, on_hang) = match (node.phase, &node.no_release, node.after_power_loss) {
            (NodeState::Silent | NodeState::Released | NodeState::Missing, ..) => ("-".into(), "-".into()),
            (_, Some(why), _) if why.is_no_fault() => ("needs no release".into(), "needs no release".into()),
            (_, _, None) => ("not fenced".into(), "not fenced".into()),
            (_, _, Some(recovery)) => (
                format!("{verb} {}", release(recovery, late)),
                node.after_hang
                    .map_or("is left on".into(), |each| format!("{verb} {}", end_of_a_hang(each, late))),
            ),
        };
        let unread = if has_only_a_watchdog(node) { "-" } else { "?" };
        let name = clip(name, 36);
        let mut row = vec![&name, node.phase.name(), node.power.as_deref().unwrap_or(unread)];
        row.extend(has_watchdogs.then_some(match &node.watchdog {
            Some(watchdog) if watchdog.may_reset() => "armed",
            Some(_) => "not armed",
            None => "-",
        }));
        table.add_row(row.into_iter().chain([on_loss.as_str(), &on_hang]));
    }
    table.trim_fmt()
}

fn has_only_a_watchdog(node: &NodeReport) -> bool {
    node.watchdog.as_ref().is_some_and(|watchdog| watchdog.is_the_only_device)
}

fn release(recovery: ExpectedRecovery, is_late: bool) -> String {
    if is_late { "released late".into() } else { format!("released at {} s", recovery.seconds) }
}

fn end_of_a_hang(recovery: ExpectedRecovery, is_late: bool) -> String {
    let first = if recovery.by == Evidence::Watchdog { "reset" } else { "switched off" };
    format!("{first}, {}", release(recovery, is_late))
}

/// Nodes with the same hindrance share a line.
fn hindrances(nodes: &BTreeMap<&str, NodeReport>) -> String {
    let slow =
        ReportedReason::new("", &format!("{RELAY_STAYS_ON}, and it is switched off first, after forceAfter"));
    let mut lines: Vec<(&str, &str, Vec<&str>)> = Vec::new();
    for (name, node) in nodes {
        let is_heard = node.phase == NodeState::Heard;
        let not_armed = node.watchdog.as_ref().and_then(|watchdog| watchdog.not_armed.as_ref());
        let is_armed = node.watchdog.as_ref().is_some_and(WatchdogReport::may_reset);
        let is_left_on = is_heard && node.no_release.is_none() && node.after_hang.is_none();
        let is_slow = is_heard && node.after_power_loss.is_some_and(|each| each.by == Evidence::SwitchOff);
        for (effect, why) in [
            ("not fenced: ", node.no_release.as_ref().filter(|why| Some(*why) != not_armed)),
            (if is_armed { "armed, but: " } else { "not armed: " }, not_armed.filter(|_| is_heard)),
            ("slow: ", is_slow.then_some(&slow)),
            ("late: ", node.delay.as_ref().filter(|_| is_heard)),
            ("left on: ", node.no_force.as_ref().filter(|_| is_left_on)),
        ] {
            let Some(why) = why else { continue };
            match lines.iter_mut().find(|(each, text, _)| *each == effect && *text == why.text) {
                Some((.., names)) => names.push(name),
                None => lines.push((effect, &why.text, vec![name])),
            }
        }
    }
    lines.iter().map(|(effect, text, names)| paragraph(effect, &format!("{}: {text}", few(names)))).collect()
}

fn history(overview: &FencerOverview, entries: usize) -> String {
    let all = &overview.state.history;
    let shown = &all[all.len().saturating_sub(entries)..];
    let mut out = String::new();
    if shown.len() < all.len() {
        out += &format!("The last {} of {} entries; --history shows all:\n", shown.len(), all.len());
    }
    for entry in shown {
        out += &paragraph("", &format!("{}  {}  {}", time(entry.at), entry.node, entry.reason));
        out += &paragraph("    ", &entry.message);
    }
    out
}
