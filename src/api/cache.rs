//! What the webhook knows of the cluster, kept current by watches. It holds no Pods.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::watch::{self, Convert, Update};
use super::{Api, Query};
use crate::model::ObjectKind;
use crate::model::facts::{AutoscalerObject, Autoscalers, Facts, Table};
use crate::model::failover::Taint;
use crate::model::object::meta::{MODE_LABEL, MetaOnly};
use crate::model::object::node::Node;
use crate::model::object::storage;
use crate::model::workload::Workload;
use crate::prevent::admission::{ConfigMap, OptIn};
use crate::prevent::policy::{self, Policies};
use crate::prevent::rewrite::stored::REWRITER;

#[derive(Default)]
pub struct State {
    pub facts: Facts,
    pub namespaces: Table<OptIn>,
    pub policies: Policies,
    /// Not Ready, and not released.
    dead_nodes: Table<()>,
    deployments: Table<Box<Workload>>,
    stateful_sets: Table<Box<Workload>>,
}

#[derive(Default)]
pub struct Cache {
    state: RwLock<State>,
    /// For each watch, when the API server last showed that it is current.
    heard: Mutex<BTreeMap<&'static str, Option<Instant>>>,
}

impl State {
    pub fn source_workload_of(&self, pod: &Workload) -> Option<&Workload> {
        let (table, name) = match pod.source_workload()? {
            (ObjectKind::Deployment, name) => (&self.deployments, name),
            (ObjectKind::StatefulSet, name) => (&self.stateful_sets, name),
            _ => return None,
        };
        table.get(&pod.meta.namespace, name).map(Box::as_ref)
    }

    pub fn has_dead_nodes(&self) -> bool {
        self.dead_nodes.within("").next().is_some()
    }

    pub fn is_dead(&self, node: &str) -> bool {
        self.dead_nodes.get("", node).is_some()
    }

    pub fn has_rewriter(&self, home: &str) -> bool {
        self.deployments.get(home, REWRITER).is_some()
    }

    pub fn users_of<'a>(&'a self, namespace: &str, claim: &'a str) -> impl Iterator<Item = &'a Workload> {
        let all = self.deployments.within(namespace).chain(self.stateful_sets.within(namespace));
        all.map(|(_, workload)| &**workload).filter(move |workload| workload.mounts_claim(claim))
    }

    fn update_policies(&mut self, home: &str, update: Update<String>) {
        let set = |policies: &mut Policies, name: &str, text: Option<&str>| match policies.set(name, text) {
            Ok(()) if text.is_some() => tracing::info!(policy = name, "policy loaded"),
            Ok(()) => {}
            Err(problem) => {
                tracing::error!(policy = name, %problem, "invalid policy; the last good one stays in force")
            }
        };
        let policies = &mut self.policies;
        match update {
            Update::Listed(all) => {
                let gone: Vec<_> =
                    policies.names().filter(|name| all.get(home, name).is_none()).map(String::from).collect();
                gone.iter().for_each(|name| set(policies, name, None));
                all.within(home).for_each(|(name, text)| set(policies, name, Some(text)));
            }
            Update::Changed { name, value, .. } => set(policies, &name, value.as_deref()),
            Update::Alive => {}
        }
    }
}

