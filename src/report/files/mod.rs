//! Builds the report on manifest files, several files in parallel.

mod configs;
mod repeated_findings;

use std::cell::LazyCell;
use std::collections::HashSet;

use jiff::Timestamp;
use outlive_model::text::{clip, count};
use outlive_prevent::engine::RuleEngine;
use outlive_prevent::finding::Level;
use outlive_prevent::manifest::{Caution, FileWorkload, ManifestFile, Manifests};
use outlive_prevent::policy::Policy;
use rayon::prelude::*;

use super::findings::{FindingsReport, title};

impl FindingsReport {
    pub fn of_files(
        manifests: &Manifests,
        policy: &Policy,
        now: Timestamp,
        hides_notes: bool,
    ) -> FindingsReport {
        // The notes of rendered overlays need rows at first, so that a repeated note is counted once.
        let empty = || FindingsReport {
            hides_notes: hides_notes && !manifests.is_rendered,
            ..FindingsReport::default()
        };
        let add_file = |mut part: FindingsReport, file: &ManifestFile| {
            part.add_file(manifests.engine(file, policy, now), file, manifests.is_rendered);
            part.add_configs(file, now);
            part
        };
        let parts: Vec<_> = manifests.files.par_iter().fold(empty, add_file).collect();
        let mut report = FindingsReport {
            rows: Vec::with_capacity(parts.iter().map(|part| part.rows.len()).sum()),
            broken: manifests.errors(),
            notices: manifests.notices.clone(),
            scope: count(manifests.files.len(), "file"),
            other_objects: manifests.other_objects,
            not_manifests: manifests.not_manifests,
            ..empty()
        };
        for part in parts {
            report.append(part);
        }
        if manifests.is_rendered {
            repeated_findings::remove(&mut report, manifests);
            report.hides_notes = hides_notes;
            report.rows.retain(|row| !hides_notes || row.found.level != Level::Note);
        }
        report.notices.extend(manifests.inventory.facts.on_node_loss_warnings());
        report.warn_of_expiries([policy], now);
        report.unchecked.extend(not_rendered(manifests));
        for name in manifests.unread_role_templates() {
            report.unchecked.push(format!("{name}: it is a template of an Ansible role"));
        }
        if !manifests.makers.is_empty() {
            let kinds: Vec<_> = manifests
                .makers
                .iter()
                .map(|(kind, number)| format!("{number} {}", clip(kind, 63)))
                .collect();
            report.unchecked.push(format!(
                "the workloads of {}, which only the cluster shows; run: outlive scan -A",
                kinds.join(", ")
            ));
        }
        let can_render = !manifests.is_rendered && manifests.charts + manifests.kustomizations > 0;
        report.next_command = if can_render && manifests.makers.is_empty() {
            Some("outlive check --render .")
        } else if !manifests.makers.is_empty() || report.workloads + report.configs == 0 {
            Some("outlive scan -A")
        } else {
            None
        };
        let orphans = count_orphans(manifests);
        if orphans > 0 {
            let objects = count(orphans, "object");
            report.unchecked.push(format!(
                "{objects} whose controller is not among the inputs; findings belong to the controller"
            ));
        }
        report
    }

    fn add_file(&mut self, engine: RuleEngine, file: &ManifestFile, has_rendered: bool) {
        let name = &file.source.name;
        let describe =
            |caution: &Caution| if has_rendered { caution.after_rendering() } else { caution.to_string() };
        for (line, caution) in &file.unread {
            self.unchecked.push(format!("the document at {name}:{line}: {}", describe(caution)));
        }
        if let Some(fault) = file.source.decoding_fault() {
            self.notices.push(format!("{name}: {fault}; as in kubectl, such bytes are read as U+FFFD"));
        }
        for FileWorkload { workload, outline, caution, .. } in &file.workloads {
            let place = |pointer: &str| file.source.location(outline.locate(pointer.split('/').skip(1)));
            if let Some(caution) = caution
                && !caution.allows_checking()
                && workload.is_reported()
            {
                let line = place("/kind").line;
                self.unchecked.push(format!("{} at {name}:{line}: {}", title(workload), describe(caution)));
                continue;
            }
            for field in workload.unknown_fields.iter() {
                let line = place(field).line;
                self.unchecked.push(format!(
                    "{field} of {} at {name}:{line}: it is a variable without a default",
                    title(workload)
                ));
            }
            let locate = |pointer: &str| Some((name.clone(), place(pointer)));
            self.add(engine, workload, locate);
        }
    }
}

fn not_rendered(manifests: &Manifests) -> Option<String> {
    if manifests.is_rendered {
        if manifests.charts == 0 {
            return None;
        }
        let command = "helm template -f VALUES CHART | outlive check -";
        return Some(format!("the charts' output with values other than their defaults; run: {command}"));
    }
    let mut counts = Vec::new();
    if manifests.charts > 0 {
        counts.push(count(manifests.charts, "chart"));
    }
    if manifests.kustomizations > 0 {
        counts.push(count(manifests.kustomizations, "kustomization"));
    }
    if counts.is_empty() {
        return None;
    }
    Some(format!("{} not rendered; add --render", counts.join(" and ")))
}

/// Counts the workloads whose controller is of a known kind, but is in none of the files.
fn count_orphans(manifests: &Manifests) -> usize {
    let workloads =
        || manifests.files.iter().flat_map(|file| &file.workloads).map(|written| &written.workload);
    // Written manifests seldom name a controller, so the set is seldom built.
    let present = LazyCell::new(|| {
        workloads().map(|each| (each.kind, &each.meta.namespace, &each.meta.name)).collect::<HashSet<_>>()
    });
    let mut orphans = 0;
    for workload in workloads() {
        if let Some(kind) = workload.known_owner()
            && let Some(owner) = workload.meta.controller()
            && !present.contains(&(kind, &workload.meta.namespace, &owner.name))
        {
            orphans += 1;
        }
    }
    orphans
}
