//! Gathers the facts that a request's verdict needs, and asks for it.

use jiff::Timestamp;

use super::Server;
use super::answer::Hook;
use super::lookup::Lookup;
use crate::api::Query;
use crate::api::cache::State;
use crate::model::ObjectKind;
use crate::model::facts::Table;
use crate::model::facts::storage::Claim;
use crate::model::object::storage;
use crate::model::workload::{Strategy, Workload};
use crate::prevent::admission::rewriting::{self, Existing, Rewriting};
use crate::prevent::admission::rollout::{self, Rollout};
use crate::prevent::admission::{Act, Item, Operation, OptIn, Request, Verdict, judge};
use crate::prevent::engine::Engine;

/// One request in a namespace that has opted in.
pub struct Case<'a> {
    pub server: &'a Server,
    pub request: &'a Request<'a>,
    pub opt_in: &'a OptIn,
    pub lookup: Lookup<'a>,
    /// Whether patches take effect.
    pub enforced: bool,
}

impl Case<'_> {
    pub async fn verdict(&self, hook: Hook, item: &Item) -> Verdict {
        let new_pod =
            |pod: &Workload| pod.kind == ObjectKind::Pod && self.request.operation == Operation::Create;
        let to_rewrite =
            |pod| self.with_engine(&Table::default(), |engine, _| rewriting::is_wanted(engine, pod));
        match (hook, item) {
            (_, Item::Workload(pod)) if new_pod(pod) && pod.is_ownerless_pod() && to_rewrite(pod) => {
                Box::pin(self.rewrite(hook, pod)).await
            }
            (Hook::Mutate, Item::Workload(pod)) if new_pod(pod) => self.tune(pod).await,
            (Hook::Validate, Item::Workload(workload)) => self.validate(workload).await,
            (Hook::Validate, Item::Claim(claim)) => self.claim(claim).await,
            _ => Verdict::default(),
        }
    }

    async fn tune(&self, pod: &Workload) -> Verdict {
        let covered = || self.with_engine(&Table::default(), |engine, _| engine.policy.tuning.covers(pod));
        let fresh = match pod.pod().claim_names().next().is_some() && covered() {
            true => self.lookup.missing_claims(pod).await,
            false => Table::default(),
        };
        self.with_engine(&fresh, |engine, state| judge::tune(engine, pod, state.source_workload_of(pod)))
    }

    async fn validate(&self, workload: &Workload) -> Verdict {
        let fresh = if workload.should_move() {
            self.lookup.missing_claims(workload).await
        } else {
            Table::default()
        };
        let mut verdict =
            self.with_engine(&fresh, |engine, _| judge::workload(engine, self.request, workload));
        let recreates = workload.kind == ObjectKind::Deployment && workload.strategy == Strategy::Recreate;
        if recreates
            && self.request.operation == Operation::Update
            && self.server.cache.read().has_dead_nodes()
        {
            verdict.acts.extend(Box::pin(self.rollout(workload)).await);
        }
        verdict
    }

    async fn rollout(&self, deployment: &Workload) -> Option<Act> {
        let (rollout, mut found) = (Rollout::started_by(self.request)?, None);
        let search = |json: &str| {
            let (pod, state) = (Workload::from_json(ObjectKind::Pod, json)?, self.server.cache.read());
            found = found.take().or_else(|| rollout::dead_pod(deployment, &pod, |node| state.is_dead(node)));
            Ok(())
        };
        self.lookup
            .list(&Query::within(ObjectKind::Pod, &self.request.namespace).labels(&rollout.selector), search)
            .await;
        self.with_engine(&Table::default(), |engine, _| judge::rollout(engine, deployment, &rollout, &found?))
    }

    async fn claim(&self, claim: &storage::Claim) -> Verdict {
        let users = self.lookup.users_of(&self.request.namespace, &claim.metadata.name).await;
        let mut fresh = Table::default();
        fresh.set(&self.request.namespace, &claim.metadata.name, Some(Claim::from(claim)));
        self.with_engine(&fresh, |engine, _| judge::claim(engine, users.iter()))
    }

    async fn rewrite(&self, hook: Hook, pod: &Workload) -> Verdict {
        let (fresh, existing) = tokio::join!(self.lookup.missing_claims(pod), self.existing(hook, pod));
        let name_too_long = crate::prevent::rewrite::name_needs_cutting(&pod.meta.name)
            && self.lookup.minor_version().await < Some(34);
        self.with_engine(&fresh, |engine, state| {
            let rewriter_installed = state.has_rewriter(&self.server.home);
            let rewriting = Rewriting {
                engine,
                request: self.request,
                pod,
                rewriter_installed,
                name_too_long,
                existing: &existing,
            };
            if hook == Hook::Mutate { rewriting.mutate() } else { rewriting.validate(self.enforced) }
        })
    }

    async fn existing(&self, hook: Hook, pod: &Workload) -> Existing {
        let existing = self.lookup.deployment(&pod.meta).await;
        let Existing::Found(deployment) = existing else { return existing };
        let marks = hook == Hook::Mutate && self.enforced;
        if marks && self.lookup.may_update_deployment(&self.request.user, &pod.meta).await {
            Existing::Updatable(deployment)
        } else {
            Existing::Found(deployment)
        }
    }

    fn with_engine<T>(&self, fresh: &Table<Claim>, judge: impl FnOnce(Engine, &State) -> T) -> T {
        let state = self.server.cache.read();
        let (policy, user) = (state.policies.get(self.opt_in.policy.as_deref()), Some(&self.request.user));
        judge(Engine { policy, facts: &state.facts, fresh, user, now: Timestamp::now() }, &state)
    }
}
