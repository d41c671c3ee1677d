//! Sums up what a namespace's existing workloads would draw, for whoever sets its label.

use std::collections::BTreeMap;

use super::OptIn;
use crate::model::workload::Workload;
use crate::prevent::engine::Engine;
use crate::prevent::finding::Level;
use crate::text::{clip, count};

const EXAMPLES: usize = 3;

/// Whether the labels' change can bring findings that the namespace did not have to face before.
pub fn is_due(old: Option<&OptIn>, new: &OptIn) -> bool {
    old.is_none_or(|old| new.mode > old.mode || new.policy != old.policy)
}

#[derive(Default)]
pub struct Preview {
    workloads: usize,
    affected: usize,
    /// For each level and rule, how many workloads, and the first few of them.
    found: BTreeMap<(Level, &'static str), (usize, Vec<String>)>,
}

impl Preview {
    pub fn add(&mut self, engine: Engine, workload: &Workload) {
        if !workload.is_reported() {
            return;
        }
        let found: Vec<_> =
            engine.judge(workload).into_iter().filter(|each| each.reaches_the_client()).collect();
        self.workloads += 1;
        self.affected += usize::from(!found.is_empty());
        for judged in found {
            let (number, examples) = self.found.entry((judged.level, judged.rule.id)).or_default();
            *number += 1;
            if examples.len() < EXAMPLES {
                examples.push(format!("{}/{}", workload.kind, clip(&workload.meta.name, 36)));
            }
        }
    }

    /// `unread` names the resources that could not be listed in time.
    pub fn lines(&self, namespace: &str, unread: &[&str]) -> Vec<String> {
        let mut lines = Vec::new();
        if self.workloads > 0 {
            let (all, namespace) = (count(self.workloads, "existing workload"), clip(namespace, 63));
            lines.push(format!(
                "{} of {all} would draw a finding if applied under enforce. What runs now is not touched. \
                 Details: outlive scan -n {namespace}",
                self.affected
            ));
        }
        for ((level, rule), (number, examples)) in self.found.iter().rev() {
            let more =
                if *number > EXAMPLES { format!(" and {} more", number - EXAMPLES) } else { String::new() };
            lines.push(format!("{rule} ({}): {}{more}", level.name(), examples.join(", ")));
        }
        if !unread.is_empty() {
            lines.push(format!("this preview is partial; not read in time: {}", unread.join(", ")));
        }
        lines
    }
}
