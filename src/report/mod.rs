//! Findings gathered for people and for tools, with a file per output format.

pub mod forecast;
mod github;
mod json;
pub mod pages;
mod sarif;
mod text;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use rayon::prelude::*;

use crate::model::ObjectKind;
use crate::model::workload::Workload;
use crate::prevent::engine::{Engine, Judged};
use crate::prevent::finding::Level;
use crate::prevent::manifest::{Broken, File, Manifests, Place, Written};
use crate::prevent::policy::Policy;
use crate::text::{clip, count};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

#[derive(Debug, Default)]
pub struct Report {
    /// Notes are counted, but get no row.
    pub hides_notes: bool,
    pub rows: Vec<Row>,
    pub levels: BTreeMap<Level, usize>,
    pub broken: Vec<Broken>,
    /// What was left out, each as a sentence.
    pub unchecked: Vec<String>,
    /// What else the reader should know, each as a sentence.
    pub notices: Vec<String>,
    pub untuned: Vec<Untuned>,
    /// What was read, such as "3 files".
    pub scope: String,
    pub workloads: usize,
    pub exempted: BTreeMap<&'static str, usize>,
    pub other_objects: usize,
    pub not_manifests: usize,
}

#[derive(Debug)]
pub struct Row {
    pub judged: Judged,
    pub kind: ObjectKind,
    pub namespace: String,
    pub name: String,
    pub message: String,
    pub origin: Option<(String, Place)>,
}

/// Running Pods of one owner that still carry the cluster's default tolerations.
#[derive(Debug, serde::Serialize)]
pub struct Untuned {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub pods: Vec<String>,
}

impl Report {
    /// `locate` finds a JSON pointer in the workload's file.
    pub fn add(
        &mut self,
        engine: Engine,
        workload: &Workload,
        locate: impl Fn(&str) -> Option<(String, Place)>,
    ) {
        if !workload.is_reported() {
            return;
        }
        let title = || {
            format!(
                "{}/{} in {}",
                workload.kind,
                clip(workload.meta.display_name(), 253),
                clip(&workload.meta.namespace, 63)
            )
        };
        if !workload.has_template {
            return self.unchecked.push(format!("{} has no Pod template of its own", title()));
        }
        self.workloads += 1;
        self.notices.extend(
            engine.annotation_complaint(workload).map(|complaint| format!("{}: {complaint}", title())),
        );
        for judged in engine.judge(workload) {
            if judged.exempt {
                *self.exempted.entry(judged.rule.id).or_default() += 1;
                continue;
            }
            *self.levels.entry(judged.level).or_default() += 1;
            if self.hides_notes && judged.level == Level::Note {
                continue;
            }
            self.rows.push(Row {
                kind: workload.kind,
                namespace: workload.meta.namespace.clone(),
                name: workload.meta.display_name().into(),
                message: judged.message(workload),
                origin: locate(&judged.finding.pointer),
                judged,
            });
        }
    }

