//! Findings as GitHub Actions annotations.

use super::{Report, Untuned};
use crate::prevent::finding::Level;
use crate::prevent::manifest::Place;
use crate::text::printable;

pub fn render(report: &Report) -> String {
    let mut out = String::new();
    for row in &report.rows {
        let command = match row.judged.level {
            Level::Deny => "error",
            Level::Warn => "warning",
            _ => "notice",
        };
        let at = row.origin.as_ref().map(|(file, place)| position(file, Some(place))).unwrap_or_default();
        let namespace = if row.origin.is_some() { String::new() } else { format!(" (in {})", row.namespace) };
        out += &format!(
            "::{command} {at}title={}::{}\n",
            row.judged.rule.id,
            data(&(row.message.clone() + &namespace))
        );
    }
    for broken in &report.broken {
        out += &format!(
            "::error {}title=outlive::{}\n",
            position(&broken.file, broken.place.as_ref()),
            data(&broken.cause)
        );
    }
    let unchecked = report.unchecked.iter().map(|text| format!("not checked: {text}"));
    for text in
        unchecked.chain(report.notices.iter().cloned()).chain(report.untuned.iter().map(Untuned::sentence))
    {
        out += &format!("::notice title=outlive::{}\n", data(&text));
    }
    out + &printable(&report.summary()) + "\n"
}

fn position(file: &str, place: Option<&Place>) -> String {
    let within = place.map(|place| format!("line={},col={},", place.line, place.column)).unwrap_or_default();
    format!("file={},{within}", data(file).replace(':', "%3A").replace(',', "%2C"))
}

fn data(text: &str) -> String {
    printable(text).replace('%', "%25")
}
