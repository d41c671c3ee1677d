//! Finds the nodes that have stopped sending heartbeats, in the minute in which Kubernetes still shows them as Ready.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use outlive_kube::{Api, Query};
use outlive_model::ObjectKind;
use outlive_model::cluster::Cluster;
use outlive_model::object::node::{KUBELET_LEASES, Node, StatusCondition};
use outlive_predict::{ClusterIndex, Timers, ongoing};
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::NodeState;
use serde_json::Value;

use super::decide::Assessment;
use super::decide::site_history::SiteHistory;
use crate::report::forecast::account::OutageAccount;

/// A kubelet renews its Lease every 10 s, so after this long it has missed two renewals.
const SILENT_AFTER: SignedDuration = SignedDuration::from_secs(22);
/// The message of the condition that [`mark`] sets. It exists only in outlive's copy of a Node.
const NOT_YET_MARKED: &str = "outlive sees no heartbeats, and Kubernetes has not marked the node yet";

/// Returns since when each silent node has been silent. The fencer knows that best. Without it, the Leases tell.
pub async fn read(api: &Api, fencer: Option<&FencerOverview>, now: Timestamp) -> BTreeMap<String, Timestamp> {
    if let Some(fencer) = fencer.filter(|fencer| !fencer.replicas.is_empty()) {
        let silent = fencer.nodes().into_iter().filter(|(_, node)| node.phase == NodeState::Silent);
        return silent.map(|(name, node)| (name.to_owned(), node.silent_since.unwrap_or(now))).collect();
    }
    let query = Query::all(ObjectKind::Lease).fields(&format!("metadata.namespace={KUBELET_LEASES}"));
    let mut leases = Vec::new();
    // The report already says so if Leases cannot be read.
    match api.list(&query, |json| serde_json::from_str(json).map(|lease| leases.push(lease))).await {
        Ok(_) => silent_by_their_leases(&leases),
        Err(_) => BTreeMap::new(),
    }
}

/// A Lease's `renewTime` follows its node's clock, which may be wrong. So this takes the time that the API server has
/// written into `managedFields`, and compares it with that of the newest Lease.
fn silent_by_their_leases(leases: &[Value]) -> BTreeMap<String, Timestamp> {
    let mut renewals = BTreeMap::new();
    for metadata in leases.iter().map(|lease| &lease["metadata"]) {
        let writes = metadata["managedFields"].as_array().into_iter().flatten();
        let last = writes.filter_map(|write| write["time"].as_str()?.parse::<Timestamp>().ok()).max();
        renewals.extend(metadata["name"].as_str().map(String::from).zip(last));
    }
    let Some(newest) = renewals.values().max().copied() else { return renewals };
    renewals.retain(|_, renewed| newest.duration_since(*renewed) >= SILENT_AFTER);
    renewals
}

/// Gives each silent node that still shows Ready the mark that Kubernetes is about to set, so that the forecast covers
/// it. Returns the names of those nodes.
pub fn mark(cluster: &mut Cluster, silent: &BTreeMap<String, Timestamp>, timers: Timers) -> Vec<String> {
    let mut marked = Vec::new();
    for node in cluster.nodes.iter_mut().filter(|node| node.is_ready()) {
        let Some(&since) = silent.get(node.name()) else { continue };
        let unreachable = StatusCondition {
            r#type: "Ready".into(),
            status: "Unknown".into(),
            message: NOT_YET_MARKED.into(),
            last_transition_time: Some(since + SignedDuration::from_secs(timers.grace_period)),
            ..StatusCondition::default()
        };
        node.status.conditions = [unreachable].into_iter().collect();
        marked.push(node.name().to_owned());
    }
    marked
}

/// Says whether the node is down only by [`mark`], so that Kubernetes still shows it as Ready.
pub fn still_shows_ready(node: &Node) -> bool {
    node.readiness().is_some_and(|ready| ready.message == NOT_YET_MARKED)
}

/// Makes the monitor's account of what is down cover the silent nodes, as that of `why` does.
///
/// The Nodes in `index` stay as they are, so no outage of a silent node is recorded or posted. Its heartbeats may return.
pub fn add_to(
    assessment: &mut Assessment,
    index: &ClusterIndex,
    silent: &BTreeMap<String, Timestamp>,
    site: &SiteHistory,
    timers: Timers,
) {
    let now = assessment.at;
    let is_unnoticed = |node: &Node| node.is_ready() && silent.contains_key(node.name());
    if site.is_starting_again(now) || !index.cluster.nodes.iter().any(is_unnoticed) {
        return;
    }
    let mut cluster = index.cluster.clone();
    mark(&mut cluster, silent, timers);
    let mut marked = ClusterIndex::new(&cluster);
    marked.releases = index.releases.clone();
    assessment.outage = ongoing::why(&marked, timers, now, "");
    assessment.accounts =
        OutageAccount::all(&marked, &assessment.outage, assessment.fencer.as_deref(), timers, now);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_node_is_silent_by_the_api_servers_clock_and_not_by_its_own() {
        let lease = |name, written, renewed| {
            let metadata = json!({"name": name, "managedFields": [{"time": written}]});
            json!({"metadata": metadata, "spec": {"renewTime": renewed}})
        };
        let silent = silent_by_their_leases(&[
            lease("healthy", "2030-01-01T00:01:00Z", "2030-01-01T00:01:00Z"),
            lease("slow-clock", "2030-01-01T00:00:50Z", "2029-01-01T00:00:00Z"),
            lease("dead", "2030-01-01T00:00:30Z", "2030-01-01T00:00:30Z"),
        ]);
        assert_eq!(Vec::from_iter(silent), [("dead".to_owned(), "2030-01-01T00:00:30Z".parse().unwrap())]);
    }
}
