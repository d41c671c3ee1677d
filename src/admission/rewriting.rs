//! The two halves of admitting a Pod that is to become a Deployment: marking it, and telling its author.

use serde_json::Value;

use super::judge;
use super::review::Request;
use super::verdict::{Act, Action, Reference, Verdict};
use crate::engine::Engine;
use crate::finding::{Level, MAX_MESSAGE};
use crate::rewrite::mark::Mark;
use crate::rewrite::stored::{self, Need};
use crate::rewrite::{self, Options, Refusal};
use crate::rules::BARE_POD;
use crate::text::clip;
use crate::workload::{Kind, Workload};

/// Whether the policy asks for this Pod to be rewritten.
pub fn is_wanted(engine: Engine, pod: &Workload) -> bool {
    engine.policy.rewrites
        && pod.is_ownerless_pod()
        && engine.judge(pod).iter().any(|judged| judged.rule == &BARE_POD && !judged.exempt)
}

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
pub enum Existing {
    None,
    Found(Value),
    /// The look-up failed. The Pod is marked as for a new Deployment, and the rewriter looks again.
    Unknown,
}

impl Existing {
    fn found(&self) -> Option<&Value> {
        if let Existing::Found(deployment) = self { Some(deployment) } else { None }
    }
}

struct Plan {
    pod: Value,
    deployment: Value,
    options: Options,
    need: Need,
}

impl Rewriting<'_> {
    /// A Pod that cannot be rewritten is left unmarked, for [`Rewriting::validate`] to deny.
    pub fn mutate(&self) -> Verdict {
        let Ok(Plan { pod, options, need, .. }) = self.plan() else { return Verdict::default() };
        let mark = Mark {
            may_update: need == Need::Update,
            requested_by: self.request.user.username.clone(),
            options,
        };
        Verdict { patch: mark.patch(&pod), ..Verdict::default() }
    }

    /// `patched` says whether the patch of [`Rewriting::mutate`] was meant to be applied.
    pub fn validate(&self, patched: bool) -> Verdict {
        let name = clip(self.pod.meta.display_name(), 48);
        let plan = match self.plan() {
            // The mutating call failed open, so admitting the Pod would start it.
            Ok(plan) if patched && Mark::of(&plan.pod).is_none() => {
                return judge::workload(self.engine, self.request, self.pod);
            }
            Ok(plan) => plan,
            Err(refusal) => {
                let message = format!("Pod/{name} is lost with its node, and cannot be rewritten: {refusal}");
                return Verdict { acts: vec![self.act(Action::Deny, &message)], ..Verdict::default() };
            }
        };
        let read = |object: &Value| {
            let mut workload = Workload::read(Kind::Deployment, object).ok()?;
            workload.meta.namespace.clone_from(&self.pod.meta.namespace);
            Some(workload)
        };
        let change = |new: Workload| {
            judge::change(self.engine, &new, self.existing.found().map(|old| move || read(old)))
        };
        let mut verdict = read(&plan.deployment).map(change).unwrap_or_default();
        if verdict.action() != Some(Action::Deny) {
            let outcome = match (patched, plan.need) {
                (false, _) => "would become",
                (true, Need::Create) => "became",
                (true, Need::Update) => "updates",
                (true, Need::Nothing) => "already runs as",
            };
            let message = match self.existing {
                Existing::Unknown if patched => format!(
                    "Pod/{name} is to become Deployment {name}, unless one has that name, which could not be \
                     checked. If the Pod stays, its Events say why"
                ),
                _ => format!(
                    "Pod/{name} {outcome} Deployment {name}, so that it comes back when its node dies. \
                     To remove it, delete the Deployment"
                ),
            };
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
        Ok(Plan { need: stored::need(&deployment, self.existing.found())?, pod, deployment, options })
    }

    fn act(&self, action: Action, message: &str) -> Act {
        let message = clip(&format!("{}: {message}", BARE_POD.id), MAX_MESSAGE);
        Act { action, rule: &BARE_POD, level: Level::Deny, message, about: Reference::to(self.pod) }
    }
}