impl Cache {
    /// `home` is the namespace that holds the policies.
    pub fn start(api: &Api, home: &str) -> Arc<Cache> {
        let cache = Arc::new(Cache::default());
        let all = Query::all;
        cache.mirror(api, all(ObjectKind::Namespace).labels(MODE_LABEL), opt_in, |state| {
            &mut state.namespaces
        });
        cache.mirror(api, all(ObjectKind::PersistentVolumeClaim), fact::<storage::Claim, _>, |state| {
            &mut state.facts.claims
        });
        cache.mirror(api, all(ObjectKind::PersistentVolume), fact::<storage::PersistentVolume, _>, |state| {
            &mut state.facts.volumes
        });
        cache.mirror(api, all(ObjectKind::StorageClass), fact::<storage::StorageClass, _>, |state| {
            &mut state.facts.classes
        });
        cache.mirror(api, all(ObjectKind::CSIDriver), fact::<storage::CsiDriver, _>, |state| {
            &mut state.facts.drivers
        });
        cache.mirror(
            api,
            all(ObjectKind::Deployment),
            |json| source_workload(ObjectKind::Deployment, json),
            |state| &mut state.deployments,
        );
        cache.mirror(
            api,
            all(ObjectKind::StatefulSet),
            |json| source_workload(ObjectKind::StatefulSet, json),
            |state| &mut state.stateful_sets,
        );
        cache.follow(
            api,
            all(ObjectKind::HorizontalPodAutoscaler),
            fact::<AutoscalerObject, _>,
            |state, update| match update {
                Update::Listed(all) => state.facts.autoscalers = Autoscalers::from(&all),
                Update::Changed { namespace, name, value } => {
                    state.facts.autoscalers.set(&namespace, &name, value)
                }
                Update::Alive => {}
            },
        );
        cache.mirror(api, all(ObjectKind::Node), dead_node, |state| &mut state.dead_nodes);
        let (policies, home) = (Query::within(ObjectKind::ConfigMap, home), home.to_owned());
        cache.follow(api, policies, policy_text, move |state, update| state.update_policies(&home, update));
        cache
    }

    pub fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// How long ago each watch was last known to be current; `None` before its first list.
    pub fn ages(&self) -> Vec<(&'static str, Option<Duration>)> {
        let heard = self.heard.lock().unwrap_or_else(PoisonError::into_inner);
        heard.iter().map(|(resource, when)| (*resource, when.map(|when| when.elapsed()))).collect()
    }

    pub async fn first_sync(&self) {
        while self.ages().iter().any(|(_, age)| age.is_none()) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    fn mirror<V: Send + 'static>(
        self: &Arc<Self>,
        api: &Api,
        query: Query,
        convert: Convert<V>,
        table: fn(&mut State) -> &mut Table<V>,
    ) {
        self.follow(api, query, convert, move |state, update| update.apply_to(table(state)));
    }

    fn follow<V: Send + 'static>(
        self: &Arc<Self>,
        api: &Api,
        query: Query,
        convert: Convert<V>,
        apply: impl Fn(&mut State, Update<V>) + Send + 'static,
    ) {
        let (cache, resource) = (self.clone(), query.resource.plural());
        self.mark(resource, None);
        tokio::spawn(watch::follow(api.clone(), query, convert, move |update| {
            apply(&mut cache.state.write().unwrap_or_else(PoisonError::into_inner), update);
            cache.mark(resource, Some(Instant::now()));
        }));
    }

    fn mark(&self, resource: &'static str, heard: Option<Instant>) {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner).insert(resource, heard);
    }
}

fn fact<T: DeserializeOwned, V: for<'a> From<&'a T>>(json: &str) -> serde_json::Result<Option<V>> {
    Ok(Some(V::from(&serde_json::from_str(json)?)))
}

fn opt_in(json: &str) -> serde_json::Result<Option<OptIn>> {
    Ok(OptIn::of(&serde_json::from_str::<MetaOnly>(json)?.metadata.labels))
}

fn dead_node(json: &str) -> serde_json::Result<Option<()>> {
    let node: Node = serde_json::from_str(json)?;
    Ok((!node.is_ready() && !node.is_released()).then_some(()))
}

fn policy_text(json: &str) -> serde_json::Result<Option<String>> {
    Ok(serde_json::from_str::<ConfigMap>(json)?.data.get(policy::KEY).map(String::from))
}

/// Keeps a workload only where a later request needs it: a claim's creation, a Pod's tuning or a rewrite.
fn source_workload(kind: ObjectKind, json: &str) -> serde_json::Result<Option<Box<Workload>>> {
    let workload = Workload::from_json(kind, json)?;
    let pod = workload.pod();
    let needed = workload.meta.name == REWRITER
        || pod.claim_names().next().is_some()
        || workload.ignored_rules().next().is_some()
        || Taint::BOTH.iter().any(|taint| !taint.gets_default(&pod.tolerations))
        || workload
            .meta
            .labels
            .iter()
            .any(|(key, value)| workload.template.metadata.labels.get(key) != Some(value));
    Ok(needed.then(|| Box::new(workload)))
}
