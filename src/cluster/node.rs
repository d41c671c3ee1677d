//! Lists the Nodes, reads one with the Leases that show whether it is alive, and changes its taints.

use anyhow::{Context, Result};
use kube::api::PatchParams;
use outlive_kube::{Api, ApiError, Query};
use outlive_model::ObjectKind;
use outlive_model::object::node::{KUBELET_LEASES, Lease, Node};
use outlive_recover::manual::release::NodeAndLeases;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A kubelet reports this file's text as its node's boot ID.
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

/// Returns whether this program runs on the node, and would stop with it.
pub fn is_this_machine(node: &Node) -> bool {
    std::fs::read_to_string(BOOT_ID).is_ok_and(|id| id.trim() == node.boot_id())
}

/// Returns the Node's JSON too, from which the caller makes a patch. Returns `None` if the Node was deleted.
pub async fn observe(api: &Api, name: &str) -> Result<Option<(Value, NodeAndLeases)>> {
    let Some(json) = read(api, name).await? else { return Ok(None) };
    let lease = api.get(&ObjectKind::Lease.object_path(KUBELET_LEASES, name)).await;
    let observation = NodeAndLeases {
        node: Node::deserialize(&json)?,
        lease: lease.context("cannot read the node's lease")?,
        other_leases: other_leases(api).await?,
    };
    Ok(Some((json, observation)))
}

pub async fn read(api: &Api, name: &str) -> Result<Option<Value>> {
    api.get(&ObjectKind::Node.object_path("", name)).await.context("cannot read the Node")
}

pub async fn list<T: DeserializeOwned>(api: &Api) -> Result<Vec<T>, ApiError> {
    let mut nodes = Vec::new();
    api.list(&Query::all(ObjectKind::Node), |json| serde_json::from_str(json).map(|node| nodes.push(node)))
        .await?;
    Ok(nodes)
}

/// Returns `false` if the Node has changed since the patch was made.
pub async fn change(api: &Api, name: &str, patch: &Value, dry_run: bool) -> Result<bool> {
    let params = PatchParams { dry_run, ..PatchParams::default() };
    match api.patch_with(&params, &ObjectKind::Node.object_path("", name), patch).await {
        Ok(()) => Ok(true),
        Err(error) if error.has_code(409) => Ok(false),
        Err(error) => Err(error).context("cannot change the node's taints"),
    }
}

async fn other_leases(api: &Api) -> Result<Option<Vec<Lease>>> {
    let query = Query::all(ObjectKind::Lease).fields(&format!("metadata.namespace!={KUBELET_LEASES}"));
    let mut leases = Vec::new();
    match api.list(&query, |json| serde_json::from_str(json).map(|lease| leases.push(lease))).await {
        Ok(_) => Ok(Some(leases)),
        Err(error) if error.has_code(403) => Ok(None),
        Err(error) => Err(error).context("cannot list leases"),
    }
}
