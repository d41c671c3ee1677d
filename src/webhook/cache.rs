//! Runs the watches that keep the webhook's cache of the cluster current.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use outlive_kube::watch::{self, Convert, Update};
use outlive_kube::{Api, Query};
use outlive_model::ObjectKind;
use outlive_model::facts::{AutoscalerJson, Autoscalers, Table};
use outlive_model::failover::NodeLossTaint;
use outlive_model::object::meta::{Meta, MetaOnly};
use outlive_model::object::storage;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::vendors::{PodDeleter, PodDeletionPolicy, Vendor, VendorFact};
use outlive_model::workload::Workload;
use outlive_prevent::admission::{CachedCluster, CachedNamespace, CachedNode, NamespaceMode};
use outlive_prevent::capacity::Demand;
use outlive_prevent::policy::{Policies, StoredPolicy};
use outlive_prevent::rewrite::stored::REWRITER;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use serde::de::DeserializeOwned;

use super::arrivals::Arrivals;
use super::capacity::CapacityCache;
use crate::fencer::api;

const POLL: Duration = Duration::from_secs(15);
const SYNC_POLL: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Cache {
    state: RwLock<CachedCluster>,
    pub capacity: Arc<CapacityCache>,
    pub arrivals: Arrivals,
    /// This records when the API server last showed that each watch is current.
    last_current: Mutex<BTreeMap<&'static str, Option<Instant>>>,
}

impl Cache {
    /// `home` is the namespace that holds the policies.
    pub fn start(api: &Api, home: &str, default_mode: Option<NamespaceMode>) -> Arc<Cache> {
        let cache = Arc::new(Cache::default());
        let all = Query::all;
        // A namespace that has not opted in matters too: its Pods take room, and it may accept their loss.
        cache.follow(api, all(ObjectKind::Namespace), namespace, move |state, update| match update {
            Update::Listed(all) => state.replace_namespaces(&all, default_mode),
            Update::Changed { name, value, .. } => {
                state.follow_namespace(&name, value.as_ref(), default_mode)
            }
            Update::Alive => {}
        });
        cache.mirror(api, all(ObjectKind::PersistentVolumeClaim), fact::<storage::ClaimJson, _>, |state| {
            &mut state.facts.claims
        });
        cache.mirror(
            api,
            all(ObjectKind::PersistentVolume),
            fact::<storage::PersistentVolumeJson, _>,
            |state| &mut state.facts.volumes,
        );
        cache.mirror(api, all(ObjectKind::StorageClass), fact::<storage::StorageClassJson, _>, |state| {
            &mut state.facts.classes
        });
        cache.mirror(api, all(ObjectKind::CSIDriver), fact::<storage::CsiDriverJson, _>, |state| {
            &mut state.facts.drivers
        });
        cache.mirror_workloads(
            api,
            ObjectKind::Deployment,
            |json| source_workload(ObjectKind::Deployment, json),
            |state| &mut state.deployments,
        );
        cache.mirror_workloads(
            api,
            ObjectKind::StatefulSet,
            |json| source_workload(ObjectKind::StatefulSet, json),
            |state| &mut state.stateful_sets,
        );
        cache.follow(
            api,
            all(ObjectKind::HorizontalPodAutoscaler),
            fact::<AutoscalerJson, _>,
            |state, update| match update {
                Update::Listed(all) => state.facts.autoscalers = Autoscalers::from(&all),
                Update::Changed { namespace, name, value } => {
                    state.facts.autoscalers.set(&namespace, &name, value)
                }
                Update::Alive => {}
            },
        );
        cache.mirror(api, all(ObjectKind::Node), node_state, |state| &mut state.nodes);
        let policies = Query::within(ObjectKind::ConfigMap, home);
        let home = home.to_owned();
        cache.follow(api, policies, StoredPolicy::from_config_map, move |state, update| {
            update_policies(&mut state.policies, &home, update)
        });
        cache
    }

