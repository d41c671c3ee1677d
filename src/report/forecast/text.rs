//! A forecast for a terminal, within 100 columns.

use annotate_snippets::renderer::{AnsiColor, Style};
use comfy_table::{Table, presets};

use crate::predict::{Fate, Forecast, Outcome, Remedy, Row};
use crate::report::text::wrap;
use crate::text::{clip, count, printable};

const WIDTH: usize = 100;
const INDENT: &str = "          ";
const CAUSE: &str = "          - ";
const NEXT: &str = "          → ";

/// A paragraph whose later lines hang under the first.
pub fn paragraph(lead: &str, text: &str) -> String {
    let hang = lead.chars().count();
    format!(
        "{lead}{}\n",
        wrap(&printable(text), WIDTH - hang).replace('\n', &format!("\n{}", " ".repeat(hang)))
    )
}

pub fn story(forecast: &Forecast, heading: &str, colour: bool) -> String {
    let mut tallies = Vec::new();
    for outcome in Outcome::ALL {
        let rows = forecast.workloads.iter().filter(|row| row.fate.outcome == outcome).count();
        if rows > 0 {
            tallies.push(format!("{rows} {}", outcome.name()));
        }
    }
    let tally = if tallies.is_empty() { "no workload is affected".into() } else { tallies.join(", ") };
    let mut out = paragraph("", &format!("{heading}: {tally}."));
    out += &remarks(forecast);
    for each in &forecast.workloads {
        out += "\n";
        out += &row(each, colour);
    }
    out + &assumptions(forecast)
}

pub fn remarks(forecast: &Forecast) -> String {
    let warnings = forecast.warnings.iter().map(|warning| paragraph("warning: ", warning));
    warnings.chain(forecast.fencer.iter().map(|line| paragraph("fencer: ", line))).collect()
}

fn row(row: &Row, colour: bool) -> String {
    let fate = &row.fate;
    let mut out = title(row, colour);
    if let Some(line) = timeline(fate) {
        out += &format!("{INDENT}{line}\n");
    }
    for cause in &fate.causes {
        out += &paragraph(CAUSE, &cause.to_string());
    }
    match row.remaining_seconds {
        Some(left) if left > 0 => out += &paragraph(NEXT, &format!("back by itself in about {left} s")),
        Some(_) if fate.seconds.is_some() => out += &paragraph(NEXT, "due back any moment"),
        _ => {}
    }
    if let Some(each) = &fate.remedy {
        out += &remedy(each);
    }
    out
}

fn title(row: &Row, colour: bool) -> String {
    let outcome = row.fate.outcome;
    let is_over = outcome == Outcome::PerNode || row.fate.is_over();
    let meanwhile = if is_over {
        ""
    } else if row.serving {
        "; other replicas serve"
    } else {
        "; nothing serves meanwhile"
    };
    let title = format!(
        "{} {}/{} on {}{meanwhile}",
        clip(&row.kind, 40),
        clip(&row.namespace, 40),
        clip(&row.name, 48),
        clip(&row.node, 63)
    );
    let style = if colour { style(outcome) } else { Style::new() };
    let name = format!("{:<1$}", outcome.name(), INDENT.len());
    format!("{style}{name}{style:#}{}", &paragraph(&name, &title)[name.len()..])
}

fn style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Lost | Outcome::Stranded => AnsiColor::Red.on_default().bold(),
        Outcome::Stuck | Outcome::Unknown => AnsiColor::Yellow.on_default().bold(),
        Outcome::Recovers => AnsiColor::Green.on_default().bold(),
        Outcome::PerNode => Style::new().dimmed(),
    }
}

/// A command is copied, so it is never broken across lines.
fn remedy(remedy: &Remedy) -> String {
    let whole = remedy.to_string();
    match remedy.command() {
        Some(command) if NEXT.chars().count() + whole.len() > WIDTH => {
            paragraph(NEXT, &format!("{}:", remedy.advice())) + &format!("  {}\n", printable(&command))
        }
        _ => paragraph(NEXT, &whole),
    }
}

fn timeline(fate: &Fate) -> Option<String> {
    if fate.outcome == Outcome::PerNode {
        return None;
    }
    let tainted = fate.tainted_at?;
    let toleration = fate.evicted_at.map_or("for ever".into(), |evicted| format!("{} s", evicted - tainted));
    let start = format!("├─ detection {tainted} s ─┼─ toleration {toleration}");
    if let (Some(back), Some(evicted)) = (fate.seconds, fate.evicted_at) {
        let waiting =
            if back > evicted { format!(" ─┼─ waiting {} s", back - evicted) } else { String::new() };
        let margin =
            if fate.margin_seconds > 0 { format!(" ±{}", fate.margin_seconds) } else { String::new() };
        return Some(format!("{start}{waiting} ─┤ back at {back}{margin} s"));
    }
    let end = match fate.outcome {
        Outcome::Lost => "─╳ gone",
        Outcome::Stuck => "─┼╌ waiting for a release ╌╌▶",
        Outcome::Stranded => "─┼╌ waiting for the node ╌╌▶",
        _ => "─┼╌ ?",
    };
    Some(format!("{start} {end}"))
}

pub fn ranking(forecast: &Forecast) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["NODE", "DOWN", "LOST", "STRANDED", "STUCK", "UNKNOWN", "RECOVERS", "SLOWEST"]);
    for cost in &forecast.nodes {
        let mut cells = vec![clip(&cost.name, 36), cost.down.to_string()];
        cells.extend(cost.outcomes.range(..Outcome::PerNode).map(|(_, workloads)| workloads.to_string()));
        cells.push(cost.slowest_seconds.map_or("-".into(), |seconds| format!("{seconds} s")));
        table.add_row(cells);
    }
    let nodes = count(forecast.nodes.len(), "Ready node");
    let mut out =
        format!("What the loss of each of {nodes} would cost, worst first:\n\n{}\n\n", table.trim_fmt());
    out += "DOWN counts the workloads that neither recover by themselves nor have another replica serving.\n";
    for cost in &forecast.nodes {
        if let Some(what) = cost.takes_down {
            out += &paragraph("warning: ", &format!("node {} takes {what} with it", cost.name));
        }
    }
    out += &remarks(forecast);
    if let Some(worst) = forecast.nodes.first() {
        out += &paragraph("", &format!("For the details, run: outlive what-if {}", worst.name));
    }
    out + &assumptions(forecast)
}

fn assumptions(forecast: &Forecast) -> String {
    let heading = if forecast.assumptions.is_empty() { "" } else { "\nThis assumes:\n" };
    heading.to_owned() + &forecast.assumptions.iter().map(|each| paragraph("  - ", each)).collect::<String>()
}
