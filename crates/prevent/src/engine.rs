//! Runs the rules on a workload under a policy. The webhook and every command get their findings from here.

use jiff::Timestamp;
use outlive_model::facts::storage::Claim;
use outlive_model::facts::{DeadPod, Facts, Table};
use outlive_model::failover::FailoverObstacles;
use outlive_model::object::meta::IGNORE_ANNOTATION;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::text::{did_you_mean, quoted};
use outlive_model::vendors::{self, Vendor};
use outlive_model::workload::Workload;

use crate::capacity::{Demand, Shortfall};
use crate::finding::{Finding, Level};
use crate::policy::{Policy, User};
use crate::rules::{self, Rule, RuleInput};
use crate::spreading;
use crate::tuning::TolerationChange;

#[derive(Clone, Copy)]
pub struct RuleEngine<'a> {
    pub policy: &'a Policy,
    pub facts: &'a Facts,
    /// These claims are newer than `facts`, and take precedence.
    pub fresh_claims: &'a Table<Claim>,
    pub user: Option<&'a User>,
    pub now: Timestamp,
}

/// This is a finding with its rule, and with the level and the exemption that the policy gives it.
#[derive(Debug, Clone, PartialEq)]
pub struct RuleFinding {
    pub rule: &'static Rule,
    pub level: Level,
    pub exempt: bool,
    pub finding: Finding,
}

pub struct AppliedExemption<'a> {
    pub by: &'static str,
    pub reason: Option<&'a str>,
    pub until: Option<Timestamp>,
}

impl RuleFinding {
    pub fn reaches_the_client(&self) -> bool {
        !self.exempt && self.level >= Level::Warn
    }

    pub fn message(&self, workload: &Workload) -> String {
        self.finding.message(self.rule.id, workload)
    }
}