    pub fn of_files(manifests: &Manifests, policy: &Policy, now: Timestamp, hides_notes: bool) -> Report {
        let empty = || Report { hides_notes, ..Report::default() };
        let judge = |mut part: Report, file: &File| {
            let name = &file.source.name;
            for (line, caution) in &file.unread {
                part.unchecked.push(format!("the document at {name}:{line}: {caution}"));
            }
            if let Some(fault) = file.source.decoding_fault() {
                part.notices.push(format!("{name}: {fault}; as in kubectl, such bytes are read as U+FFFD"));
            }
            for Written { workload, outline, caution, .. } in &file.workloads {
                let place = |pointer: &str| file.source.place(outline.locate(pointer.split('/').skip(1)));
                if let Some(caution) = caution
                    && !caution.allows_judging()
                    && workload.is_reported()
                {
                    let title = format!("{}/{}", workload.kind, clip(workload.meta.display_name(), 253));
                    part.unchecked.push(format!("{title} at {name}:{}: {caution}", place("/kind").line));
                    continue;
                }
                let locate = |pointer: &str| Some((name.clone(), place(pointer)));
                part.add(manifests.engine(file, policy, now), workload, locate);
            }
            part
        };
        let parts: Vec<_> = manifests.files.par_iter().fold(empty, judge).collect();
        let mut report = Report {
            rows: Vec::with_capacity(parts.iter().map(|part| part.rows.len()).sum()),
            broken: manifests.broken.clone(),
            notices: manifests.notices.clone(),
            scope: count(manifests.files.len(), "file"),
            other_objects: manifests.other_objects,
            not_manifests: manifests.not_manifests,
            ..empty()
        };
        parts.into_iter().for_each(|part| report.append(part));
        let all =
            || manifests.files.iter().flat_map(|file| &file.workloads).map(|written| &*written.workload);
        let present = LazyCell::new(|| {
            all().map(|each| (each.kind, &each.meta.namespace, &each.meta.name)).collect::<HashSet<_>>()
        });
        let owner_is_missing = |each: &&Workload| {
            let owner = each.known_owner().zip(each.meta.controller());
            owner.is_some_and(|(kind, owner)| !present.contains(&(kind, &each.meta.namespace, &owner.name)))
        };
        if let orphans @ 1.. = all().filter(owner_is_missing).count() {
            report.unchecked.push(format!(
                "{} whose controller is in no input; findings belong to the controller",
                count(orphans, "object")
            ));
        }
        report
    }

    /// Takes over what [`Report::add`] has put into another report.
    fn append(&mut self, part: Report) {
        self.rows.extend(part.rows);
        self.unchecked.extend(part.unchecked);
        self.notices.extend(part.notices);
        self.workloads += part.workloads;
        part.levels.into_iter().for_each(|(level, number)| *self.levels.entry(level).or_default() += number);
        part.exempted
            .into_iter()
            .for_each(|(rule, number)| *self.exempted.entry(rule).or_default() += number);
    }

    pub fn worst(&self) -> Option<Level> {
        self.levels.keys().max().copied()
    }

    pub fn at_level(&self, level: Level) -> usize {
        self.levels.get(&level).copied().unwrap_or(0)
    }

    pub fn render(&self, format: Format, colour: bool) -> String {
        match format {
            Format::Text => text::render(self, colour),
            Format::Json => json::render(self),
            Format::Sarif => sarif::render(self),
            Format::Github => github::render(self),
        }
    }

    fn summary(&self) -> String {
        let [deny, warn, note] = [Level::Deny, Level::Warn, Level::Note].map(|level| self.at_level(level));
        let mut parts = vec![format!("{} in {}: ", count(self.workloads, "workload"), self.scope)];
        parts.push(match deny + warn + note {
            0 if !self.unchecked.is_empty() => "no findings, but not everything was checked.".into(),
            0 => "no findings.".into(),
            _ => format!("{deny} deny, {warn} warn, {note} note."),
        });
        let mut add =
            |number: usize, sentence: String| parts.extend((number > 0).then(|| format!(" {sentence}.")));
        let exempted = self.exempted.values().sum();
        add(exempted, format!("{} exempted", count(exempted, "finding")));
        add(
            self.other_objects,
            format!("Passed over {} of other kinds", count(self.other_objects, "object")),
        );
        add(
            self.not_manifests,
            format!("Passed over {} with no manifest", count(self.not_manifests, "document")),
        );
        add(self.broken.len(), format!("{} in reading", count(self.broken.len(), "error")));
        parts.concat()
    }
}

impl Untuned {
    fn sentence(&self) -> String {
        let Untuned { namespace, kind, name, pods } = self;
        let mut sentence = format!(
            "{kind}/{name} in {namespace} has {} with the default tolerations",
            count(pods.len(), "running Pod")
        );
        if matches!(kind.as_str(), "Deployment" | "StatefulSet") {
            sentence += &format!(
                "; to tune them: kubectl rollout restart -n {namespace} {}/{name}",
                kind.to_lowercase()
            );
        }
        sentence
    }
}

pub use text::render_broken;
