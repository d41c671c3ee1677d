//! Keeps a copy of the whole cluster in memory, and updates it through watches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use outlive_kube::watch::{self, Update};
use outlive_kube::{Api, ApiError, Query};
use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, ClusterObject, UnreadKind};
use outlive_model::drill::DRILL;
use outlive_model::facts::Table;
use outlive_model::object::node::{Node, StatusCondition};
use outlive_prevent::policy::{Policies, StoredPolicy};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// A working watch confirms at least every 25 s that its data is current.
pub const STALE_AFTER: Duration = Duration::from_secs(40);
const RETRY_ERROR_AFTER: Duration = Duration::from_secs(2);
/// The mirror asks this often for a kind that the cluster does not have, or that the monitor may not list.
const RETRY_MISSING_KIND_AFTER: Duration = Duration::from_secs(30);
/// The mirror checks this often whether a watch has stopped. The first list of a large cluster can take minutes.
const CHECK_WATCH_EVERY: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct ClusterMirror {
    state: Mutex<MirrorState>,
    outage_or_drill: Notify,
}

#[derive(Default)]
struct MirrorState {
    kinds: BTreeMap<ObjectKind, MirroredKind>,
    /// This number grows with each change to the mirrored data.
    generation: u64,
}

#[derive(Default)]
struct MirroredKind {
    objects: Table<MirroredObject>,
    /// The time when the objects were last known to be current. This is `None` before the first answer.
    confirmed_at: Option<Instant>,
    /// This is the API server's error if the monitor may not list the kind.
    forbidden: Option<String>,
}

#[derive(PartialEq)]
enum MirroredObject {
    Object(ClusterObject),
    Policy(StoredPolicy),
}

pub struct MirrorSnapshot {
    pub cluster: Cluster,
    pub policies: Policies,
}

impl ClusterMirror {
    pub fn start(api: &Api, policy_namespace: &str) -> Arc<ClusterMirror> {
        let mirror = Arc::new(ClusterMirror::default());
        for kind in
            [Cluster::kinds(), vec![ObjectKind::HorizontalPodAutoscaler, ObjectKind::ConfigMap]].concat()
        {
            let query = match kind {
                ObjectKind::ConfigMap => Query::within(kind, policy_namespace),
                ObjectKind::Lease => Query::all(kind).fields("metadata.namespace!=kube-node-lease"),
                _ => Query::all(kind),
            };
            mirror.state.lock().kinds.insert(kind, MirroredKind::default());
            tokio::spawn(mirror.clone().mirror_kind(api.clone(), query));
        }
        mirror
    }

    pub fn generation(&self) -> u64 {
        self.state.lock().generation
    }

    /// Returns the age of the oldest kind's data, or `None` until the API server has answered once for every kind.
    pub fn age(&self) -> Option<Duration> {
        let mut oldest = Duration::ZERO;
        for mirrored in self.state.lock().kinds.values() {
            oldest = oldest.max(mirrored.confirmed_at?.elapsed());
        }
        Some(oldest)
    }

    /// Returns the kinds that are not current. The list is empty if no watch works, because the cause is then the API
    /// server and not a kind.
    pub fn stale_kinds(&self) -> Vec<ObjectKind> {
        let state = self.state.lock();
        if !state.kinds.values().any(|mirrored| mirrored.was_confirmed_within(watch::MAX_SILENCE)) {
            return Vec::new();
        }
        let stale = state.kinds.iter().filter(|(_, mirrored)| !mirrored.was_confirmed_within(STALE_AFTER));
        stale.map(|(&kind, _)| kind).collect()
    }

    /// Returns when Kubernetes has marked a node as unreachable, or a drill has begun or ended, since the last call.
    pub async fn wait_for_an_outage_or_a_drill(&self) {
        self.outage_or_drill.notified().await;
    }

    pub fn snapshot(&self) -> MirrorSnapshot {
        let mut snapshot =
            MirrorSnapshot { cluster: Cluster::with_templates(), policies: Policies::default() };
        for (&kind, mirrored) in &self.state.lock().kinds {
            let mut objects: Vec<_> = mirrored.objects.iter().collect();
            // The API server lists objects in this order, so the forecast breaks ties in the same way as `what-if`.
            objects.sort_by_key(|&(namespace, name, _)| (namespace, name));
            for (.., object) in objects {
                match object {
                    MirroredObject::Object(object) => snapshot.cluster.insert(object.clone()),
                    MirroredObject::Policy(policy) => snapshot.policies.add(policy),
                }
            }
            if let Some(reason) = &mirrored.forbidden {
                snapshot.cluster.unread.push(UnreadKind { kind, reason: reason.clone() });
            }
        }
        snapshot
    }

    /// Runs for ever, because a kind can be installed or removed, and a permission granted or revoked, at any time.
    async fn mirror_kind(self: Arc<Self>, api: Api, query: Query) {
        let kind = query.resource;
        loop {
            let forbidden = match api.try_to_list(&query).await {
                Ok(()) => {
                    self.watch_until_stale(&api, &query).await;
                    continue;
                }
                Err(error) if error.has_code(404) => None,
                // The API server also answers 403 for a kind that it does not have. Nothing is missing in that case.
                Err(error) if error.has_code(403) => {
                    if api.serves(kind).await {
                        Some(error.to_string())
                    } else {
                        None
                    }
                }
                Err(error) => {
                    log_list_error(kind, &error);
                    tokio::time::sleep(RETRY_ERROR_AFTER).await;
                    continue;
                }
            };
            self.update(kind, forbidden, Update::Listed(Table::default()));
            tokio::time::sleep(RETRY_MISSING_KIND_AFTER).await;
        }
    }