    /// Polls the fencer's status. A watch would not do, because a fencer that dies changes no object.
    pub fn follow_the_fencer(self: &Arc<Self>, api: Api, namespace: String) {
        let cache = self.clone();
        tokio::spawn(async move {
            loop {
                let is_fenced = api::covers_every_node(&api, &namespace).await;
                cache.state.write().facts.every_node_is_fenced = is_fenced;
                tokio::time::sleep(POLL).await;
            }
        });
    }

    /// Most clusters lack a vendor's kinds, so its setting is read only where a StorageClass is the vendor's.
    pub fn follow_pod_deletion_policies(self: &Arc<Self>, api: &Api) {
        for vendor in Vendor::all() {
            let Some(deleter) = vendor.pod_deleter() else { continue };
            let (cache, api) = (self.clone(), api.clone());
            tokio::spawn(async move {
                cache.first_sync().await;
                loop {
                    let is_installed = cache.read().facts.has_a_class_of(vendor);
                    let policy = if is_installed {
                        read_pod_deletion_policy(&api, vendor, deleter).await
                    } else {
                        PodDeletionPolicy::default()
                    };
                    cache.state.write().facts.pod_deletion_policies.insert(vendor, policy);
                    tokio::time::sleep(POLL).await;
                }
            });
        }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, CachedCluster> {
        self.state.read()
    }

    pub fn remember_choice(&self, name: &str, namespace: &CachedNamespace) {
        self.state.write().remember_choice(name, namespace);
    }

    /// Returns how long ago each watch was last known to be current. The age is `None` before the first list.
    pub fn ages(&self) -> Vec<(&'static str, Option<Duration>)> {
        let last_current = self.last_current.lock();
        last_current.iter().map(|(resource, when)| (*resource, when.map(|when| when.elapsed()))).collect()
    }

    pub async fn first_sync(&self) {
        while self.ages().iter().any(|(_, age)| age.is_none()) {
            tokio::time::sleep(SYNC_POLL).await;
        }
    }

    fn mirror<V: Send + 'static>(
        self: &Arc<Self>,
        api: &Api,
        query: Query,
        convert: Convert<V>,
        table: fn(&mut CachedCluster) -> &mut Table<V>,
    ) {
        self.follow(api, query, convert, move |state, update| update.apply_to(table(state)));
    }

    /// The view of the capacity needs the workloads too, because a Pod does not show its workload's choice.
    fn mirror_workloads(
        self: &Arc<Self>,
        api: &Api,
        kind: ObjectKind,
        convert: Convert<WatchedWorkload>,
        table: fn(&mut CachedCluster) -> &mut Table<Box<Workload>>,
    ) {
        let cache = self.clone();
        self.watch(api, Query::all(kind), convert, move |update| {
            let update = match update {
                // A list does not show since when a workload has lacked its Pods, so none counts as arriving.
                Update::Listed(all) => {
                    cache.arrivals.clear(kind);
                    Update::Listed(all.filter_map(|each| each.kept))
                }
                Update::Changed { namespace, name, value } => {
                    let WatchedWorkload { kept, arriving } = value.unwrap_or_default();
                    let key = (kind, namespace.to_string(), name.to_string());
                    cache.arrivals.set(key, arriving.map(|demand| *demand), Instant::now());
                    Update::Changed { namespace, name, value: kept }
                }
                Update::Alive => Update::Alive,
            };
            cache.capacity.update_workloads(kind, &update);
            update.apply_to(table(&mut cache.state.write()));
        });
    }

    fn follow<V: Send + 'static>(
        self: &Arc<Self>,
        api: &Api,
        query: Query,
        convert: Convert<V>,
        apply: impl Fn(&mut CachedCluster, Update<V>) + Send + 'static,
    ) {
        let cache = self.clone();
        self.watch(api, query, convert, move |update| apply(&mut cache.state.write(), update));
    }

    /// `apply` takes the locks that it needs, one at a time.
    fn watch<V: Send + 'static>(
        self: &Arc<Self>,
        api: &Api,
        query: Query,
        convert: Convert<V>,
        apply: impl Fn(Update<V>) + Send + 'static,
    ) {
        let cache = self.clone();
        let resource = query.resource.plural();
        self.set_last_current(resource, None);
        tokio::spawn(watch::follow(api.clone(), query, convert, move |update| {
            apply(update);
            cache.set_last_current(resource, Some(Instant::now()));
        }));
    }

    fn set_last_current(&self, resource: &'static str, last_current: Option<Instant>) {
        self.last_current.lock().insert(resource, last_current);
    }
}

