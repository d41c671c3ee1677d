//! Findings as SARIF 2.1.0, for code scanning.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Report, Row, pages};
use crate::prevent::finding::Level;
use crate::prevent::manifest::Place;
use crate::prevent::rules::{self, Rule};
use crate::text::to_safe_json;

pub fn render(report: &Report) -> String {
    let failures = report.broken.iter().map(|broken| {
        let location = json!({"physicalLocation": physical(&broken.file, broken.place.as_ref())});
        json!({"level": "error", "message": message(&broken.cause), "locations": [location]})
    });
    let gaps = report
        .unchecked
        .iter()
        .chain(&report.notices)
        .map(|text| json!({"level": "note", "message": message(text)}));
    let descriptors: Value = rules::ALL.iter().map(|rule| descriptor(rule)).collect();
    to_safe_json(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "outlive", "version": env!("CARGO_PKG_VERSION"), "rules": descriptors}},
            "invocations": [{
                "executionSuccessful": report.broken.is_empty(),
                "toolExecutionNotifications": failures.chain(gaps).collect::<Value>(),
            }],
            "columnKind": "unicodeCodePoints",
            "results": report.rows.iter().map(result).collect::<Value>(),
        }],
    }))
}

fn level(level: Level) -> &'static str {
    match level {
        Level::Deny => "error",
        Level::Warn => "warning",
        _ => "note",
    }
}

/// In SARIF's plain text, `[text](target)` is a link.
fn message(text: &str) -> Value {
    let escaped = if text.contains("](") {
        text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")
    } else {
        text.into()
    };
    json!({"text": escaped})
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "help": {"text": rule.help, "markdown": pages::page(rule)},
        "defaultConfiguration": {"level": level(rule.default)},
    })
}

fn result(row: &Row) -> Value {
    let name = format!("{}/{}/{}", row.namespace, row.kind, row.name);
    let mut location = json!({"logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}]});
    if let Some((file, place)) = &row.origin {
        location["physicalLocation"] = physical(file, Some(place));
    }
    json!({
        "ruleId": row.judged.rule.id,
        "level": level(row.judged.level),
        "message": message(&row.message),
        "locations": [location],
        "properties": {"certain": !row.judged.finding.uncertain},
    })
}

fn physical(file: &str, place: Option<&Place>) -> Value {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let mut location =
        json!({"artifactLocation": {"uri": format!("{scheme}{}", utf8_percent_encode(file, RESERVED))}});
    if let Some(place) = place {
        location["region"] = json!({"startLine": place.line, "startColumn": place.column});
    }
    location
}