    /// Returns when the watch has stopped confirming its data.
    async fn watch_until_stale(&self, api: &Api, query: &Query) {
        let kind = query.resource;
        let watch = watch::follow(
            api.clone(),
            query.clone(),
            |json| read(kind, json),
            |update| self.update(kind, None, update),
        );
        let goes_stale = async {
            loop {
                tokio::time::sleep(CHECK_WATCH_EVERY).await;
                if !self.state.lock().kinds[&kind].was_confirmed_within(STALE_AFTER) {
                    return;
                }
            }
        };
        tokio::select! { () = watch => {}, () = goes_stale => {} }
    }

    fn update(&self, kind: ObjectKind, forbidden: Option<String>, update: Update<MirroredObject>) {
        let mut state = self.state.lock();
        let mirrored = state.kinds.entry(kind).or_default();
        let has_changed = forbidden != mirrored.forbidden || mirrored.may_be_changed_by(&update);
        if let Update::Changed { namespace, name, value } = &update {
            let (old, new) = (mirrored.objects.get(namespace, name), value.as_ref());
            let has_become_unreachable = is_an_unreachable_node(new) && !is_an_unreachable_node(old);
            if has_become_unreachable || drill_annotation(new) != drill_annotation(old) {
                self.outage_or_drill.notify_one();
            }
        }
        update.apply_to(&mut mirrored.objects);
        mirrored.confirmed_at = Some(Instant::now());
        mirrored.forbidden = forbidden;
        if has_changed {
            state.generation += 1;
        }
    }
}

impl MirroredKind {
    fn was_confirmed_within(&self, limit: Duration) -> bool {
        self.confirmed_at.is_some_and(|at| at.elapsed() <= limit)
    }

    fn may_be_changed_by(&self, update: &Update<MirroredObject>) -> bool {
        match update {
            Update::Listed(all) => !all.is_empty() || !self.objects.is_empty(),
            Update::Changed { namespace, name, value } => self.objects.get(namespace, name) != value.as_ref(),
            Update::Alive => false,
        }
    }
}

fn is_an_unreachable_node(object: Option<&MirroredObject>) -> bool {
    matches!(object, Some(MirroredObject::Object(ClusterObject::Node(node, _))) if node.is_marked_unreachable())
}

fn drill_annotation(object: Option<&MirroredObject>) -> Option<&str> {
    let Some(MirroredObject::Object(ClusterObject::Node(node, _))) = object else { return None };
    node.metadata.annotations.get(DRILL)
}

fn read(kind: ObjectKind, json: &str) -> serde_json::Result<Option<MirroredObject>> {
    if kind == ObjectKind::ConfigMap {
        return Ok(StoredPolicy::from_config_map(json)?.map(MirroredObject::Policy));
    }
    let mut object = ClusterObject::read(kind, json)?;
    if let Some(ClusterObject::Node(node, _)) = &mut object {
        forget_heartbeats(node);
    }
    Ok(object.map(MirroredObject::Object))
}

/// Each kubelet rewrites its Node every five minutes. No forecast reads these fields, so that is not a change.
fn forget_heartbeats(node: &mut Node) {
    node.metadata.resource_version.clear();
    let conditions = node.status.conditions.iter().cloned();
    node.status.conditions =
        conditions.map(|condition| StatusCondition { last_heartbeat_time: None, ..condition }).collect();
}

/// If the API server is unreachable, every kind fails in the same way, so only the failure for Nodes is logged.
fn log_list_error(kind: ObjectKind, error: &ApiError) {
    if kind == ObjectKind::Node || !matches!(error, ApiError::Unreachable { .. }) {
        tracing::warn!(resource = kind.plural(), %error, "cannot list; retrying");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Returns the mirror's generation after each version of one object.
    fn generations(kind: ObjectKind, versions: [Value; 3]) -> [u64; 3] {
        let mirror = ClusterMirror::default();
        versions.map(|object| {
            let value = read(kind, &object.to_string()).unwrap();
            mirror.update(kind, None, Update::Changed { namespace: String::new(), name: "a".into(), value });
            mirror.generation()
        })
    }

    #[test]
    fn the_start_and_the_result_of_a_drill_are_changes() {
        let node = |key: &str| json!({"metadata": {"name": "a", "annotations": {key: "{}"}}});
        let versions = ["example.com/other", "outlive.dev/drill", "outlive.dev/last-drill"].map(node);
        assert_eq!(generations(ObjectKind::Node, versions), [1, 2, 3]);
    }

    #[test]
    fn a_heartbeat_is_no_change_but_a_new_status_or_a_new_leader_is() {
        let metadata = |minute: u32| json!({"name": "a", "resourceVersion": minute.to_string()});
        let time = |minute: u32| format!("2030-01-01T00:0{minute}:00Z");
        let node = |minute, status: &str| {
            let ready = json!({"type": "Ready", "status": status, "lastHeartbeatTime": time(minute)});
            json!({"metadata": metadata(minute), "status": {"conditions": [ready]}})
        };
        assert_eq!(
            generations(ObjectKind::Node, [node(1, "True"), node(2, "True"), node(3, "Unknown")]),
            [1, 1, 2]
        );
        let lease = |minute, holder: &str| json!({"metadata": metadata(minute), "spec": {"holderIdentity": holder, "renewTime": time(minute)}});
        assert_eq!(generations(ObjectKind::Lease, [lease(1, "x"), lease(2, "x"), lease(3, "y")]), [1, 1, 2]);
    }
}
