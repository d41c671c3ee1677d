//! Writes findings as one JSON object. These types define its format, which users' scripts depend on.

use std::collections::BTreeMap;

use outlive_model::text::to_safe_json;
use outlive_prevent::finding::Level;
use outlive_prevent::manifest::FileError;
use serde::Serialize;

use super::{ExemptedFinding, FindingRow, FindingsReport, UntunedWorkload};
use crate::doctor::Room;

#[derive(Serialize)]
struct FindingsJson<'a> {
    findings: Vec<FindingJson<'a>>,
    errors: Vec<FileErrorJson<'a>>,
    unchecked: &'a [String],
    notices: &'a [String],
    untuned: Vec<UntunedWorkloadJson<'a>>,
    exemptions: Vec<ExemptionJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    room: Option<&'a Room>,
    summary: FindingsSummaryJson<'a>,
}

#[derive(Serialize)]
struct FindingJson<'a> {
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
struct FileErrorJson<'a> {
    file: &'a str,
    line: Option<usize>,
    message: &'a str,
}

#[derive(Serialize)]
struct ExemptionJson<'a> {
    rule: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    by: &'a str,
    reason: Option<&'a str>,
    until: Option<jiff::Timestamp>,
}

#[derive(Serialize)]
struct UntunedWorkloadJson<'a> {
    namespace: &'a str,
    kind: &'a str,
    name: &'a str,
    pods: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FindingsSummaryJson<'a> {
    workloads: usize,
    deny: usize,
    warn: usize,
    note: usize,
    exempted: usize,
    exempted_by_rule: &'a BTreeMap<&'a str, usize>,
    other_objects: usize,
    not_manifests: usize,
}

pub fn render(report: &FindingsReport) -> String {
    to_safe_json(&FindingsJson {
        findings: report.rows.iter().map(finding).collect(),
        errors: report.broken.iter().map(read_error).collect(),
        unchecked: &report.unchecked,
        notices: &report.notices,
        untuned: report.untuned.iter().map(untuned_owner).collect(),
        exemptions: report.exemptions.iter().map(exemption).collect(),
        room: report.room.as_ref(),
        summary: FindingsSummaryJson {
            workloads: report.workloads,
            deny: report.at_level(Level::Deny),
            warn: report.at_level(Level::Warn),
            note: report.at_level(Level::Note),
            exempted: report.total_exempted(),
            exempted_by_rule: &report.exempted_by_rule(),
            other_objects: report.other_objects,
            not_manifests: report.not_manifests,
        },
    })
}

fn finding(row: &FindingRow) -> FindingJson<'_> {
    let place = row.origin.as_ref().and_then(|(_, place)| place.in_its_file());
    FindingJson {
        rule: row.found.rule.id,
        level: row.found.level.name(),
        kind: row.kind.name(),
        namespace: &row.namespace,
        name: &row.name,
        certain: !row.found.finding.uncertain,
        message: &row.message,
        help: row.found.rule.help,
        file: row.origin.as_ref().map(|(file, _)| file.as_str()),
        line: place.map(|place| place.line),
        column: place.map(|place| place.column),
        field: row.found.finding.field(),
    }
}

fn read_error(broken: &FileError) -> FileErrorJson<'_> {
    FileErrorJson {
        file: &broken.file,
        line: broken.location.as_ref().and_then(|place| place.in_its_file()).map(|place| place.line),
        message: &broken.cause,
    }
}

fn exemption(each: &ExemptedFinding) -> ExemptionJson<'_> {
    let ExemptedFinding { rule, kind, namespace, name, by, reason, until } = each;
    ExemptionJson { rule, kind: kind.name(), namespace, name, by, reason: reason.as_deref(), until: *until }
}

fn untuned_owner(owner: &UntunedWorkload) -> UntunedWorkloadJson<'_> {
    UntunedWorkloadJson {
        namespace: &owner.namespace,
        kind: &owner.kind,
        name: &owner.name,
        pods: &owner.pods,
    }
}
