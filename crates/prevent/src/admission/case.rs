//! Decides on one request in a namespace that has opted in: first which lookups it needs, and then its answer.

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::facts::Table;
use outlive_model::facts::storage::Claim;
use outlive_model::object::storage;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::workload::{RolloutStrategy, Workload};

use super::answer::AdmissionAnswer;
use super::cached::CachedCluster;
use super::choice::{self, LookedUpWorkload};
use super::decide;
use super::growth::{RoomQuestion, ScaleUp, WorkloadChange};
use super::mode::{NamespaceMode, OptIn};
use super::review::{AdmissionRequest, Operation, ReviewedObject, WebhookKind};
use super::rewriting::{ExistingDeployment, Rewriting};
use super::rollout::{self, StartedRollout};
use super::target::WebhookSettings;
use super::verdict::{AdmissionVerdict, RuleAction};
use crate::capacity::Shortfall;
use crate::engine::RuleEngine;
use crate::{rewrite, spreading};

/// Since this minor version of Kubernetes, the Deployment controller shortens a ReplicaSet's name to fit.
const CUTS_NAMES_SINCE: u32 = 34;

pub struct AdmissionCase<'a> {
    pub hook: WebhookKind,
    pub request: &'a AdmissionRequest<'a>,
    pub settings: &'a WebhookSettings,
    pub opt_in: &'a OptIn,
    pub now: Timestamp,
}

/// The plan fixes the task before the lookups, because the cache may change while they run.
pub struct AdmissionPlan<'a> {
    task: AdmissionTask<'a>,
    pub needs: NeededLookups<'a>,
}

