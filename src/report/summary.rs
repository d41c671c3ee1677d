//! Writes the sentences that end a report, in the formats that people read.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use outlive_model::text::{clip, count};
use outlive_prevent::finding::Level;

use super::{ExemptedFinding, FindingRow, FindingsReport, UntunedWorkload};

impl FindingsReport {
    pub(super) fn summary(&self) -> String {
        let mut summary =
            format!("{} in {}: {}.", count(self.workloads, "workload"), self.scope, self.totals());
        if self.total_exempted() > 0 {
            summary += &format!(" {} exempted.", count(self.total_exempted(), "finding"));
        }
        if self.configs > 0 {
            summary += &format!(" Checked {} of outlive.", count(self.configs, "configuration"));
        }
        if self.other_objects > 0 {
            summary += &format!(" Skipped {} of other kinds.", count(self.other_objects, "object"));
        }
        if self.not_manifests > 0 {
            summary += &format!(" Skipped {} with no manifest.", count(self.not_manifests, "document"));
        }
        if !self.broken.is_empty() {
            summary += &format!(" {} while reading.", count(self.broken.len(), "error"));
        }
        summary
    }

    /// Says what the user should do first.
    pub(super) fn first_step(&self) -> Option<String> {
        let worst = self.worst_rule();
        if let Some((row, findings)) = worst
            && row.found.level > Level::Note
        {
            let rule = row.found.rule.id;
            return Some(format!(
                "First, {rule} ({}), starting with {}/{}: {}. For more: outlive explain {rule}",
                count(findings, "finding"),
                row.kind,
                clip(&row.name, 63),
                row.found.finding.remedy
            ));
        }
        if let Some(error) = self.broken.first() {
            return Some(format!("First, fix the error in {}.", error.file));
        }
        if !self.untuned.is_empty() {
            return Some("First, tune the running Pods: outlive tune -A".into());
        }
        if let Some(command) = self.next_command {
            return Some(format!("To check the rest, run: {command}"));
        }
        let (row, _) = worst?;
        Some(format!(
            "Every finding is a note. For the most common one: outlive explain {}",
            row.found.rule.id
        ))
    }

    /// A cluster with no finding can still be down for minutes, so a scan must not read as a verdict.
    pub(super) fn pointer_to_doctor(&self) -> Option<&'static str> {
        self.is_of_a_cluster.then_some(
            "A scan does not show whether the site is ready to lose a node. For that, run: outlive doctor",
        )
    }

    /// Picks the worst level, and within it the rule with the most findings. Returns that rule's first row, and the
    /// number of its findings.
    fn worst_rule(&self) -> Option<(&FindingRow, usize)> {
        let mut by_rule = BTreeMap::new();
        for row in &self.rows {
            let (_, findings) = by_rule.entry((row.found.level, row.found.rule.id)).or_insert((row, 0));
            *findings += 1;
        }
        by_rule
            .into_values()
            .max_by_key(|(row, findings)| (row.found.level, *findings, Reverse(row.found.rule.id)))
    }

    fn totals(&self) -> String {
        let deny = self.at_level(Level::Deny);
        let warn = self.at_level(Level::Warn);
        let note = self.at_level(Level::Note);
        if deny + warn + note > 0 {
            format!("{deny} deny, {warn} warn, {note} note")
        } else if self.workloads + self.configs == 0 {
            "nothing was checked".into()
        } else if self.unchecked.is_empty() {
            "no findings".into()
        } else {
            "no findings, but not everything was checked".into()
        }
    }
}

impl ExemptedFinding {
    pub(super) fn sentence(&self) -> String {
        let ExemptedFinding { rule, kind, namespace, name, by, reason, until } = self;
        let until = until.map_or("with no end".into(), |until| format!("until {until:.0}"));
        format!(
            "{kind}/{name} in {namespace} from {rule} ({by}), {until}: {}",
            reason.as_deref().unwrap_or("no reason is given")
        )
    }
}

impl UntunedWorkload {
    pub(super) fn sentence(&self) -> String {
        let UntunedWorkload { namespace, kind, name, pods } = self;
        let pods = count(pods.len(), "running Pod");
        format!(
            "{kind}/{name} in {namespace} has {pods} with the default tolerations; run: outlive tune -n {namespace}"
        )
    }
}
