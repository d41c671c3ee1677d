//! Runs the rules on a workload under a policy. Every verdict of the product comes from here.

use jiff::Timestamp;

use crate::model::facts::storage::Claim;
use crate::model::facts::{DeadPod, Facts, Table};
use crate::model::failover::Obstacles;
use crate::model::object::meta::IGNORE_ANNOTATION;
use crate::model::workload::Workload;
use crate::prevent::finding::{Finding, Level};
use crate::prevent::policy::{Policy, User};
use crate::prevent::rules::{self, Rule, Subject};
use crate::prevent::tuning::Change;
use crate::text::{did_you_mean, quoted};

#[derive(Clone, Copy)]
pub struct Engine<'a> {
    pub policy: &'a Policy,
    pub facts: &'a Facts,
    /// Claims that are newer than `facts`.
    pub fresh: &'a Table<Claim>,
    pub user: Option<&'a User>,
    pub now: Timestamp,
}

/// A finding with its rule and the policy's word on it.
#[derive(Debug, Clone, PartialEq)]
pub struct Judged {
    pub rule: &'static Rule,
    pub level: Level,
    pub exempt: bool,
    pub finding: Finding,
}

impl Judged {
    pub fn reaches_the_client(&self) -> bool {
        !self.exempt && self.level >= Level::Warn
    }

    pub fn message(&self, workload: &Workload) -> String {
        self.finding.message(self.rule.id, workload)
    }
}

impl Engine<'_> {
    /// The findings that are reported on this object, exempted ones included.
    pub fn judge(&self, workload: &Workload) -> Vec<Judged> {
        if !workload.is_reported() || !workload.has_template {
            return Vec::new();
        }
        let subject = self.subject(workload);
        rules::ALL.iter().filter_map(|rule| self.apply(rule, &subject)).collect()
    }

    /// The toleration edits for a new Pod. `source` is the workload behind it, where that is known.
    pub fn tuning(&self, pod: &Workload, source: Option<&Workload>) -> Vec<Change> {
        self.tuning_with(pod, &Obstacles::of(pod, self.facts, self.fresh), source)
    }

    pub fn tuning_with(
        &self,
        pod: &Workload,
        obstacles: &Obstacles,
        source: Option<&Workload>,
    ) -> Vec<Change> {
        if !self.tunes(pod, source) {
            return Vec::new();
        }
        self.policy.tuning.decide(pod, obstacles, source).unwrap_or_default()
    }

    /// Tuning is the fix of `slow-eviction`, so what turns that rule off turns it off too.
    pub fn tunes(&self, pod: &Workload, source: Option<&Workload>) -> bool {
        let rule = &rules::SLOW_EVICTION;
        let is_exempt = self.exempts(rule, pod) || source.is_some_and(|source| self.exempts(rule, source));
        !is_exempt && self.policy.level(rule, &Finding::default(), self.facts) != Level::Ignore
    }

    /// The finding on an update that starts a rollout while this Pod is on a dead node.
    pub fn rollout(&self, workload: &Workload, dead_pod: &DeadPod) -> Option<Judged> {
        let subject = Subject { dead_pod: Some(dead_pod), ..self.subject(workload) };
        self.apply(&rules::ROLLOUT_WOULD_HANG, &subject)
    }

    fn subject<'a>(&'a self, workload: &'a Workload) -> Subject<'a> {
        Subject::new(workload, self.facts, self.fresh, &self.policy.tuning)
    }

    fn apply(&self, rule: &'static Rule, subject: &Subject) -> Option<Judged> {
        let finding = (rule.check)(subject)?;
        let level = self.policy.level(rule, &finding, self.facts);
        if level == Level::Ignore {
            return None;
        }
        Some(Judged { rule, level, exempt: self.exempts(rule, subject.workload), finding })
    }

    fn exempts(&self, rule: &Rule, workload: &Workload) -> bool {
        let policy = self.policy;
        let pod_rule = rule == &rules::BARE_POD || rule == &rules::ONE_OFF_POD;
        (policy.builtin_exemptions && pod_rule && is_made_by_a_tool(workload))
            || (policy.annotation_exemptions && workload.ignored_rules().any(|id| id == rule.id))
            || policy.exemptions.iter().any(|each| each.covers(rule, workload, self.user, self.now))
    }

    /// Why a workload's ignore annotation does less than its author thinks.
    pub fn annotation_complaint(&self, workload: &Workload) -> Option<String> {
        let mut ids = workload.ignored_rules().peekable();
        if ids.peek().is_some() && !self.policy.annotation_exemptions {
            return Some(format!(
                "{IGNORE_ANNOTATION} has no effect: the policy sets annotationExemptions: false"
            ));
        }
        let id = ids.find(|id| rules::by_id(id).is_none())?;
        Some(format!(
            "{IGNORE_ANNOTATION} names the unknown rule {}{}",
            quoted(id),
            did_you_mean(id, rules::ids())
        ))
    }
}

/// A Helm hook, a Velero restore, or the Pod behind `kubectl run -it` or `kubectl debug --copy-to`.
fn is_made_by_a_tool(pod: &Workload) -> bool {
    pod.meta.annotations.has("helm.sh/hook")
        || pod.meta.labels.has("velero.io/restore-name")
        || pod.meta.managed.debug_copy
        || pod.pod().containers.iter().any(|container| container.stdin && container.stdin_once)
}
