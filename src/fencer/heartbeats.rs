//! Watches the Nodes and the Leases, and passes each change to the replica's record of heartbeats.

use std::time::Duration;

use outlive_kube::watch::{self, Update};
use outlive_kube::{Api, Query};
use outlive_model::ObjectKind;
use outlive_model::object::node::{Lease, Node};
use outlive_recover::fence::observe::heartbeats::LeaseSource;
use serde::de::DeserializeOwned;
use tokio::time::sleep;

use super::replica::FencerReplica;

/// The watches run for at least this long. If they restarted more often, they might never finish their first lists.
const SHORTEST_RUN: Duration = Duration::from_secs(3);
const SYNC_POLL: Duration = Duration::from_millis(50);

pub async fn run(replica: &FencerReplica) {
    replica.restart_watches.notified().await;
    loop {
        let api = Api::clone(&replica.servers.current());
        let all = |kind| Query::all(kind).in_small_pages();
        let asked_again = async {
            sleep(SHORTEST_RUN).await;
            replica.restart_watches.notified().await;
        };
        tokio::select! {
            () = watch::follow(api.clone(), all(ObjectKind::Node), whole, |update| see_nodes(replica, update)) => {}
            () = watch::follow(api, all(ObjectKind::Lease), whole, |update| see_leases(replica, update)) => {}
            () = asked_again => tracing::info!("starting the watches again"),
        }
    }
}

/// Returns once the replica knows enough to decide.
pub async fn await_first_lists(replica: &FencerReplica) {
    let has_all = || {
        let data = replica.data();
        data.has_nodes && data.has_leases && data.has_clock_and_permissions
    };
    while !has_all() {
        sleep(SYNC_POLL).await;
    }
}

fn whole<T: DeserializeOwned>(json: &str) -> serde_json::Result<Option<T>> {
    serde_json::from_str(json).map(Some)
}

fn see_nodes(replica: &FencerReplica, update: Update<Node>) {
    let data = &mut *replica.data();
    let heartbeats = &mut data.site.heartbeats;
    match update {
        Update::Listed(all) => {
            heartbeats.retain_nodes(|name| all.get("", name).is_some());
            all.iter().for_each(|(.., node)| heartbeats.see_node(node.clone(), replica.now()));
            data.has_nodes = true;
        }
        Update::Changed { value: Some(node), .. } => heartbeats.see_node(node, replica.now()),
        Update::Changed { name, .. } => heartbeats.retain_nodes(|each| each != name),
        Update::Alive => {}
    }
}

fn see_leases(replica: &FencerReplica, update: Update<Lease>) {
    let data = &mut *replica.data();
    let heartbeats = &mut data.site.heartbeats;
    match update {
        Update::Listed(all) => {
            heartbeats.retain_leases(|namespace, name| all.get(namespace, name).is_some());
            for (.., lease) in all.iter() {
                heartbeats.see_lease(lease.clone(), LeaseSource::Read, replica.now());
            }
            data.has_leases = true;
        }
        Update::Changed { value: Some(lease), .. } => {
            heartbeats.see_lease(lease, LeaseSource::Watch, replica.now());
        }
        Update::Changed { namespace, name, .. } => {
            heartbeats.retain_leases(|each_namespace, each| each != name || each_namespace != namespace)
        }
        Update::Alive => {}
    }
}
