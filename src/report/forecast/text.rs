//! Formats the pieces of a forecast for a terminal of 100 columns.

use annotate_snippets::renderer::{AnsiColor, Style};
use outlive_model::text::printable;
use outlive_predict::{Forecast, Outcome, Remedy};

use super::addresses;
use crate::report::text::wrap;

pub(super) const WIDTH: usize = 100;
pub(super) const INDENT: &str = "          ";
pub(super) const CAUSE: &str = "          - ";
pub(super) const NEXT: &str = "          → ";

/// Wraps the text after `lead`, and indents the later lines by the lead's width.
pub fn paragraph(lead: &str, text: &str) -> String {
    let hang = lead.chars().count();
    format!(
        "{lead}{}\n",
        wrap(&printable(text), WIDTH - hang).replace('\n', &format!("\n{}", " ".repeat(hang)))
    )
}

/// Lists as many items as fit into `room` columns, and counts the rest. The first item is always shown in full.
pub(super) fn list(items: &[String], room: usize) -> String {
    let first = |shown: usize| match items.len() - shown {
        0 => items.join(", "),
        more => format!("{} and {more} more", items[..shown].join(", ")),
    };
    let fitting = (1..=items.len().min(room)).rev().map(first).find(|text| text.chars().count() <= room);
    fitting.unwrap_or_else(|| first(items.len().min(1)))
}

pub(super) fn warnings(forecast: &Forecast) -> Vec<String> {
    forecast.warnings.iter().map(|warning| paragraph("warning: ", warning)).collect()
}

/// Prints what becomes of addresses, in at most `most` paragraphs.
pub(super) fn address_notes(forecast: &Forecast, most: usize) -> String {
    let sentences = addresses::sentences(forecast);
    let mut out: String = sentences.iter().take(most).map(|each| paragraph("address: ", each)).collect();
    if sentences.len() > most {
        out += &paragraph("address: ", &format!("--verbose shows {} more", sentences.len() - most));
    }
    out
}

/// Prints what the fencer does, and what was not checked.
pub(super) fn notes(forecast: &Forecast) -> String {
    let mut out: String = forecast.fencer.iter().map(|line| paragraph("fencer: ", line)).collect();
    let unread: Vec<_> = forecast.unread.iter().map(|each| each.kind.resource()).collect();
    let missing: Vec<_> = forecast.missing.iter().map(|kind| kind.resource()).collect();
    for (kinds, why) in [(unread, "which could not be read"), (missing, "which are not in the dump")] {
        if !kinds.is_empty() {
            out += &paragraph("not checked: ", &format!("{}, {why}", kinds.join(", ")));
        }
    }
    out
}

pub fn warnings_and_notes(forecast: &Forecast) -> String {
    warnings(forecast).concat() + &notes(forecast)
}

/// Prints a paragraph that starts with an outcome.
pub(super) fn headed(outcome: Outcome, text: &str, colour: bool) -> String {
    labelled(outcome.name(), style(outcome), text, colour)
}

/// Prints a paragraph on something that needs no attention, because it is accepted or only degraded.
pub(super) fn calm(label: &str, text: &str, colour: bool) -> String {
    labelled(label, Style::new().dimmed(), text, colour)
}

fn labelled(label: &str, style: Style, text: &str, colour: bool) -> String {
    let style = if colour { style } else { Style::new() };
    let name = format!("{label:<0$}", INDENT.len());
    format!("{style}{name}{style:#}{}", &paragraph(&name, text)[name.len()..])
}

fn style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Lost | Outcome::Stranded => AnsiColor::Red.on_default().bold(),
        Outcome::Stuck | Outcome::Unknown => AnsiColor::Yellow.on_default().bold(),
        Outcome::Recovers => AnsiColor::Green.on_default().bold(),
        Outcome::PerNode => Style::new().dimmed(),
    }
}

/// Prints a remedy. People copy its command, so the command is never broken across lines.
pub(super) fn remedy(lead: &str, remedy: &Remedy) -> String {
    let whole = remedy.to_string();
    let is_too_long = lead.chars().count() + whole.len() > WIDTH;
    if is_too_long
        && remedy.ends_with_a_command()
        && let Some((advice, command)) = whole.split_once(": ")
    {
        return paragraph(lead, &format!("{advice}:")) + &format!("  {}\n", printable(command));
    }
    paragraph(lead, &whole)
}

pub(super) fn assumptions(forecast: &Forecast) -> String {
    let heading = if forecast.assumptions.is_empty() { "" } else { "\nThis assumes:\n" };
    heading.to_owned() + &forecast.assumptions.iter().map(|each| paragraph("  - ", each)).collect::<String>()
}
