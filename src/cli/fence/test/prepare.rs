//! Does what comes before the first drain: it cleans up after a run that was killed, and checks all that can be known.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use outlive_kube::Api;
use outlive_model::ObjectKind;
use outlive_model::object::node::Node;
use outlive_model::text::{few, printable};
use outlive_recover::fence::config::{self, FenceConfig};
use serde_json::Value;

use super::connection::{Progress, TestConnection};
use super::cordon::{self, Cordon, CordonMark};
use super::plan::{self, TestPlan};
use super::{confirm, request, say};
use crate::cluster;
use crate::fencer::api::{STATE_CONFIG_MAP, permissions};

/// A kubelet takes up to two minutes to deliver a changed ConfigMap or Secret.
pub const TIME_FOR_THE_FENCER: Duration = Duration::from_secs(180);
/// The mark of a run that was killed has expired after this long.
const TIME_FOR_ANOTHER_RUN: Duration = Duration::from_secs(45);
const CONFIG_MAP: &str = "outlive-fence";

pub async fn check_permissions(api: &Api, fence_namespace: &str) -> Result<()> {
    let mut missing = Vec::new();
    for (verb, kind, subresource, object) in [
        ("patch", ObjectKind::Node, "", ("", "")),
        ("create", ObjectKind::Pod, "eviction", ("", "")),
        ("update", ObjectKind::ConfigMap, "", (fence_namespace, STATE_CONFIG_MAP)),
    ] {
        missing.extend(permissions::ask(api, verb, kind, subresource, object).await?);
    }
    ensure!(missing.is_empty(), "you lack the permission to {}", few(&missing));
    Ok(())
}

/// Uncordons each node that a killed run has left cordoned. This asks first, because somebody may have begun to work on
/// such a node, and `kubectl drain` leaves no trace on a node that is cordoned already.
pub async fn finish_earlier_runs(connection: &TestConnection, yes: bool) -> Result<()> {
    let marks = connection.wait_until(async |api| {
        let now = api.clock().await?;
        let mut marks = Vec::new();
        for node in cluster::node::list::<Value>(api).await.context("cannot list the Nodes")? {
            let Some(mark) = CordonMark::on(&node) else { continue };
            let name = node["metadata"]["name"].as_str().unwrap_or_default().to_owned();
            if now < mark.until {
                let reason = format!("{} seems to be testing {name} in another run of this command", mark.by);
                return Ok(Progress::Waiting { reason, limit: TIME_FOR_ANOTHER_RUN });
            }
            marks.push((name, mark, cordon::is_cordoned_for_a_test(&node)));
        }
        Ok(Progress::Done(marks))
    });
    for (node, mark, is_cordoned) in marks.await? {
        say(&format!("An earlier run by {} has not finished with {node}.", mark.by));
        if is_cordoned && !yes {
            let question = format!("Uncordon {} now? Say no if somebody is working on it.", printable(&node));
            confirm(&question).with_context(|| format!("{node} stays cordoned"))?;
        }
        request::withdraw_or_finish(connection, &node).await?;
        Cordon { connection, node: &node, run: mark.run, by: &mark.by }.lift().await?;
    }
    Ok(())
}

/// Returns once every replica has the present configuration, and could test each node of the plan.
pub async fn make_plan(connection: &TestConnection, named: &[String], limit: Duration) -> Result<TestPlan> {
    let waiting = |reason| Ok(Progress::Waiting { reason, limit: limit.min(TIME_FOR_THE_FENCER) });
    let planned = connection.wait_until(async |api| {
        let store = connection.store(api);
        let nodes = cluster::node::list::<Node>(api).await.context("cannot list the Nodes")?;
        let stored = stored_config(api, store.namespace).await?;
        plan::check_names(&nodes, stored.as_ref(), named)?;
        let Some(fencer) = store.overview().await.context("cannot read the fencer's reports")? else {
            return waiting(format!("no fencer has reported (see: kubectl get pods -n {})", store.namespace));
        };
        if let Some(reason) = plan::why_not_current(&fencer, &nodes, stored.as_ref()) {
            return waiting(reason);
        }
        let plan = plan::plan(&fencer, &nodes, named);
        for node in nodes.iter().filter(|node| plan.nodes.iter().any(|name| name == node.name())) {
            ensure!(
                !cluster::node::is_this_machine(node),
                "this command runs on {}, and would stop with it. Run it from another machine",
                node.name()
            );
        }
        match plan.nodes.iter().find_map(|name| plan::why_not_ready(&fencer, name)) {
            Some(reason) => waiting(reason),
            None => Ok(Progress::Done(plan)),
        }
    });
    planned.await
}

/// A fencer outside the cluster reads a file, and has no ConfigMap.
async fn stored_config(api: &Api, namespace: &str) -> Result<Option<FenceConfig>> {
    let map: Option<Value> = api.get(&ObjectKind::ConfigMap.object_path(namespace, CONFIG_MAP)).await?;
    let Some(text) = map.as_ref().and_then(|map| map["data"][config::KEY].as_str()) else { return Ok(None) };
    let parsed = FenceConfig::parse(text);
    parsed
        .map(Some)
        .map_err(|problem| anyhow!("the ConfigMap {namespace}/{CONFIG_MAP} has an error: {problem}"))
}
