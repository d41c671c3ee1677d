//! A forecast for a terminal, within 100 columns.

use annotate_snippets::renderer::{AnsiColor, Style};
use comfy_table::{Table, presets};

use super::text::wrap;
use crate::predict::{Fate, Forecast, Outcome, Row};
use crate::text::{clip, count, printable};

const WIDTH: usize = 100;

/// A paragraph whose later lines hang under the first.
pub fn paragraph(lead: &str, text: &str) -> String {
    let hang = lead.chars().count();
    format!(
        "{lead}{}\n",
        wrap(&printable(text), WIDTH - hang).replace('\n', &format!("\n{}", " ".repeat(hang)))
    )
}

pub fn story(forecast: &Forecast, heading: &str, colour: bool) -> String {
    let tally = |outcome: Outcome| {
        let rows = forecast.workloads.iter().filter(|row| row.fate.outcome == outcome).count();
        (rows > 0).then(|| format!("{rows} {}", outcome.name()))
    };
    let tallies: Vec<_> = Outcome::ALL.into_iter().filter_map(tally).collect();
    let tallies = if tallies.is_empty() { "no workload is affected".into() } else { tallies.join(", ") };
    let mut out = paragraph("", &format!("{heading}: {tallies}."));
    out.extend(forecast.warnings.iter().map(|warning| paragraph("warning: ", warning)));
    out.extend(forecast.workloads.iter().map(|each| format!("\n{}", row(each, colour))));
    out + &assumptions(forecast)
}

pub fn row(row: &Row, colour: bool) -> String {
    let fate = &row.fate;
    let style = match fate.outcome {
        _ if !colour => Style::new(),
        Outcome::Lost | Outcome::Stranded => AnsiColor::Red.on_default().bold(),
        Outcome::Stuck | Outcome::Unknown => AnsiColor::Yellow.on_default().bold(),
        Outcome::Recovers => AnsiColor::Green.on_default().bold(),
        Outcome::PerNode => Style::new().dimmed(),
    };
    let meanwhile = match (fate.outcome, fate.seconds, row.serving) {
        (Outcome::PerNode, ..) | (Outcome::Recovers, None, _) => "",
        (.., true) => "; other replicas serve",
        (.., false) => "; nothing serves meanwhile",
    };
    let title = format!(
        "{} {}/{} on {}{meanwhile}",
        clip(&row.kind, 40),
        clip(&row.namespace, 40),
        clip(&row.name, 48),
        clip(&row.node, 63)
    );
    let name = format!("{:<10}", fate.outcome.name());
    let mut out = format!("{style}{name}{style:#}{}", &paragraph(&name, &title)[name.len()..]);
    out.extend(timeline(fate).map(|line| format!("{:10}{line}\n", "")));
    out.extend(fate.causes.iter().map(|cause| paragraph("          - ", cause)));
    if let Some(left) = row.remaining_seconds.filter(|_| fate.seconds.is_some()) {
        out += &paragraph(
            "          → ",
            &if left > 0 {
                format!("back by itself in about {left} s")
            } else {
                "due back any moment".into()
            },
        );
    }
    // A command is copied, so it is never broken across lines.
    out.extend(fate.remedy.iter().map(|remedy| match remedy.split_once(": outlive release ") {
        Some((when, rest)) if remedy.len() > WIDTH - 12 => {
            format!("          → {when}:\n  outlive release {}\n", printable(rest))
        }
        _ => paragraph("          → ", remedy),
    }));
    out
}

fn timeline(fate: &Fate) -> Option<String> {
    let tainted = fate.tainted_at.filter(|_| fate.outcome != Outcome::PerNode)?;
    let mut line = format!("├─ detection {tainted} s ─┼─ toleration ");
    line += &fate.evicted_at.map_or("for ever".into(), |evicted| format!("{} s", evicted - tainted));
    let margin = if fate.margin_seconds > 0 { format!(" ±{}", fate.margin_seconds) } else { String::new() };
    line += &match (fate.outcome, fate.seconds.zip(fate.evicted_at)) {
        (_, Some((back, evicted))) if back == evicted => format!(" ─┤ back at {back}{margin} s"),
        (_, Some((back, evicted))) => {
            format!(" ─┼─ waiting {} s ─┤ back at {back}{margin} s", back - evicted)
        }
        (Outcome::Lost, _) => " ─╳ gone".into(),
        (Outcome::Stuck, _) => " ─┼╌ waiting for a release ╌╌▶".into(),
        (Outcome::Stranded, _) => " ─┼╌ waiting for the node ╌╌▶".into(),
        _ => " ─┼╌ ?".into(),
    };
    Some(line)
}

pub fn ranking(forecast: &Forecast) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(["NODE", "DOWN", "LOST", "STRANDED", "STUCK", "UNKNOWN", "RECOVERS", "SLOWEST"]);
    for cost in &forecast.nodes {
        let outcomes = cost.outcomes.range(..Outcome::PerNode).map(|(_, workloads)| workloads.to_string());
        let slowest = cost.slowest_seconds.map_or("-".into(), |seconds| format!("{seconds} s"));
        table.add_row(
            [clip(&cost.name, 36), cost.down.to_string()].into_iter().chain(outcomes).chain([slowest]),
        );
    }
    let mut out = format!(
        "What the loss of each of {} would cost, worst first:\n\n{}\n\n",
        count(forecast.nodes.len(), "Ready node"),
        table.trim_fmt()
    );
    out += "DOWN counts the workloads that neither recover by themselves nor have another replica serving.\n";
    let fatal = forecast
        .nodes
        .iter()
        .filter_map(|cost| Some(format!("node {} takes {} with it", cost.name, cost.takes_down?)));
    out.extend(
        fatal.chain(forecast.warnings.iter().cloned()).map(|warning| paragraph("warning: ", &warning)),
    );
    out.extend(
        forecast
            .nodes
            .first()
            .map(|worst| paragraph("", &format!("For the details, run: outlive what-if {}", worst.name))),
    );
    out + &assumptions(forecast)
}

fn assumptions(forecast: &Forecast) -> String {
    let heading = if forecast.assumptions.is_empty() { "" } else { "\nThis assumes:\n" };
    heading.to_owned() + &forecast.assumptions.iter().map(|each| paragraph("  - ", each)).collect::<String>()
}
