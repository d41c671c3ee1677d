//! One request in a namespace that has opted in: which look-ups it needs, and its answer once they are made.

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::facts::Table;
use outlive_model::facts::storage::Claim;
use outlive_model::object::storage;
use outlive_model::workload::{Strategy, Workload};

use super::answer::Answer;
use super::cached::Cached;
use super::judge;
use super::mode::{Mode, OptIn};
use super::review::{Hook, Item, Operation, Request};
use super::rewriting::{Existing, Rewriting};
use super::rollout::{self, Rollout};
use super::route::Settings;
use super::verdict::Verdict;
use crate::engine::Engine;
use crate::rewrite;

/// From this minor version of Kubernetes on, the Deployment controller cuts a ReplicaSet's name to fit.
const CUTS_NAMES_SINCE: u32 = 34;

pub struct Case<'a> {
    pub hook: Hook,
    pub request: &'a Request<'a>,
    pub settings: &'a Settings,
    pub opt_in: &'a OptIn,
    pub now: Timestamp,
}

/// The task is chosen once, because the cache may change while the look-ups are made.
pub struct Plan<'a> {
    task: Task<'a>,
    pub needs: Needs<'a>,
}

enum Task<'a> {
    Admit,
    Unreadable(&'a str),
    Tune(&'a Workload),
    Rewrite(&'a Workload),
    /// With the rollout that it starts, where a dead node could hold that up.
    CheckWorkload(&'a Workload, Option<Rollout>),
    CheckClaim(&'a storage::Claim),
}

/// What must be asked of the API server, all within the request's namespace.
#[derive(Debug, Default, PartialEq)]
pub struct Needs<'a> {
    pub claims: Vec<&'a str>,
    /// The Deployments that mount this claim.
    pub users_of_claim: Option<&'a str>,
    /// The Pods with these labels that are on a dead node.
    pub pods_matching: Option<String>,
    pub deployment: Option<&'a str>,
    /// Whether the user may update that Deployment, if it exists.
    pub right_to_update: bool,
    pub minor_version: bool,
}

impl Needs<'_> {
    pub fn is_empty(&self) -> bool {
        *self == Needs::default()
    }
}

/// What the look-ups brought, in the order of [`Needs`].
#[derive(Default)]
pub struct Found {
    pub claims: Table<Claim>,
    pub users_of_claim: Vec<Workload>,
    pub pods: Vec<Workload>,
    pub deployment: Existing,
    pub minor_version: Option<u32>,
}

impl<'a> Case<'a> {
    pub fn plan(&self, cached: &Cached) -> Plan<'a> {
        let task = self.task(cached);
        let needs = self.needs(&task, cached);
        Plan { task, needs }
    }

    pub fn answer(&self, plan: &Plan, cached: &Cached, found: &Found) -> Answer {
        let mode = self.mode(cached);
        let engine = self.engine(cached, &found.claims);
        let mut verdict = match &plan.task {
            Task::Admit => Verdict::default(),
            Task::Unreadable(cause) => return Answer::unreadable(self.settings, Some(mode), cause),
            Task::Tune(pod) => judge::tune(engine, pod, cached.source_workload_of(pod)),
            Task::Rewrite(pod) => self.rewrite(pod, cached, found),
            Task::CheckWorkload(workload, rollout) => {
                self.check_workload(workload, rollout.as_ref(), cached, found)
            }
            Task::CheckClaim(claim) => self.check_claim(claim, cached, found),
        };
        if self.hook == Hook::Validate {
            verdict.notices.extend(cached.complaints(self.opt_in));
        }
        Answer::Checked { mode, verdict }
    }

    fn task(&self, cached: &Cached) -> Task<'a> {
        match (&self.request.item, self.hook) {
            (Err(cause), _) => Task::Unreadable(cause),
            (Ok(Item::Workload(workload)), _) => self.task_for_workload(workload, cached),
            (Ok(Item::Claim(claim)), Hook::Validate) => Task::CheckClaim(claim),
            (Ok(_), _) => Task::Admit,
        }
    }

    fn task_for_workload(&self, workload: &'a Workload, cached: &Cached) -> Task<'a> {
        let is_new_pod = workload.kind == ObjectKind::Pod && self.request.operation == Operation::Create;
        if is_new_pod && self.engine(cached, &Table::default()).rewrites(workload) {
            return Task::Rewrite(workload);
        }
        match self.hook {
            Hook::Mutate if is_new_pod => Task::Tune(workload),
            Hook::Mutate => Task::Admit,
            Hook::Validate => Task::CheckWorkload(workload, self.rollout_at_risk(workload, cached)),
        }
    }

    fn rollout_at_risk(&self, workload: &Workload, cached: &Cached) -> Option<Rollout> {
        let recreates = workload.kind == ObjectKind::Deployment && workload.strategy == Strategy::Recreate;
        if !recreates || self.request.operation != Operation::Update || !cached.has_dead_nodes() {
            return None;
        }
        Rollout::started_by(self.request)
    }

    fn needs(&self, task: &Task<'a>, cached: &Cached) -> Needs<'a> {
        let mut needs = Needs::default();
        match *task {
            Task::Admit | Task::Unreadable(_) => {}
            Task::Tune(pod) => {
                let has_claims = pod.pod().claim_names().next().is_some();
                if has_claims && cached.policies.get(self.opt_in.policy.as_deref()).tuning.covers(pod) {
                    needs.claims = missing_claims(pod, cached);
                }
            }
            Task::Rewrite(pod) => {
                needs.claims = missing_claims(pod, cached);
                // With `generateName`, a Pod has no name yet.
                if !pod.meta.name.is_empty() {
                    needs.deployment = Some(&pod.meta.name);
                    needs.right_to_update = self.hook == Hook::Mutate && self.is_enforced(cached);
                }
                needs.minor_version = rewrite::name_needs_cutting(&pod.meta.name);
            }
            Task::CheckWorkload(workload, ref rollout) => {
                if workload.should_move() {
                    needs.claims = missing_claims(workload, cached);
                }
                needs.pods_matching = rollout.as_ref().map(|rollout| rollout.selector.clone());
            }
            Task::CheckClaim(claim) => {
                // One `kubectl apply` can send a claim before the watch has brought its Deployment.
                let name = &claim.metadata.name;
                if cached.users_of(&self.request.namespace, name).next().is_none() {
                    needs.users_of_claim = Some(name);
                }
            }
        }
        needs
    }

    fn check_workload(
        &self,
        workload: &Workload,
        rollout: Option<&Rollout>,
        cached: &Cached,
        found: &Found,
    ) -> Verdict {
        let engine = self.engine(cached, &found.claims);
        let mut verdict = judge::workload(engine, self.request, workload);
        let as_dead_pod = |pod| rollout::dead_pod(workload, pod, |node| cached.is_dead(node));
        if let Some(rollout) = rollout
            && let Some(dead_pod) = found.pods.iter().find_map(as_dead_pod)
            && let Some(act) = judge::rollout(engine, workload, rollout, &dead_pod)
        {
            verdict.acts.push(act);
        }
        verdict
    }

    fn check_claim(&self, claim: &storage::Claim, cached: &Cached, found: &Found) -> Verdict {
        let namespace = &self.request.namespace;
        let mut fresh = Table::default();
        fresh.set(namespace, &claim.metadata.name, Some(Claim::from(claim)));
        let engine = self.engine(cached, &fresh);
        if found.users_of_claim.is_empty() {
            judge::claim(engine, cached.users_of(namespace, &claim.metadata.name))
        } else {
            judge::claim(engine, found.users_of_claim.iter())
        }
    }

    fn rewrite(&self, pod: &Workload, cached: &Cached, found: &Found) -> Verdict {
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
            Hook::Mutate => rewriting.mutate(),
            Hook::Validate => rewriting.validate(self.is_enforced(cached)),
        }
    }

    /// Whether patches take effect.
    fn is_enforced(&self, cached: &Cached) -> bool {
        self.mode(cached) == Mode::Enforce
    }

    /// A policy that cannot be read may exempt the object, or give it longer seconds. Nothing is changed or denied on a
    /// guess, and at `warn` the client still hears why.
    fn mode(&self, cached: &Cached) -> Mode {
        let mode = self.settings.mode(self.opt_in);
        if cached.policies.is_unreadable(self.opt_in.policy.as_deref()) { mode.min(Mode::Warn) } else { mode }
    }

    fn engine<'b>(&'b self, cached: &'b Cached, fresh: &'b Table<Claim>) -> Engine<'b> {
        let policy = cached.policies.get(self.opt_in.policy.as_deref());
        Engine { policy, facts: &cached.facts, fresh, user: Some(&self.request.user), now: self.now }
    }
}

fn missing_claims<'a>(workload: &'a Workload, cached: &Cached) -> Vec<&'a str> {
    let is_missing = |name: &&str| cached.facts.claims.get(&workload.meta.namespace, name).is_none();
    workload.pod().claim_names().filter(is_missing).collect()
}
