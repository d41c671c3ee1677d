//! Writes findings as GitHub Actions annotations.

use outlive_model::text::printable;
use outlive_prevent::finding::Level;
use outlive_prevent::manifest::SourceLocation;

use super::FindingsReport;

pub fn render(report: &FindingsReport) -> String {
    let mut out = String::new();
    for row in &report.rows {
        let command = match row.found.level {
            Level::Deny => "error",
            Level::Warn => "warning",
            Level::Note | Level::Ignore => "notice",
        };
        let rule = row.found.rule.id;
        if let Some((file, place)) = &row.origin {
            let at = position(file, Some(place));
            out += &format!("::{command} {at}title={rule}::{}\n", escaped(&row.message));
        } else if row.namespace.is_empty() {
            out += &format!("::{command} title={rule}::{}\n", escaped(&row.message));
        } else {
            let message = format!("{} (in {})", row.message, row.namespace);
            out += &format!("::{command} title={rule}::{}\n", escaped(&message));
        }
    }
    for broken in &report.broken {
        out += &format!(
            "::error {}title=outlive::{}\n",
            position(&broken.file, broken.location.as_ref()),
            escaped(&broken.cause)
        );
    }
    for text in &report.unchecked {
        out += &notice(&format!("not checked: {text}"));
    }
    for text in &report.notices {
        out += &notice(text);
    }
    for untuned in &report.untuned {
        out += &notice(&untuned.sentence());
    }
    out.extend(report.room_text().map(notice));
    out + &printable(&report.summary()) + "\n"
}

fn notice(text: &str) -> String {
    format!("::notice title=outlive::{}\n", escaped(text))
}

fn position(file: &str, place: Option<&SourceLocation>) -> String {
    let within = place
        .and_then(SourceLocation::in_its_file)
        .map(|place| format!("line={},col={},", place.line, place.column))
        .unwrap_or_default();
    format!("file={},{within}", escaped(file).replace(':', "%3A").replace(',', "%2C"))
}

fn escaped(text: &str) -> String {
    printable(text).replace('%', "%25")
}
