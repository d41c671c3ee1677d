//! Watches Pods and Nodes into the view that `no-failover-capacity` needs.
//!
//! The view has a lock of its own, so that the stream of Pod updates never delays the tuning of a Pod. It has no part
//! in the webhook's readiness or in the age of its cache. While it is not current, only that one rule is silent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use outlive_kube::watch::{self, Update, WatchEvent};
use outlive_kube::{Api, ApiError, Query};
use outlive_model::ObjectKind;
use outlive_model::cluster::Pod;
use outlive_model::workload::Workload;
use outlive_prevent::capacity::CapacityView;
use parking_lot::{MappedRwLockReadGuard, RwLock, RwLockReadGuard};
use tokio::sync::Notify;

/// A page of so many Pods has about 1 MiB.
const PAGE_SIZE: usize = 200;
const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
const PERMISSION_POLL: Duration = Duration::from_secs(15);
const FORBIDDEN: u16 = 403;

#[derive(Default)]
pub struct CapacityCache {
    state: RwLock<WatchedView>,
}

#[derive(Default)]
struct WatchedView {
    view: CapacityView,
    /// The API server last showed at this time that the Pods are current. A list or a failure clears the time.
    pods_confirmed: Option<Instant>,
    nodes_confirmed: Option<Instant>,
}

#[derive(Clone, Copy)]
enum Watched {
    Pods,
    Nodes,
}

impl CapacityCache {
    pub fn start_watches(self: &Arc<Self>, api: &Api) {
        for watched in [Watched::Pods, Watched::Nodes] {
            tokio::spawn(self.clone().follow(api.clone(), watched));
        }
    }

    /// Returns the view, unless it is incomplete or stale.
    pub fn current(&self) -> Option<MappedRwLockReadGuard<'_, CapacityView>> {
        RwLockReadGuard::try_map(self.state.read(), |state| state.current_at(Instant::now())).ok()
    }

    pub fn is_current(&self) -> bool {
        self.current().is_some()
    }

    pub fn update_workloads(&self, kind: ObjectKind, update: &Update<Box<Workload>>) {
        let view = &mut self.state.write().view;
        match update {
            Update::Listed(all) => {
                view.clear_workloads(kind);
                for (_, _, workload) in all.iter() {
                    view.set_workload(workload);
                }
            }
            Update::Changed { value: Some(workload), .. } => view.set_workload(workload),
            Update::Changed { namespace, name, value: None } => view.remove_workload(kind, namespace, name),
            Update::Alive => {}
        }
    }

    /// An older chart lets the webhook list Pods but not watch them. The webhook would list them all again and again,
    /// so it waits for the permission before each start.
    async fn follow(self: Arc<Self>, api: Api, watched: Watched) {
        let query = match watched {
            Watched::Pods => Query::all(ObjectKind::Pod).fields(UNFINISHED),
            Watched::Nodes => Query::all(ObjectKind::Node),
        };
        let query = query.in_pages_of(PAGE_SIZE);
        loop {
            wait_for_permission(&api, &query).await;
            let forbidden = Notify::new();
            let apply = |event: WatchEvent<'_>| {
                if matches!(event, WatchEvent::Failed(error) if error.has_code(FORBIDDEN)) {
                    forbidden.notify_one();
                }
                self.state.write().apply(watched, event)
            };
            tokio::select! {
                () = watch::stream(api.clone(), query.clone(), apply) => {}
                () = forbidden.notified() => tokio::time::sleep(PERMISSION_POLL).await,
            }
        }
    }
}

async fn wait_for_permission(api: &Api, query: &Query) {
    let mut has_warned = false;
    while let Err(error @ ApiError::Refused { code: FORBIDDEN, .. }) = watch::try_to_watch(api, query).await {
        if !has_warned {
            has_warned = true;
            tracing::warn!(
                resource = query.resource.plural(),
                %error,
                "the rule no-failover-capacity is off, because the webhook lacks the permission to watch; \
                 apply the chart or the manifest of this version"
            );
        }
        tokio::time::sleep(PERMISSION_POLL).await;
    }
}

impl WatchedView {
    fn current_at(&self, now: Instant) -> Option<&CapacityView> {
        let is_recent = |confirmed: Option<Instant>| {
            confirmed.is_some_and(|confirmed| now.duration_since(confirmed) <= watch::MAX_SILENCE)
        };
        if is_recent(self.pods_confirmed) && is_recent(self.nodes_confirmed) {
            Some(&self.view)
        } else {
            None
        }
    }

    fn apply(&mut self, watched: Watched, event: WatchEvent<'_>) -> serde_json::Result<()> {
        let confirmed = match event {
            WatchEvent::ListBegins | WatchEvent::Listed(_) | WatchEvent::Failed(_) => None,
            WatchEvent::ListEnds | WatchEvent::Changed { .. } | WatchEvent::Alive => Some(Instant::now()),
        };
        match event {
            WatchEvent::ListBegins => self.clear(watched),
            WatchEvent::Listed(json) | WatchEvent::Changed { json: Some(json), .. } => {
                self.set(watched, json)?
            }
            WatchEvent::Changed { namespace, name, json: None } => self.remove(watched, &namespace, &name),
            WatchEvent::ListEnds | WatchEvent::Alive | WatchEvent::Failed(_) => {}
        }
        match watched {
            Watched::Pods => self.pods_confirmed = confirmed,
            Watched::Nodes => self.nodes_confirmed = confirmed,
        }
        Ok(())
    }

    fn clear(&mut self, watched: Watched) {
        match watched {
            Watched::Pods => self.view.clear_pods(),
            Watched::Nodes => self.view.clear_nodes(),
        }
    }

    fn set(&mut self, watched: Watched, json: &str) -> serde_json::Result<()> {
        match watched {
            Watched::Pods => self.view.set_pod(&Pod::from_json(json)?),
            Watched::Nodes => self.view.set_node(&serde_json::from_str(json)?),
        }
        Ok(())
    }

    fn remove(&mut self, watched: Watched, namespace: &str, name: &str) {
        match watched {
            Watched::Pods => self.view.remove_pod(namespace, name),
            Watched::Nodes => self.view.remove_node(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_view_is_current_only_after_both_lists_and_while_both_watches_answer() {
        let mut state = WatchedView::default();
        let mut is_current_after = |watched, event| {
            state.apply(watched, event).unwrap();
            state.current_at(Instant::now()).is_some()
        };
        let failure = ApiError::Refused { code: 500, message: String::new() };
        assert!(!is_current_after(Watched::Nodes, WatchEvent::ListEnds));
        assert!(is_current_after(Watched::Pods, WatchEvent::ListEnds));
        assert!(!is_current_after(Watched::Pods, WatchEvent::Failed(&failure)));
        assert!(is_current_after(Watched::Pods, WatchEvent::Alive));
        assert!(!is_current_after(Watched::Nodes, WatchEvent::ListBegins));
        assert!(!is_current_after(Watched::Nodes, WatchEvent::Listed(r#"{"metadata": {"name": "a"}}"#)));
        assert!(is_current_after(Watched::Nodes, WatchEvent::ListEnds));
        assert!(state.current_at(Instant::now() + Duration::from_secs(26)).is_none());
    }
}
