//! Keeps a whole cluster current by watches, for the monitor.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use outlive_kube::watch::{self, Update};
use outlive_kube::{Api, ApiError, Query};
use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, ClusterObject, UnreadKind};
use outlive_model::facts::Table;
use outlive_prevent::policy::{Policies, StoredPolicy};
use tokio::sync::Notify;

/// A live watch shows a sign at least every 25 s.
pub const STALE_AFTER: Duration = Duration::from_secs(40);
const ASK_AGAIN: Duration = Duration::from_secs(2);
/// For a kind that the cluster lacks, or that may not be listed.
const LOOK_AGAIN: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct ClusterMirror {
    state: Mutex<MirrorState>,
    silent_node: Notify,
}

#[derive(Default)]
struct MirrorState {
    kinds: BTreeMap<ObjectKind, MirroredKind>,
    /// It grows with each change that matters.
    generation: u64,
}

#[derive(Default)]
struct MirroredKind {
    objects: Table<MirroredObject>,
    /// When it was last known to be current; `None` before the first answer.
    heard: Option<Instant>,
    refusal: Option<String>,
}

#[derive(PartialEq)]
enum MirroredObject {
    Item(ClusterObject),
    Policy(StoredPolicy),
}

pub struct MirrorSnapshot {
    pub cluster: Cluster,
    pub policies: Policies,
}

impl ClusterMirror {
    /// `home` is the namespace that holds the policies.
    pub fn start(api: &Api, home: &str) -> Arc<ClusterMirror> {
        let mirror = Arc::new(ClusterMirror::default());
        for kind in
            [Cluster::kinds(), vec![ObjectKind::HorizontalPodAutoscaler, ObjectKind::ConfigMap]].concat()
        {
            let query = match kind {
                ObjectKind::ConfigMap => Query::within(kind, home),
                ObjectKind::Lease => Query::all(kind).fields("metadata.namespace!=kube-node-lease"),
                _ => Query::all(kind),
            };
            mirror.lock().kinds.insert(kind, MirroredKind::default());
            tokio::spawn(mirror.clone().keep(api.clone(), query));
        }
        mirror
    }

    pub fn generation(&self) -> u64 {
        self.lock().generation
    }

    /// How long ago the most neglected kind was known to be current; `None` until each has answered once.
    pub fn age(&self) -> Option<Duration> {
        let state = self.lock();
        state.kinds.values().map(|each| each.heard).min().flatten().map(|oldest| oldest.elapsed())
    }

    /// The kinds that are not current. It is empty where no watch is live, since the API server is then the cause.
    pub fn kinds_behind(&self) -> Vec<ObjectKind> {
        let state = self.lock();
        let was_heard =
            |each: &MirroredKind, within| each.heard.is_some_and(|heard| heard.elapsed() <= within);
        if !state.kinds.values().any(|each| was_heard(each, watch::MAX_SILENCE)) {
            return Vec::new();
        }
        state.kinds.iter().filter(|(_, each)| !was_heard(each, STALE_AFTER)).map(|(&kind, _)| kind).collect()
    }

    /// Returns once a node has been marked silent since the last call.
    pub async fn node_falls_silent(&self) {
        self.silent_node.notified().await;
    }

    pub fn snapshot(&self) -> MirrorSnapshot {
        let mut snapshot =
            MirrorSnapshot { cluster: Cluster::with_templates(), policies: Policies::default() };
        for (&kind, collection) in &self.lock().kinds {
            let mut objects: Vec<_> = collection.objects.iter().collect();
            // In the order of a list, so that ties fall as they do in `what-if`.
            objects.sort_by_key(|&(namespace, name, _)| (namespace, name));
            for (.., kept) in objects {
                match kept {
                    MirroredObject::Item(item) => snapshot.cluster.insert(item.clone()),
                    MirroredObject::Policy(policy) => snapshot.policies.add(policy),
                }
            }
            snapshot
                .cluster
                .unread
                .extend(collection.refusal.clone().map(|reason| UnreadKind { kind, reason }));
        }
        snapshot
    }

    fn lock(&self) -> MutexGuard<'_, MirrorState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A kind can be installed or removed, and a right given or taken, while the monitor runs.
    async fn keep(self: Arc<Self>, api: Api, query: Query) {
        let kind = query.resource;
        loop {
            let refusal = match api.try_to_list(&query).await {
                Ok(()) => {
                    self.follow(&api, &query).await;
                    continue;
                }
                Err(error) if error.has_code(404) => None,
                Err(error) if error.has_code(403) => api.serves(kind).await.then(|| error.to_string()),
                Err(error) => {
                    warn_once_for_all(kind, &error);
                    tokio::time::sleep(ASK_AGAIN).await;
                    continue;
                }
            };
            self.update(kind, refusal, Update::Listed(Table::default()));
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    /// Ends once the watch has shown no sign for too long.
    async fn follow(&self, api: &Api, query: &Query) {
        /// The first list of a large cluster takes its time.
        const PATIENCE: Duration = Duration::from_secs(300);
        let kind = query.resource;
        let watch = watch::follow(
            api.clone(),
            query.clone(),
            |json| read(kind, json),
            |update| self.update(kind, None, update),
        );
        let falls_silent = async {
            loop {
                tokio::time::sleep(PATIENCE).await;
                if self.lock().kinds[&kind].heard.is_none_or(|heard| heard.elapsed() > STALE_AFTER) {
                    return;
                }
            }
        };
        tokio::select! { () = watch => {}, () = falls_silent => {} }
    }

    fn update(&self, kind: ObjectKind, refusal: Option<String>, update: Update<MirroredObject>) {
        let mut state = self.lock();
        let collection = state.kinds.entry(kind).or_default();
        let is_news = refusal != collection.refusal
            || match &update {
                Update::Listed(all) => !(all.is_empty() && collection.objects.is_empty()),
                Update::Changed { namespace, name, value } => {
                    collection.objects.get(namespace, name) != value.as_ref()
                }
                Update::Alive => false,
            };
        if let Update::Changed { namespace, name, value } = &update
            && is_a_silent_node(value.as_ref())
            && !is_a_silent_node(collection.objects.get(namespace, name))
        {
            self.silent_node.notify_one();
        }
        update.apply_to(&mut collection.objects);
        collection.heard = Some(Instant::now());
        collection.refusal = refusal;
        state.generation += u64::from(is_news);
    }
}

fn is_a_silent_node(kept: Option<&MirroredObject>) -> bool {
    matches!(kept, Some(MirroredObject::Item(ClusterObject::Node(node, _))) if node.is_marked_unreachable())
}

fn read(kind: ObjectKind, json: &str) -> serde_json::Result<Option<MirroredObject>> {
    if kind == ObjectKind::ConfigMap {
        return Ok(StoredPolicy::from_config_map(json)?.map(MirroredObject::Policy));
    }
    Ok(ClusterObject::read(kind, json)?.map(MirroredObject::Item))
}

/// Where the API server is away, every kind fails alike.
fn warn_once_for_all(kind: ObjectKind, error: &ApiError) {
    if kind == ObjectKind::Node || !matches!(error, ApiError::Unreachable { .. }) {
        tracing::warn!(resource = kind.plural(), %error, "cannot list; retrying");
    }
}
