//! Collects the findings on workloads into a report.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::text::clip;
use outlive_model::workload::Workload;
use outlive_prevent::engine::{AppliedExemption, RuleEngine, RuleFinding};
use outlive_prevent::finding::Level;
use outlive_prevent::manifest::{FileError, SourceLocation};
use outlive_prevent::policy::Policy;
use outlive_prevent::rules::NO_FAILOVER_CAPACITY;

use crate::doctor::Room;

/// Kubernetes allows no longer names than these.
const MAX_NAME: usize = 253;
const MAX_NAMESPACE: usize = 63;

#[derive(Debug, Default)]
pub struct FindingsReport {
    /// Notes are counted, but get no row.
    pub hides_notes: bool,
    pub rows: Vec<FindingRow>,
    pub levels: BTreeMap<Level, usize>,
    pub broken: Vec<FileError>,
    /// Each entry is a sentence about something that was not checked.
    pub unchecked: Vec<String>,
    /// Each entry is a sentence about something else that the reader should know.
    pub notices: Vec<String>,
    pub untuned: Vec<UntunedWorkload>,
    /// Only a scan has this, and only if the policy leaves the rule `no-failover-capacity` on.
    pub room: Option<Room>,
    /// The scope says what was read, such as "3 files".
    pub scope: String,
    /// The workloads came from a live cluster, which `outlive doctor` can judge as a whole.
    pub is_of_a_cluster: bool,
    pub workloads: usize,
    /// This counts the policies and the configurations of the fencer.
    pub configs: usize,
    pub exemptions: Vec<ExemptedFinding>,
    /// This command would check what this run could not.
    pub next_command: Option<&'static str>,
    pub other_objects: usize,
    pub not_manifests: usize,
}

#[derive(Debug)]
pub struct FindingRow {
    pub found: RuleFinding,
    pub kind: ObjectKind,
    /// This is empty for a finding on a Node.
    pub namespace: String,
    pub name: String,
    pub message: String,
    pub origin: Option<(String, SourceLocation)>,
}

/// This finding is not reported, because an exemption covers it.
#[derive(Debug)]
pub struct ExemptedFinding {
    pub rule: &'static str,
    pub kind: ObjectKind,
    pub namespace: String,
    pub name: String,
    pub by: &'static str,
    pub reason: Option<String>,
    pub until: Option<Timestamp>,
}

/// These running Pods of one owner still have the cluster's default tolerations.
#[derive(Debug)]
pub struct UntunedWorkload {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub pods: Vec<String>,
}

impl FindingsReport {
    /// `locate` finds a JSON pointer in the workload's file.
    pub fn add(
        &mut self,
        engine: RuleEngine,
        workload: &Workload,
        locate: impl Fn(&str) -> Option<(String, SourceLocation)>,
    ) {
        if !workload.is_reported() {
            return;
        }
        if !workload.has_template {
            self.unchecked.push(format!("{} has no Pod template of its own", title_with_namespace(workload)));
            return;
        }
        self.workloads += 1;
        for complaint in engine.annotation_complaints(workload) {
            self.notices.push(format!("{}: {complaint}", title_with_namespace(workload)));
        }
        for found in engine.findings_for_a_report(workload) {
            if found.exempt
                && let Some(AppliedExemption { by, reason, until }) = engine.exemption_of(&found, workload)
            {
                self.exemptions.push(ExemptedFinding {
                    rule: found.rule.id,
                    kind: workload.kind,
                    namespace: workload.meta.namespace.clone(),
                    name: workload.meta.display_name().into(),
                    by,
                    reason: reason.map(String::from),
                    until,
                });
                continue;
            }
            *self.levels.entry(found.level).or_default() += 1;
            if self.hides_notes && found.level == Level::Note {
                continue;
            }
            self.rows.push(FindingRow {
                kind: workload.kind,
                namespace: workload.meta.namespace.clone(),
                name: workload.meta.display_name().into(),
                message: found.message(workload),
                origin: locate(&found.finding.pointer),
                found,
            });
        }
    }

    /// A shortfall becomes one finding, on the node whose loss causes it.
    pub fn add_room(&mut self, room: Room) {
        if let (Some(shortfall), Some((level, finding))) = (&room.shortfall, room.finding.clone()) {
            *self.levels.entry(level).or_default() += 1;
            if !self.hides_notes || level > Level::Note {
                let rule = &NO_FAILOVER_CAPACITY;
                self.rows.push(FindingRow {
                    kind: ObjectKind::Node,
                    namespace: String::new(),
                    name: shortfall.node.clone(),
                    message: format!("{}: {}. {}", rule.id, finding.effect, finding.remedy),
                    origin: None,
                    found: RuleFinding { rule, level, exempt: false, finding },
                });
            }
        }
        self.room = Some(room);
    }

    /// Returns the sentence on the room to fail over, unless that is a finding.
    pub(super) fn room_text(&self) -> Option<&str> {
        self.room.as_ref().filter(|room| room.shortfall.is_none()).map(|room| room.text.as_str())
    }

    /// Moves everything that [`FindingsReport::add`] has put into `part` into this report.
    pub(super) fn append(&mut self, part: FindingsReport) {
        self.rows.extend(part.rows);
        self.unchecked.extend(part.unchecked);
        self.notices.extend(part.notices);
        self.exemptions.extend(part.exemptions);
        self.broken.extend(part.broken);
        self.workloads += part.workloads;
        self.configs += part.configs;
        for (level, number) in part.levels {
            *self.levels.entry(level).or_default() += number;
        }
    }

    /// Warns once of each exemption that ends soon, although named policies repeat the exemptions of `default`.
    pub fn warn_of_expiries<'a>(&mut self, policies: impl IntoIterator<Item = &'a Policy>, now: Timestamp) {
        let exemptions = policies.into_iter().flat_map(|policy| &policy.exemptions);
        self.notices.extend(exemptions.filter_map(|each| each.warning(now)).collect::<BTreeSet<_>>());
    }

    pub fn total_exempted(&self) -> usize {
        self.exemptions.len()
    }

    pub fn exempted_by_rule(&self) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        for exempted in &self.exemptions {
            *counts.entry(exempted.rule).or_default() += 1;
        }
        counts
    }

    pub fn worst(&self) -> Option<Level> {
        self.levels.keys().max().copied()
    }

    pub fn at_level(&self, level: Level) -> usize {
        self.levels.get(&level).copied().unwrap_or(0)
    }
}

/// Returns a title such as `Deployment/shop`.
pub(super) fn title(workload: &Workload) -> String {
    format!("{}/{}", workload.kind, clip(workload.meta.display_name(), MAX_NAME))
}

fn title_with_namespace(workload: &Workload) -> String {
    format!("{} in {}", title(workload), clip(&workload.meta.namespace, MAX_NAMESPACE))
}
