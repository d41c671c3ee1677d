//! Admits a bare Pod that will become a Deployment. `/mutate` marks the Pod, and `/validate` tells its creator.

use outlive_model::ObjectKind;
use outlive_model::text::clip;
use outlive_model::workload::Workload;
use serde_json::Value;

use super::decide;
use super::review::AdmissionRequest;
use super::verdict::{Action, AdmissionVerdict, InvolvedObject, RuleAction};
use crate::engine::RuleEngine;
use crate::finding::{Level, MAX_MESSAGE};
use crate::rewrite::mark::{RewriteMark, RewritePermission};
use crate::rewrite::stored::{self, NeededWrite};
use crate::rewrite::{self, RewriteOptions, RewriteRefusal};
use crate::rules::BARE_POD;

const MAX_NAME_SHOWN: usize = 48;

pub struct Rewriting<'a> {
    pub engine: RuleEngine<'a>,
    pub request: &'a AdmissionRequest<'a>,
    pub pod: &'a Workload,
    pub rewriter_installed: bool,
    /// The name is too long for this cluster's Deployment controller.
    pub name_too_long: bool,
    pub existing: &'a ExistingDeployment,
}

/// This is what the lookup found out about the Deployment that has the Pod's name.
#[derive(Default)]
pub enum ExistingDeployment {
    #[default]
    None,
    Found(Value),
    /// The Deployment exists, and the Pod's creator has permission to update it.
    Updatable(Value),
    /// The lookup failed.
    Unknown,
}

impl ExistingDeployment {
    fn found(&self) -> Option<&Value> {
        match self {
            ExistingDeployment::Found(deployment) | ExistingDeployment::Updatable(deployment) => {
                Some(deployment)
            }
            ExistingDeployment::None | ExistingDeployment::Unknown => None,
        }
    }
}

struct RewritePlan {
    pod: Value,
    deployment: Value,
    options: RewriteOptions,
    need: NeededWrite,
}

impl RewritePlan {
    /// Returns whether `/mutate` marked the Pod for this plan. Without a mark, the Pod would start as a bare Pod.
    /// With too weak a permission in its mark, it would wait for ever.
    fn is_marked(&self) -> bool {
        RewriteMark::of(&self.pod).is_some_and(|mark| {
            self.need != NeededWrite::Update || mark.permission == RewritePermission::Update
        })
    }
}

impl Rewriting<'_> {
    /// Marks the Pod. A Pod that cannot be rewritten gets no mark, and [`Rewriting::validate`] denies it.
    pub fn mutate(&self) -> AdmissionVerdict {
        let Ok(RewritePlan { pod, options, need, .. }) = self.plan() else {
            return AdmissionVerdict::default();
        };
        let permission = match (need, self.existing) {
            (NeededWrite::Create, _) => RewritePermission::Create,
            // An unchanged Pod also gets this permission if its creator has it, since it may be edited while it
            // waits.
            (NeededWrite::Update, _) | (NeededWrite::Nothing, ExistingDeployment::Updatable(_)) => {
                RewritePermission::Update
            }
            (NeededWrite::Nothing, _) => RewritePermission::Keep,
        };
        let mark = RewriteMark { permission, requested_by: self.request.user.username.clone(), options };
        AdmissionVerdict { patch: mark.patch(&pod), ..AdmissionVerdict::default() }
    }

    /// `patched` says whether the patch of [`Rewriting::mutate`] was meant to be applied.
    pub fn validate(&self, patched: bool) -> AdmissionVerdict {
        let name = clip(self.pod.meta.display_name(), MAX_NAME_SHOWN);
        let deny = |refusal: RewriteRefusal| {
            let message = format!("Pod/{name} is lost with its node, and cannot be rewritten: {refusal}");
            AdmissionVerdict {
                actions: vec![self.rule_action(Action::Deny, &message)],
                ..AdmissionVerdict::default()
            }
        };
        let plan = match self.plan() {
            Ok(plan) => plan,
            Err(refusal) => return deny(refusal),
        };
        if patched && !plan.is_marked() {
            return deny(RewriteRefusal::NotMarked);
        }
        let read = |object: &Value| {
            let mut workload = Workload::read(ObjectKind::Deployment, object).ok()?;
            workload.meta.namespace.clone_from(&self.pod.meta.namespace);
            Some(workload)
        };
        let mut verdict = match (read(&plan.deployment), self.existing.found()) {
            (None, _) => AdmissionVerdict::default(),
            (Some(new), None) => decide::creation(self.engine, &new),
            (Some(new), Some(old)) => decide::update(self.engine, &new, || read(old)),
        };
        if verdict.action() != Some(Action::Deny) {
            let outcome = match (patched, plan.need) {
                (false, _) => {
                    format!("would become Deployment {name}, so that it comes back when its node dies")
                }
                (true, NeededWrite::Create) => format!(
                    "will become Deployment {name} once the rewriter gets to it, and then outlives its node"
                ),
                (true, NeededWrite::Update) => {
                    format!("will update Deployment {name} once the rewriter gets to it")
                }
                (true, NeededWrite::Nothing) => {
                    format!("matches Deployment {name}, which will stay as it is")
                }
            };
            let message = format!("Pod/{name} {outcome}. To remove it, delete the Deployment");
            verdict.actions.insert(0, self.rule_action(Action::Rewrite, &message));
        }
        verdict
    }

    fn plan(&self) -> Result<RewritePlan, RewriteRefusal> {
        if !self.rewriter_installed {
            return Err(RewriteRefusal::NoRewriter);
        }
        if self.name_too_long {
            return Err(RewriteRefusal::NameTooLong);
        }
        let pod = self.request.object().ok_or(RewriteRefusal::Unreadable)?;
        rewrite::check_unmanaged(&pod)?;
        let options = RewriteOptions {
            single_node_volume: rewrite::needs_recreate(
                &self.engine.facts.mounts(self.pod, self.engine.fresh_claims),
            ),
            cluster_default: Some(self.engine.policy.tuning.cluster_default),
        };
        let deployment = rewrite::convert(&pod, options)?;
        if matches!(self.existing, ExistingDeployment::Unknown) {
            return Err(RewriteRefusal::LookupFailed);
        }
        Ok(RewritePlan {
            need: stored::needed_write(&deployment, self.existing.found())?,
            pod,
            deployment,
            options,
        })
    }

    fn rule_action(&self, action: Action, message: &str) -> RuleAction {
        let message = clip(&format!("{}: {message}", BARE_POD.id), MAX_MESSAGE);
        RuleAction {
            action,
            rule: &BARE_POD,
            level: Level::Deny,
            message,
            about: InvolvedObject::to(self.pod),
        }
    }
}
