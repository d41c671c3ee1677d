//! `outlive fence status` for a terminal.

use std::collections::BTreeMap;

use comfy_table::{Table, presets};
use outlive_model::text::{clip, few};
use outlive_recover::fence::config::FenceMode;
use outlive_recover::fence::decide::wait_reason::time;
use outlive_recover::fence::status::coverage::{Evidence, ExpectedRecovery, RELAY_STAYS_ON};
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{NodeReport, NodeState, PowerSummary, WatchdogReport};

use super::limits;
use super::lines::{headline, progress};
use crate::report::forecast::paragraph;

/// `entries` is how many entries of the history to show.
pub fn text(overview: &FencerOverview, entries: usize) -> String {
    let nodes = overview.nodes();
    let mut out = paragraph("", &headline(overview));
    out.extend(overview.problems.iter().map(|problem| paragraph("broken: ", problem)));
    out.extend(overview.warnings.iter().map(|warning| paragraph("warning: ", warning)));
    out.extend(
        nodes.iter().filter_map(|(name, node)| Some(paragraph("now: ", &progress(overview, name, node)?))),
    );
    if !nodes.is_empty() {
        out += &format!("\n{}\n", table(overview, &nodes));
    }
    for section in [reasons(&nodes), history(overview, entries)] {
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
    if has_watchdogs {
        header.push("WATCHDOG");
    }
    header.extend(["IF IT LOSES POWER", "IF IT HANGS"]);
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    for (name, node) in nodes {
        let late = node.delay.is_some();
        let (on_loss, on_hang) = match (node.phase, &node.no_release, node.after_power_loss) {
            (NodeState::Silent | NodeState::Released | NodeState::Missing, ..) => ("-".into(), "-".into()),
            (_, Some(reason), _) if reason.is_no_fault() => {
                ("needs no release".into(), "needs no release".into())
            }
            (_, _, None) => ("not fenced".into(), "not fenced".into()),
            (_, _, Some(expected)) => (
                format!("{verb} {}", release(expected, late)),
                node.after_hang
                    .map_or("is left on".into(), |each| format!("{verb} {}", end_of_a_hang(each, late))),
            ),
        };
        let unread = if has_only_a_watchdog(node) { "-" } else { "?" };
        let name = clip(name, 36);
        let mut row = vec![name.as_str(), node.phase.name(), node.power.map_or(unread, PowerSummary::name)];
        if has_watchdogs {
            row.push(match &node.watchdog {
                Some(watchdog) if watchdog.may_reset() => "armed",
                Some(_) => "not armed",
                None => "-",
            });
        }
        table.add_row(row.into_iter().chain([on_loss.as_str(), &on_hang]));
    }
    table.trim_fmt()
}

fn has_only_a_watchdog(node: &NodeReport) -> bool {
    node.watchdog.as_ref().is_some_and(|watchdog| watchdog.is_the_only_device)
}

fn release(expected: ExpectedRecovery, is_late: bool) -> String {
    if is_late { "released late".into() } else { format!("released at {} s", expected.seconds) }
}

fn end_of_a_hang(expected: ExpectedRecovery, is_late: bool) -> String {
    let first = if expected.by == Evidence::Watchdog { "reset" } else { "switched off" };
    format!("{first}, {}", release(expected, is_late))
}

/// The lines below the table. Nodes that have the same reason share a line.
fn reasons(nodes: &BTreeMap<&str, NodeReport>) -> String {
    let mut lines: Vec<(ReasonLine, Vec<&str>)> = Vec::new();
    for (name, node) in nodes {
        for reason in reasons_of(node) {
            match lines.iter_mut().find(|(each, _)| *each == reason) {
                Some((_, names)) => names.push(name),
                None => lines.push((reason, vec![name])),
            }
        }
    }
    lines
        .iter()
        .map(|(line, names)| paragraph(line.label, &format!("{}: {}", few(names), line.text)))
        .collect()
}

#[derive(PartialEq)]
struct ReasonLine {
    label: &'static str,
    text: String,
}

fn reasons_of(node: &NodeReport) -> Vec<ReasonLine> {
    let mut lines = Vec::new();
    let mut add = |label, text: &str| lines.push(ReasonLine { label, text: text.into() });
    let not_armed = node.watchdog.as_ref().and_then(|watchdog| watchdog.not_armed.as_ref());
    if let Some(reason) = &node.no_release
        && Some(reason) != not_armed
    {
        add("not fenced: ", &reason.text);
    }
    // The other lines say what would happen in an outage, so they are only for a node that is not in one.
    if node.phase != NodeState::Heard {
        return lines;
    }
    if let Some(reason) = not_armed {
        let is_armed = node.watchdog.as_ref().is_some_and(WatchdogReport::may_reset);
        add(if is_armed { "armed, but: " } else { "not armed: " }, &reason.text);
    }
    if node.after_power_loss.is_some_and(|release| release.by == Evidence::SwitchOff) {
        add("slow: ", &format!("{RELAY_STAYS_ON}, and it is switched off first, after forceAfter"));
    }
    if let Some(reason) = &node.delay {
        add("late: ", &reason.text);
    }
    if node.no_release.is_none()
        && node.after_hang.is_none()
        && let Some(reason) = &node.no_power_off
    {
        add("left on: ", &reason.text);
    }
    lines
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
