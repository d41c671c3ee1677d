//! Tells the user who labels a namespace which findings its existing workloads would get.

use std::collections::BTreeMap;

use jiff::Timestamp;
use outlive_model::facts::{Facts, Table};
use outlive_model::object::meta::{Meta, MetaOnly};
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::text::{clip, count};
use outlive_model::workload::Workload;

use super::cached::CachedCluster;
use super::mode::{NamespaceMode, OptIn};
use super::reply::Reply;
use super::review::{AdmissionRequest, Operation};
use crate::engine::RuleEngine;
use crate::finding::Level;

const EXAMPLES: usize = 3;
const MAX_EXAMPLE_NAME: usize = 36;
const MAX_NAMESPACE_NAME: usize = 63;

pub struct NamespacePreview {
    namespace: String,
    opt_in: OptIn,
    choice: Option<OnNodeLoss>,
    mistake: Option<String>,
    /// If the request's choice is not in the cache, this is a copy of the cache's facts that has it.
    own_facts: Option<Facts>,
    now: Timestamp,
    /// The new labels may be stricter than the old ones, so the server must list the namespace's workloads.
    pub needs_workloads: bool,
    workloads: usize,
    affected: usize,
    by_level_and_rule: BTreeMap<(Level, &'static str), RuleTally>,
}

#[derive(Default)]
struct RuleTally {
    workloads: usize,
    examples: Vec<String>,
}

impl NamespacePreview {
    /// Returns `None` if the namespace has no mode with its new labels.
    pub fn of(
        request: &AdmissionRequest,
        namespace: &Meta,
        default: Option<NamespaceMode>,
        now: Timestamp,
    ) -> Option<NamespacePreview> {
        let opt_in = OptIn::of_namespace(namespace, default)?;
        let old = request.old::<MetaOnly>().and_then(|old| OptIn::of_namespace(&old.metadata, default));
        let may_be_stricter = old.is_none_or(|old| opt_in.mode > old.mode || opt_in.policy != old.policy);
        Some(NamespacePreview {
            namespace: namespace.name.clone(),
            opt_in,
            choice: OnNodeLoss::of(namespace),
            mistake: OnNodeLoss::mistake(namespace),
            own_facts: None,
            now,
            needs_workloads: request.operation == Operation::Update && may_be_stricter,
            workloads: 0,
            affected: 0,
            by_level_and_rule: BTreeMap::new(),
        })
    }

    pub fn add(&mut self, cached: &CachedCluster, workload: &Workload) {
        if !workload.is_reported() {
            return;
        }
        let cached_choice = cached.facts.namespace_choices.get("", &self.namespace).copied();
        if self.own_facts.is_none() && cached_choice != self.choice {
            let facts = self.own_facts.insert(cached.facts.clone());
            facts.namespace_choices.set("", &self.namespace, self.choice);
        }
        let policy = cached.policies.get(self.opt_in.policy.as_deref());
        let engine = RuleEngine {
            policy,
            facts: self.own_facts.as_ref().unwrap_or(&cached.facts),
            fresh_claims: &Table::default(),
            user: None,
            now: self.now,
        };
        let mut findings = engine.findings(workload);
        findings.retain(|each| each.reaches_the_client());
        self.workloads += 1;
        if !findings.is_empty() {
            self.affected += 1;
        }
        for finding in findings {
            let tally = self.by_level_and_rule.entry((finding.level, finding.rule.id)).or_default();
            tally.workloads += 1;
            if tally.examples.len() < EXAMPLES {
                tally.examples.push(format!(
                    "{}/{}",
                    workload.kind,
                    clip(&workload.meta.name, MAX_EXAMPLE_NAME)
                ));
            }
        }
    }

    /// `unread` names the resources that could not be listed in time.
    pub fn reply(&self, cached: &CachedCluster, unread: &[&str]) -> Reply {
        let mut lines = cached.complaints(&self.opt_in);
        lines.extend(self.mistake.clone());
        if self.affected > 0 {
            lines.push(format!(
                "{} of {} would get a finding if applied under enforce. What runs now is not touched. \
                 Details: outlive scan -n {}",
                self.affected,
                count(self.workloads, "existing workload"),
                clip(&self.namespace, MAX_NAMESPACE_NAME),
            ));
        }
        for ((level, rule), tally) in self.by_level_and_rule.iter().rev() {
            let mut line = format!("{rule} ({}): {}", level.name(), tally.examples.join(", "));
            if tally.workloads > EXAMPLES {
                line += &format!(" and {} more", tally.workloads - EXAMPLES);
            }
            lines.push(line);
        }
        if !unread.is_empty() {
            lines.push(format!("this preview is partial; not read in time: {}", unread.join(", ")));
        }
        Reply::allow(lines)
    }
}