impl RuleEngine<'_> {
    /// Returns the findings on this object, including the exempted ones.
    pub fn findings(&self, workload: &Workload) -> Vec<RuleFinding> {
        if !workload.is_reported() || !workload.has_template {
            return Vec::new();
        }
        let input = self.input(workload);
        if let Some(database) = vendors::of_database_kind(workload.kind).and_then(Vendor::database_kind) {
            let findings = rules::database::findings(&input, database).into_iter();
            return findings.filter_map(|(rule, finding)| self.with_level(rule, workload, finding)).collect();
        }
        rules::ALL.iter().filter_map(|rule| self.apply(rule, &input)).collect()
    }

    /// Returns [`RuleEngine::findings`] without the note on `slow-eviction` if the webhook tunes the workload's
    /// Pods.
    pub fn findings_for_a_report(&self, workload: &Workload) -> Vec<RuleFinding> {
        let namespace = &workload.meta.namespace;
        let mut found = self.findings(workload);
        if self.facts.is_at_enforce(namespace) && namespace != "kube-system" {
            found.retain(|each| each.rule != &rules::SLOW_EVICTION || each.level > Level::Note);
        }
        found
    }

    /// Returns the changes to a new Pod's tolerations. `source` is the Pod's workload, if that is known.
    pub fn tuning(&self, pod: &Workload, source: Option<&Workload>) -> Vec<TolerationChange> {
        self.tuning_under(
            pod,
            source,
            self.facts.nearest_choice(pod, source.and_then(OnNodeLoss::of_workload)),
        )
    }

    pub fn tuning_under(
        &self,
        pod: &Workload,
        source: Option<&Workload>,
        choice: Option<OnNodeLoss>,
    ) -> Vec<TolerationChange> {
        self.tuning_with(pod, &self.obstacles(pod).under(choice), source)
    }

    pub fn tuning_with(
        &self,
        pod: &Workload,
        obstacles: &FailoverObstacles,
        source: Option<&Workload>,
    ) -> Vec<TolerationChange> {
        if !self.tunes(pod, source) {
            return Vec::new();
        }
        self.policy.tuning.decide(pod, obstacles, source).unwrap_or_default()
    }

    /// Tuning is the fix for `slow-eviction`, so whatever turns that rule off also turns tuning off.
    pub fn tunes(&self, pod: &Workload, source: Option<&Workload>) -> bool {
        self.is_on(&rules::SLOW_EVICTION, pod, source)
    }

    /// Returns whether a new Pod, or the Pods of a template, get a preference for separate nodes. Spreading is the fix
    /// for `unspread-replicas`, so whatever turns that rule off also turns spreading off.
    pub fn spreads(&self, workload: &Workload, source: Option<&Workload>) -> bool {
        self.policy.spreads_replicas
            && self.is_on(&rules::UNSPREAD_REPLICAS, workload, source)
            && spreading::applies_to(workload, &self.obstacles(workload))
    }

    fn is_on(&self, rule: &Rule, pod: &Workload, source: Option<&Workload>) -> bool {
        let is_exempt = self.exempts(rule, pod) || source.is_some_and(|source| self.exempts(rule, source));
        !is_exempt && self.policy.level(rule, &Finding::default(), self.facts) != Level::Ignore
    }

    /// Returns whether the policy asks for this Pod to be rewritten.
    pub fn rewrites(&self, pod: &Workload) -> bool {
        self.policy.rewrites
            && pod.is_ownerless_pod()
            && self.findings(pod).iter().any(|found| found.rule == &rules::BARE_POD && !found.exempt)
    }

    /// Returns the finding on an update that starts a rollout while `dead_pod` is on a dead node.
    pub fn rollout(&self, workload: &Workload, dead_pod: &DeadPod) -> Option<RuleFinding> {
        let input = RuleInput { dead_pod: Some(dead_pod), ..self.input(workload) };
        self.apply(&rules::ROLLOUT_WOULD_HANG, &input)
    }

    /// Returns the room that a workload asks for. `json` is the object that `workload` was read from.
    pub fn demand(&self, workload: &Workload, json: &str) -> Option<Demand> {
        Demand::of(workload, json, &self.obstacles(workload), self.choice_for_the_rules(workload))
    }

    /// Returns the finding on a change to the workload that causes this shortfall.
    pub fn capacity(&self, workload: &Workload, shortfall: &Shortfall) -> Option<RuleFinding> {
        let input = RuleInput { shortfall: Some(shortfall), ..self.input(workload) };
        self.apply(&rules::NO_FAILOVER_CAPACITY, &input)
    }

    fn input<'a>(&'a self, workload: &'a Workload) -> RuleInput<'a> {
        let obstacles = self.obstacles(workload).under(self.choice_for_the_rules(workload));
        RuleInput::new(workload, self.facts, obstacles, &self.policy.tuning)
    }

    fn obstacles(&self, workload: &Workload) -> FailoverObstacles {
        FailoverObstacles::of(workload, self.facts, self.fresh_claims)
    }

    /// Under `annotationExemptions: false`, no annotation can take a finding or a denial away.
    fn choice_for_the_rules(&self, workload: &Workload) -> Option<OnNodeLoss> {
        if self.policy.annotation_exemptions { self.facts.on_node_loss(workload) } else { None }
    }

    fn apply(&self, rule: &'static Rule, input: &RuleInput) -> Option<RuleFinding> {
        self.with_level(rule, input.workload, (rule.check)(input)?)
    }

    fn with_level(&self, rule: &'static Rule, workload: &Workload, finding: Finding) -> Option<RuleFinding> {
        let depends_on_a_variable =
            workload.unknown_fields.iter().any(|field| field.starts_with(&finding.pointer));
        let level = self.policy.level(rule, &finding, self.facts);
        if level == Level::Ignore || depends_on_a_variable {
            return None;
        }
        let exempt = self.exempts(rule, workload) || self.is_accepted(rule, &finding, workload);
        Some(RuleFinding { rule, level, exempt, finding })
    }

    /// Acceptance is no exemption from the rule itself, so it leaves the tuning on.
    fn is_accepted(&self, rule: &Rule, finding: &Finding, workload: &Workload) -> bool {
        self.choice_for_the_rules(workload) == Some(OnNodeLoss::Accept)
            && rules::can_be_accepted(rule, finding)
    }

    /// Returns why a finding is not reported.
    pub fn exemption_of<'a>(
        &'a self,
        found: &RuleFinding,
        workload: &'a Workload,
    ) -> Option<AppliedExemption<'a>> {
        if let Some(exemption) = self.exemption(found.rule, workload) {
            return Some(exemption);
        }
        if !self.is_accepted(found.rule, &found.finding, workload) {
            return None;
        }
        let reason = annotated_reason(workload).unwrap_or("it has outlive.dev/on-node-loss: accept");
        Some(AppliedExemption { by: "accepted", reason: Some(reason), until: None })
    }

    fn exempts(&self, rule: &Rule, workload: &Workload) -> bool {
        self.exemption(rule, workload).is_some()
    }

    /// Returns what exempts a workload from a rule. If several exemptions apply, it returns the one that lasts
    /// longest.
    fn exemption<'a>(&'a self, rule: &Rule, workload: &'a Workload) -> Option<AppliedExemption<'a>> {
        let policy = self.policy;
        let pod_rule = rule == &rules::BARE_POD || rule == &rules::ONE_OFF_POD;
        if policy.builtin_exemptions && pod_rule && is_made_by_a_tool(workload) {
            return Some(AppliedExemption {
                by: "built-in",
                reason: Some("a known tool made it"),
                until: None,
            });
        }
        if policy.annotation_exemptions && workload.ignored_rules().any(|id| id == rule.id) {
            return Some(AppliedExemption {
                by: "annotation",
                reason: annotated_reason(workload),
                until: None,
            });
        }
        let covering =
            policy.exemptions.iter().filter(|each| each.covers(rule, workload, self.user, self.now));
        let exemption = covering.max_by_key(|each| each.until.unwrap_or(Timestamp::MAX))?;
        Some(AppliedExemption { by: "policy", reason: exemption.reason.as_deref(), until: exemption.until })
    }

    /// Returns why a workload's annotations do not work as its author expects.
    pub fn annotation_complaints(&self, workload: &Workload) -> Vec<String> {
        self.ignore_complaint(workload).into_iter().chain(OnNodeLoss::mistake_of_workload(workload)).collect()
    }

    fn ignore_complaint(&self, workload: &Workload) -> Option<String> {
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

fn annotated_reason(workload: &Workload) -> Option<&str> {
    [&workload.meta, &workload.template.metadata]
        .into_iter()
        .find_map(|meta| meta.annotations.get("outlive.dev/reason"))
}

/// Recognises a Helm hook, a Velero restore, and the Pod of `kubectl run -it` or `kubectl debug --copy-to`.
fn is_made_by_a_tool(pod: &Workload) -> bool {
    pod.meta.annotations.has("helm.sh/hook")
        || pod.meta.labels.has("velero.io/restore-name")
        || pod.meta.managed.debug_copy
        || pod.pod_spec().containers.iter().any(|container| container.stdin && container.stdin_once)
}
