//! Writes findings as SARIF 2.1.0, for code scanning.

mod log;

use outlive_model::ObjectKind;
use outlive_model::text::to_safe_json;
use outlive_prevent::finding::Level;
use outlive_prevent::manifest::SourceLocation;
use outlive_prevent::rules::{self, Rule};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::{FindingRow, FindingsReport, pages};

pub fn render(report: &FindingsReport) -> String {
    let driver = log::SarifDriver {
        name: "outlive",
        version: env!("CARGO_PKG_VERSION"),
        rules: rules::ALL.iter().map(|rule| descriptor(rule)).collect(),
    };
    let invocation = log::Invocation {
        execution_successful: report.broken.is_empty(),
        tool_execution_notifications: notifications(report),
    };
    let run = log::SarifRun {
        tool: log::Tool { driver },
        invocations: vec![invocation],
        column_kind: "unicodeCodePoints",
        results: report.rows.iter().map(result).collect(),
    };
    to_safe_json(&log::SarifLog {
        schema: "https://json.schemastore.org/sarif-2.1.0.json",
        version: "2.1.0",
        runs: vec![run],
    })
}

fn notifications(report: &FindingsReport) -> Vec<log::Notification> {
    let mut all = Vec::new();
    for broken in &report.broken {
        let location = log::Location {
            logical_locations: Vec::new(),
            physical_location: physical(&broken.file, broken.location.as_ref()),
        };
        all.push(log::Notification {
            level: "error",
            message: message(&broken.cause),
            locations: vec![location],
        });
    }
    for text in report.unchecked.iter().chain(&report.notices).map(String::as_str).chain(report.room_text()) {
        all.push(log::Notification { level: "note", message: message(text), locations: Vec::new() });
    }
    all
}

fn level(level: Level) -> &'static str {
    match level {
        Level::Deny => "error",
        Level::Warn => "warning",
        Level::Note | Level::Ignore => "note",
    }
}

/// In SARIF's plain text, `[text](target)` is a link.
fn message(text: &str) -> log::SarifMessage {
    let escaped = if text.contains("](") {
        text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")
    } else {
        text.into()
    };
    log::SarifMessage { text: escaped }
}

fn descriptor(rule: &Rule) -> log::Descriptor {
    log::Descriptor {
        id: rule.id,
        short_description: log::SarifMessage { text: rule.summary.into() },
        full_description: log::SarifMessage {
            text: rule.explanation.split("\n\n").next().unwrap_or_default().replace('\n', " "),
        },
        help: log::Help { text: rule.help, markdown: pages::page(rule) },
        default_configuration: log::Configuration { level: level(rule.default) },
    }
}

fn result(row: &FindingRow) -> log::RuleResult {
    let name = if row.kind == ObjectKind::Node {
        format!("{}/{}", row.kind, row.name)
    } else {
        format!("{}/{}/{}", row.namespace, row.kind, row.name)
    };
    // GitHub drops a result without a file, so an object of the cluster gets a path that stands for it.
    let physical_location = match &row.origin {
        Some((file, place)) => physical(file, Some(place)),
        None => physical(&format!("cluster/{name}"), None),
    };
    // If the result has a line, GitHub computes the fingerprint from that line during the upload.
    let has_a_line = row.origin.as_ref().is_some_and(|(_, place)| !place.is_rendered);
    let partial_fingerprints = if has_a_line {
        None
    } else {
        let hash = Sha256::digest(format!("{}/{name}", row.found.rule.id));
        Some(log::Fingerprints { primary_location_line_hash: format!("{hash:x}") })
    };
    let location = log::Location {
        logical_locations: vec![log::LogicalLocation { fully_qualified_name: name, kind: "resource" }],
        physical_location,
    };
    log::RuleResult {
        rule_id: row.found.rule.id,
        level: level(row.found.level),
        message: message(&row.message),
        locations: vec![location],
        partial_fingerprints,
        properties: log::Properties { certain: !row.found.finding.uncertain },
    }
}

fn physical(file: &str, place: Option<&SourceLocation>) -> log::PhysicalLocation {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(file, RESERVED));
    let place = place.and_then(SourceLocation::in_its_file);
    let (line, column) = place.map_or((1, 1), |place| (place.line, place.column));
    let length = place
        .and_then(|place| place.excerpt.get(place.marked.clone()))
        .map_or(0, |marked| marked.chars().count());
    log::PhysicalLocation {
        artifact_location: log::ArtifactLocation { uri },
        region: log::Region {
            start_line: line,
            start_column: column,
            end_line: line,
            end_column: column + length.max(1),
        },
    }
}