enum AdmissionTask<'a> {
    Admit,
    Unreadable(&'a str),
    Tune(&'a Workload),
    Rewrite(&'a Workload),
    /// The rollout is set if the request starts one, and a dead node could block it.
    CheckWorkload(&'a Workload, Option<StartedRollout>),
    CheckClaim(&'a storage::ClaimJson),
}

/// The webhook must ask the API server for these things. All objects are in the request's namespace.
#[derive(Debug, Default, PartialEq)]
pub struct NeededLookups<'a> {
    pub claims: Vec<&'a str>,
    /// The webhook lists the Deployments that mount this claim.
    pub users_of_claim: Option<&'a str>,
    /// The webhook lists the Pods that have these labels and are on a dead node.
    pub pods_matching: Option<String>,
    pub deployment: Option<&'a str>,
    /// The webhook asks whether the user may update that Deployment, if it exists.
    pub update_permission: bool,
    pub minor_version: bool,
    /// The webhook reads this controller of a new Pod, and the controller above it if there is one.
    pub controller: Option<(ObjectKind, &'a str)>,
}

impl NeededLookups<'_> {
    pub fn is_empty(&self) -> bool {
        *self == NeededLookups::default()
    }
}

/// Each field holds the answer to a lookup of [`NeededLookups`].
#[derive(Default)]
pub struct LookupResults {
    pub claims: Table<Claim>,
    pub users_of_claim: Vec<Workload>,
    pub pods: Vec<Workload>,
    pub deployment: ExistingDeployment,
    pub minor_version: Option<u32>,
    pub workload: LookedUpWorkload,
}

impl<'a> AdmissionCase<'a> {
    pub fn plan(&self, cached: &CachedCluster) -> AdmissionPlan<'a> {
        let task = self.task(cached);
        let needs = self.needs(&task, cached);
        AdmissionPlan { task, needs }
    }

    pub fn answer(
        &self,
        plan: &AdmissionPlan,
        cached: &CachedCluster,
        found: &LookupResults,
    ) -> AdmissionAnswer {
        let mode = self.mode(cached);
        let mut verdict = match &plan.task {
            AdmissionTask::Admit => AdmissionVerdict::default(),
            AdmissionTask::Unreadable(cause) => {
                return AdmissionAnswer::unreadable(self.settings, Some(mode), cause);
            }
            AdmissionTask::Tune(pod) => self.tune_and_spread(pod, cached, found),
            AdmissionTask::Rewrite(pod) => self.rewrite(pod, cached, found),
            AdmissionTask::CheckWorkload(workload, rollout) => {
                self.check_workload(workload, rollout.as_ref(), cached, found)
            }
            AdmissionTask::CheckClaim(claim) => self.check_claim(claim, cached, found),
        };
        if self.hook == WebhookKind::Validate {
            verdict.notices.extend(cached.complaints(self.opt_in));
            verdict.notices.extend(cached.facts.on_node_loss_warning(&self.request.namespace));
        }
        AdmissionAnswer::Checked { mode, verdict }
    }

    /// Returns what to ask the view of the capacity about the creation or the update of a workload.
    pub fn room_question(&self, cached: &CachedCluster) -> Option<RoomQuestion> {
        let no_claims = Table::default();
        let engine = self.engine(cached, &no_claims);
        WorkloadChange::written_by(engine, self.request)?.question(engine)
    }

    /// Returns what to ask the view of the capacity about a scale. `stored` is the JSON of the workload.
    pub fn room_question_for_scale(
        &self,
        cached: &CachedCluster,
        scale: &ScaleUp,
        stored: &str,
    ) -> Option<RoomQuestion> {
        let no_claims = Table::default();
        let engine = self.engine(cached, &no_claims);
        scale.change(engine, stored)?.question(engine)
    }

    pub fn action_on_shortfall(
        &self,
        cached: &CachedCluster,
        question: &RoomQuestion,
        shortfall: &Shortfall,
    ) -> Option<RuleAction> {
        question.action(self.engine(cached, &Table::default()), shortfall)
    }

    fn task(&self, cached: &CachedCluster) -> AdmissionTask<'a> {
        match (&self.request.item, self.hook) {
            (Err(cause), _) => AdmissionTask::Unreadable(cause),
            (Ok(ReviewedObject::Workload(workload)), _) => self.task_for_workload(workload, cached),
            (Ok(ReviewedObject::Claim(claim)), WebhookKind::Validate) => AdmissionTask::CheckClaim(claim),
            (Ok(_), _) => AdmissionTask::Admit,
        }
    }

    fn task_for_workload(&self, workload: &'a Workload, cached: &CachedCluster) -> AdmissionTask<'a> {
        let is_new_pod = workload.kind == ObjectKind::Pod && self.request.operation == Operation::Create;
        if is_new_pod && self.engine(cached, &Table::default()).rewrites(workload) {
            return AdmissionTask::Rewrite(workload);
        }
        match self.hook {
            WebhookKind::Mutate if is_new_pod => AdmissionTask::Tune(workload),
            WebhookKind::Mutate => AdmissionTask::Admit,
            WebhookKind::Validate => {
                AdmissionTask::CheckWorkload(workload, self.rollout_at_risk(workload, cached))
            }
        }
    }

    fn rollout_at_risk(&self, workload: &Workload, cached: &CachedCluster) -> Option<StartedRollout> {
        let recreates =
            workload.kind == ObjectKind::Deployment && workload.strategy == RolloutStrategy::Recreate;
        if !recreates || self.request.operation != Operation::Update || !cached.has_dead_nodes() {
            return None;
        }
        StartedRollout::started_by(self.request)
    }

    fn needs(&self, task: &AdmissionTask<'a>, cached: &CachedCluster) -> NeededLookups<'a> {
        let mut needs = NeededLookups::default();
        match *task {
            AdmissionTask::Admit | AdmissionTask::Unreadable(_) => {}
            AdmissionTask::Tune(pod) => {
                let no_claims = Table::default();
                let engine = self.engine(cached, &no_claims);
                let is_free_to_move = cached.facts.on_node_loss(pod) == Some(OnNodeLoss::Move);
                // The tuning itself checks the owner's kind. It is checked here only to save a lookup.
                if engine.policy.tuning.covers(pod, is_free_to_move) || engine.policy.spreads_replicas {
                    needs.claims = missing_claims(pod, cached);
                }
                let is_cached = cached.source_workload_of(pod).is_some();
                needs.controller =
                    choice::controller_to_look_up(engine, pod, is_cached, !needs.claims.is_empty());
            }
            AdmissionTask::Rewrite(pod) => {
                needs.claims = missing_claims(pod, cached);
                // With `generateName`, a Pod has no name yet.
                if !pod.meta.name.is_empty() {
                    needs.deployment = Some(&pod.meta.name);
                    needs.update_permission = self.hook == WebhookKind::Mutate && self.is_enforced(cached);
                }
                needs.minor_version = rewrite::name_needs_cutting(&pod.meta.name);
            }
            AdmissionTask::CheckWorkload(workload, ref rollout) => {
                if workload.should_move() {
                    needs.claims = missing_claims(workload, cached);
                }
                needs.pods_matching = rollout.as_ref().map(|rollout| rollout.selector.clone());
            }
            AdmissionTask::CheckClaim(claim) => {
                // One `kubectl apply` can send a claim before the watch has brought its Deployment.
                let name = &claim.metadata.name;
                if cached.users_of(&self.request.namespace, name).next().is_none() {
                    needs.users_of_claim = Some(name);
                }
            }
        }
        needs
    }

    fn tune_and_spread(
        &self,
        pod: &Workload,
        cached: &CachedCluster,
        found: &LookupResults,
    ) -> AdmissionVerdict {
        let engine = self.engine(cached, &found.claims);
        let source = match &found.workload {
            LookedUpWorkload::None => cached.source_workload_of(pod),
            LookedUpWorkload::Found(source) => Some(source.as_ref()),
            LookedUpWorkload::Unknown => None,
        };
        let mut verdict = if matches!(found.workload, LookedUpWorkload::Unknown) {
            decide::tune_with(pod, &engine.tuning_under(pod, None, None))
        } else {
            decide::tune(engine, pod, source)
        };
        if engine.spreads(pod, source)
            && let Some(written) = self.request.object()
        {
            verdict.actions.push(decide::spread(pod));
            verdict.patch.push(spreading::patch(pod, &written));
        }
        verdict
    }

    fn check_workload(
        &self,
        workload: &Workload,
        rollout: Option<&StartedRollout>,
        cached: &CachedCluster,
        found: &LookupResults,
    ) -> AdmissionVerdict {
        let engine = self.engine(cached, &found.claims);
        let mut verdict = decide::workload(engine, self.request, workload);
        let as_dead_pod = |pod| rollout::dead_pod(workload, pod, |node| cached.is_dead(node));
        if let Some(rollout) = rollout
            && let Some(dead_pod) = found.pods.iter().find_map(as_dead_pod)
            && let Some(rule_action) = decide::rollout(engine, workload, rollout, &dead_pod)
        {
            verdict.actions.push(rule_action);
        }
        verdict
    }

    fn check_claim(
        &self,
        claim: &storage::ClaimJson,
        cached: &CachedCluster,
        found: &LookupResults,
    ) -> AdmissionVerdict {
        let namespace = &self.request.namespace;
        let mut fresh = Table::default();
        fresh.set(namespace, &claim.metadata.name, Some(Claim::from(claim)));
        let engine = self.engine(cached, &fresh);
        if found.users_of_claim.is_empty() {
            decide::claim(engine, cached.users_of(namespace, &claim.metadata.name))
        } else {
            decide::claim(engine, found.users_of_claim.iter())
        }
    }

    fn rewrite(&self, pod: &Workload, cached: &CachedCluster, found: &LookupResults) -> AdmissionVerdict {
        let cluster_cuts_names = found.minor_version.is_some_and(|minor| minor >= CUTS_NAMES_SINCE);
        let rewriting = Rewriting {
            engine: self.engine(cached, &found.claims),
            request: self.request,
            pod,
            rewriter_installed: cached.has_rewriter(&self.settings.home),
            name_too_long: rewrite::name_needs_cutting(&pod.meta.name) && !cluster_cuts_names,
            existing: &found.deployment,
        };
        match self.hook {
            WebhookKind::Mutate => rewriting.mutate(),
            WebhookKind::Validate => rewriting.validate(self.is_enforced(cached)),
        }
    }

    /// Returns whether the webhook's patches take effect.
    fn is_enforced(&self, cached: &CachedCluster) -> bool {
        self.mode(cached) == NamespaceMode::Enforce
    }

    /// Returns at most `warn` if the policy cannot be read, because that policy might exempt the object or give it
    /// more seconds. The webhook changes and denies nothing on a guess, and at `warn` the client still learns why.
    fn mode(&self, cached: &CachedCluster) -> NamespaceMode {
        let mode = self.settings.mode(self.opt_in);
        if cached.policies.is_unreadable(self.opt_in.policy.as_deref()) {
            mode.min(NamespaceMode::Warn)
        } else {
            mode
        }
    }

    fn engine<'b>(&'b self, cached: &'b CachedCluster, fresh: &'b Table<Claim>) -> RuleEngine<'b> {
        let policy = cached.policies.get(self.opt_in.policy.as_deref());
        RuleEngine {
            policy,
            facts: &cached.facts,
            fresh_claims: fresh,
            user: Some(&self.request.user),
            now: self.now,
        }
    }
}

fn missing_claims<'a>(workload: &'a Workload, cached: &CachedCluster) -> Vec<&'a str> {
    let is_missing = |name: &&str| cached.facts.claims.get(&workload.meta.namespace, name).is_none();
    workload.pod_spec().claim_names().filter(is_missing).collect()
}
