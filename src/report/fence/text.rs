//! `outlive fence status` for a terminal.

use std::collections::{BTreeMap, BTreeSet};

use comfy_table::{Table, presets};

use super::LIMITS;
use super::lines::{headline, progress};
use crate::recover::fence::config::Mode;
use crate::recover::fence::hold::time;
use crate::recover::fence::overview::Overview;
use crate::recover::fence::standing::{Phase, Standing};
use crate::report::forecast::paragraph;
use crate::text::{clip, few};

/// `entries` is how many of the history to show.
pub fn text(overview: &Overview, entries: usize) -> String {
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
    out + "\nLimits:\n" + &LIMITS.map(|limit| paragraph("  - ", limit)).concat()
}

fn table(overview: &Overview, nodes: &BTreeMap<&str, Standing>) -> String {
    let acts = overview.mode() == Some(Mode::Enforce) && overview.pause().is_none();
    let verb = if acts { "is" } else { "would be" };
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header([
        "NODE",
        "STATE",
        "POWER",
        "IF IT LOSES POWER",
        "IF IT HANGS",
    ]);
    for (name, node) in nodes {
        let late = if node.delay.is_some() { " late" } else { "" };
        let (on_loss, on_hang) = match (node.phase, &node.no_release, &node.no_force) {
            (Phase::Silent | Phase::Released | Phase::Missing, ..) => ("-".into(), "-".into()),
            (_, Some(_), _) => ("not fenced".into(), "not fenced".into()),
            (_, None, Some(_)) => (format!("{verb} released{late}"), "is left on".into()),
            (_, None, None) => (format!("{verb} released{late}"), format!("{verb} switched off{late}")),
        };
        table.add_row([
            &clip(name, 36),
            node.phase.name(),
            node.power.as_deref().unwrap_or("?"),
            &on_loss,
            &on_hang,
        ]);
    }
    table.trim_fmt()
}

/// Nodes with the same hindrance share a line.
fn hindrances(nodes: &BTreeMap<&str, Standing>) -> String {
    let mut lines: Vec<(&str, &str, Vec<&str>)> = Vec::new();
    for (name, node) in nodes {
        let is_heard = node.phase == Phase::Heard;
        for (effect, why) in [
            ("not fenced: ", node.no_release.as_ref()),
            ("late: ", node.delay.as_ref().filter(|_| is_heard)),
            ("left on: ", node.no_force.as_ref().filter(|_| is_heard && node.no_release.is_none())),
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

fn history(overview: &Overview, entries: usize) -> String {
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
