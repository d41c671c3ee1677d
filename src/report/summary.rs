//! The sentences that close a report, in the formats that people read.

use super::{Report, Untuned};
use crate::prevent::finding::Level;
use crate::text::count;

impl Report {
    pub(super) fn summary(&self) -> String {
        let mut summary =
            format!("{} in {}: {}.", count(self.workloads, "workload"), self.scope, self.totals());
        if self.total_exempted() > 0 {
            summary += &format!(" {} exempted.", count(self.total_exempted(), "finding"));
        }
        if self.other_objects > 0 {
            summary += &format!(" Passed over {} of other kinds.", count(self.other_objects, "object"));
        }
        if self.not_manifests > 0 {
            summary += &format!(" Passed over {} with no manifest.", count(self.not_manifests, "document"));
        }
        if !self.broken.is_empty() {
            summary += &format!(" {} in reading.", count(self.broken.len(), "error"));
        }
        summary
    }

    fn totals(&self) -> String {
        let deny = self.at_level(Level::Deny);
        let warn = self.at_level(Level::Warn);
        let note = self.at_level(Level::Note);
        if deny + warn + note > 0 {
            format!("{deny} deny, {warn} warn, {note} note")
        } else if self.unchecked.is_empty() {
            "no findings".into()
        } else {
            "no findings, but not everything was checked".into()
        }
    }
}

impl Untuned {
    pub(super) fn sentence(&self) -> String {
        let Untuned { namespace, kind, name, pods } = self;
        let pods = count(pods.len(), "running Pod");
        format!(
            "{kind}/{name} in {namespace} has {pods} with the default tolerations; run: outlive tune -n {namespace}"
        )
    }
}
