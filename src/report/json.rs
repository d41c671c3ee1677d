//! Findings as one JSON object.

use serde::Serialize;
use serde_json::json;

use super::{Report, Row, Untuned};
use crate::prevent::finding::Level;
use crate::text::to_safe_json;

#[derive(Serialize)]
struct Finding<'a> {
    rule: &'a str,
    level: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    certain: bool,
    message: &'a str,
    help: &'a str,
    file: Option<&'a str>,
    line: Option<usize>,
    column: Option<usize>,
    field: String,
}

#[derive(Serialize)]
struct Output<'a> {
    findings: Vec<Finding<'a>>,
    errors: serde_json::Value,
    unchecked: &'a [String],
    notices: &'a [String],
    untuned: &'a [Untuned],
    summary: serde_json::Value,
}

fn finding(row: &Row) -> Finding<'_> {
    let place = row.origin.as_ref().map(|(_, place)| place);
    Finding {
        rule: row.judged.rule.id,
        level: row.judged.level.name(),
        kind: row.kind.name(),
        namespace: &row.namespace,
        name: &row.name,
        certain: !row.judged.finding.uncertain,
        message: &row.message,
        help: row.judged.rule.help,
        file: row.origin.as_ref().map(|(file, _)| file.as_str()),
        line: place.map(|place| place.line),
        column: place.map(|place| place.column),
        field: row.judged.finding.field(),
    }
}

pub fn render(report: &Report) -> String {
    let errors = report.broken.iter().map(|broken| {
        json!({"file": broken.file, "line": broken.place.as_ref().map(|place| place.line), "message": broken.cause})
    });
    to_safe_json(&Output {
        findings: report.rows.iter().map(finding).collect(),
        errors: errors.collect(),
        unchecked: &report.unchecked,
        notices: &report.notices,
        untuned: &report.untuned,
        summary: json!({
            "workloads": report.workloads,
            "deny": report.at_level(Level::Deny),
            "warn": report.at_level(Level::Warn),
            "note": report.at_level(Level::Note),
            "exempted": report.exempted.values().sum::<usize>(),
            "exemptedByRule": report.exempted,
            "otherObjects": report.other_objects,
            "notManifests": report.not_manifests,
        }),
    })
}