/// A setting that cannot be read is taken to delete no Pods.
async fn read_pod_deletion_policy(api: &Api, vendor: Vendor, deleter: &PodDeleter) -> PodDeletionPolicy {
    let query = Query::all(deleter.setting_kind).fields(&format!("metadata.name={}", deleter.setting_name));
    let mut policy = PodDeletionPolicy::default();
    let keep = |json: &str| {
        let fact = vendor.read_fact(deleter.setting_kind, &mut serde_json::Deserializer::from_str(json))?;
        if let Some((_, VendorFact::PodDeletionPolicy(found))) = fact {
            policy = found;
        }
        Ok(())
    };
    let _ = api.list(&query, keep).await;
    policy
}

fn update_policies(policies: &mut Policies, home: &str, update: Update<StoredPolicy>) {
    match update {
        Update::Listed(all) => {
            let gone: Vec<_> =
                policies.names().filter(|name| all.get(home, name).is_none()).map(String::from).collect();
            for name in gone {
                set_policy(policies, &name, None);
            }
            for (name, policy) in all.within(home) {
                set_policy(policies, name, Some(&policy.text));
            }
        }
        Update::Changed { name, value, .. } => {
            set_policy(policies, &name, value.map(|policy| policy.text).as_deref())
        }
        Update::Alive => {}
    }
}

fn set_policy(policies: &mut Policies, name: &str, text: Option<&str>) {
    match policies.set(name, text) {
        Ok(()) if text.is_some() => {
            tracing::info!(policy = name, "policy loaded");
            if let Some((_, problem)) = policies.broken().find(|(each, _)| *each == name) {
                tracing::warn!(policy = name, %problem, "a policy has a blank in an exemption");
            }
        }
        Ok(()) => {}
        Err(problem) if policies.is_unreadable(Some(name)) => {
            tracing::error!(policy = name, %problem, "invalid policy; its namespaces are held at warn")
        }
        Err(problem) => {
            tracing::error!(policy = name, %problem, "invalid policy; the last good one stays in force")
        }
    }
}

fn fact<T: DeserializeOwned, V: for<'a> From<&'a T>>(json: &str) -> serde_json::Result<Option<V>> {
    Ok(Some(V::from(&serde_json::from_str(json)?)))
}

fn namespace(json: &str) -> serde_json::Result<Option<Meta>> {
    Ok(Some(serde_json::from_str::<MetaOnly>(json)?.metadata))
}

fn node_state(json: &str) -> serde_json::Result<Option<CachedNode>> {
    Ok(Some(CachedNode::of(&serde_json::from_str(json)?)))
}

#[derive(Default)]
struct WatchedWorkload {
    kept: Option<Box<Workload>>,
    arriving: Option<Box<Demand>>,
}

/// Keeps a workload only if a later request needs it: a claim's creation, a Pod's tuning, a rewrite or the check
/// of the room to fail over.
fn source_workload(kind: ObjectKind, json: &str) -> serde_json::Result<Option<WatchedWorkload>> {
    let workload = Workload::from_json(kind, json)?;
    let pod = workload.pod_spec();
    let needed = workload.meta.name == REWRITER
        || !pod.node_name.is_empty()
        || pod.claim_names().next().is_some()
        || workload.ignored_rules().next().is_some()
        || OnNodeLoss::of_workload(&workload).is_some()
        || NodeLossTaint::BOTH.iter().any(|taint| !taint.gets_default(&pod.tolerations))
        || workload
            .meta
            .labels
            .iter()
            .any(|(key, value)| workload.template.metadata.labels.get(key) != Some(value));
    let arriving = Demand::arriving(&workload, json).map(Box::new);
    let kept = needed.then(|| Box::new(workload));
    Ok((kept.is_some() || arriving.is_some()).then_some(WatchedWorkload { kept, arriving }))
}
