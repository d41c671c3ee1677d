//! The two halves of admitting a Pod that is to become a Deployment: marking it, and telling its creator.

use outlive_model::ObjectKind;
use outlive_model::text::clip;
use outlive_model::workload::Workload;
use serde_json::Value;

use super::judge;
use super::review::Request;
use super::verdict::{Act, Action, Reference, Verdict};
use crate::engine::Engine;
use crate::finding::{Level, MAX_MESSAGE};
use crate::rewrite::mark::{Mark, Right};
use crate::rewrite::stored::{self, Need};
use crate::rewrite::{self, Options, Refusal};
use crate::rules::BARE_POD;

const MAX_NAME_SHOWN: usize = 48;

pub struct Rewriting<'a> {
    pub engine: Engine<'a>,
    pub request: &'a Request<'a>,
    pub pod: &'a Workload,
    pub rewriter_installed: bool,
    /// The name is too long for this cluster's Deployment controller.
    pub name_too_long: bool,
    pub existing: &'a Existing,
}

/// The Deployment that has the Pod's name.
#[derive(Default)]
pub enum Existing {
    #[default]
    None,
    Found(Value),
    /// Found, and the Pod's creator is known to have the right to update it.
    Updatable(Value),
    /// The look-up failed.
    Unknown,
}

impl Existing {
    fn found(&self) -> Option<&Value> {
        match self {
            Existing::Found(deployment) | Existing::Updatable(deployment) => Some(deployment),
            Existing::None | Existing::Unknown => None,
        }
    }
}

struct Plan {
    pod: Value,
    deployment: Value,
    options: Options,
    need: Need,
}

impl Plan {
    /// Whether the mutating call marked the Pod for this plan. Unmarked it would start bare, and with too
    /// weak a mark it would wait for ever.
    fn is_marked(&self) -> bool {
        Mark::of(&self.pod).is_some_and(|mark| self.need != Need::Update || mark.right == Right::Update)
    }
}

impl Rewriting<'_> {
    /// A Pod that cannot be rewritten is left unmarked, for [`Rewriting::validate`] to deny.
    pub fn mutate(&self) -> Verdict {
        let Ok(Plan { pod, options, need, .. }) = self.plan() else { return Verdict::default() };
        let right = match (need, self.existing) {
            (Need::Create, _) => Right::Create,
            // An unchanged Pod gets the right too where it can, because it may be edited while it waits.
            (Need::Update, _) | (Need::Nothing, Existing::Updatable(_)) => Right::Update,
            (Need::Nothing, _) => Right::Keep,
        };
        let mark = Mark { right, requested_by: self.request.user.username.clone(), options };
        Verdict { patch: mark.patch(&pod), ..Verdict::default() }
    }

    /// `patched` says whether the patch of [`Rewriting::mutate`] was meant to be applied.
    pub fn validate(&self, patched: bool) -> Verdict {
        let name = clip(self.pod.meta.display_name(), MAX_NAME_SHOWN);
        let plan = match self.plan() {
            Ok(plan) if patched && !plan.is_marked() => Err(Refusal::NotMarked),
            other => other,
        };
        let plan = match plan {
            Ok(plan) => plan,
            Err(refusal) => {
                let message = format!("Pod/{name} is lost with its node, and cannot be rewritten: {refusal}");
                return Verdict { acts: vec![self.act(Action::Deny, &message)], ..Verdict::default() };
            }
        };
        let read = |object: &Value| {
            let mut workload = Workload::read(ObjectKind::Deployment, object).ok()?;
            workload.meta.namespace.clone_from(&self.pod.meta.namespace);
            Some(workload)
        };
        let mut verdict = match (read(&plan.deployment), self.existing.found()) {
            (None, _) => Verdict::default(),
            (Some(new), None) => judge::creation(self.engine, &new),
            (Some(new), Some(old)) => judge::update(self.engine, &new, || read(old)),
        };
        if verdict.action() != Some(Action::Deny) {
            let outcome = match (patched, plan.need) {
                (false, _) => {
                    format!("would become Deployment {name}, so that it comes back when its node dies")
                }
                (true, Need::Create) => format!(
                    "will become Deployment {name} once the rewriter gets to it, and then outlives its node"
                ),
                (true, Need::Update) => format!("will update Deployment {name} once the rewriter gets to it"),
                (true, Need::Nothing) => format!("matches Deployment {name}, which will stay as it is"),
            };
            let message = format!("Pod/{name} {outcome}. To remove it, delete the Deployment");
            verdict.acts.insert(0, self.act(Action::Rewrite, &message));
        }
        verdict
    }

    fn plan(&self) -> Result<Plan, Refusal> {
        if !self.rewriter_installed {
            return Err(Refusal::NoRewriter);
        }
        if self.name_too_long {
            return Err(Refusal::NameTooLong);
        }
        let pod = self.request.object().ok_or(Refusal::Unreadable)?;
        rewrite::check_unmanaged(&pod)?;
        let options = Options {
            single_node_volume: rewrite::needs_recreate(
                &self.engine.facts.mounts(self.pod, self.engine.fresh),
            ),
            cluster_default: Some(self.engine.policy.tuning.cluster_default),
        };
        let deployment = rewrite::convert(&pod, options)?;
        if matches!(self.existing, Existing::Unknown) {
            return Err(Refusal::LookupFailed);
        }
        Ok(Plan { need: stored::need(&deployment, self.existing.found())?, pod, deployment, options })
    }

    fn act(&self, action: Action, message: &str) -> Act {
        let message = clip(&format!("{}: {message}", BARE_POD.id), MAX_MESSAGE);
        Act { action, rule: &BARE_POD, level: Level::Deny, message, about: Reference::to(self.pod) }
    }
}
