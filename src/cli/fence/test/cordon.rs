//! Cordons and uncordons a node. An annotation marks the cordon, so that the command never lifts somebody else's, and
//! so that a later run can lift the cordon of a run that was killed.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use kube::api::PatchParams;
use outlive_kube::Api;
use outlive_model::{ObjectKind, versioned};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::connection::TestConnection;
use super::say;
use crate::cluster;

const ANNOTATION: &str = "outlive.dev/cordoned-for-test";
const VERSION: u32 = 1;
/// The API server records under this name that the command has set `spec.unschedulable`.
const FIELD_MANAGER: &str = "outlive-fence-test";
const RENEWAL: Duration = Duration::from_secs(10);
const MARK_LASTS: SignedDuration = SignedDuration::from_secs(30);

/// This is the annotation's value, and a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CordonMark {
    version: u32,
    /// This random number tells one run of the command from another.
    pub run: u32,
    pub by: String,
    /// The command keeps moving this time forward while it runs.
    pub until: Timestamp,
}

impl CordonMark {
    /// An annotation that cannot be read counts for nothing, so its cordon stays.
    pub fn on(node: &Value) -> Option<CordonMark> {
        versioned::read(node["metadata"]["annotations"][ANNOTATION].as_str()?, VERSION).ok()
    }
}

/// This is the cordon of one node by one run of the command.
pub struct Cordon<'a> {
    pub connection: &'a TestConnection,
    pub node: &'a str,
    pub run: u32,
    pub by: &'a str,
}

impl Cordon<'_> {
    /// Leaves a node that is cordoned already as it is.
    pub async fn set(&self) -> Result<()> {
        let set = self.connection.retry(async |api| {
            let node = self.read(api).await?;
            if !is_cordoned(&node) {
                let mut patch = annotating(&node, self.new_mark(api).await?);
                patch["spec"] = json!({"unschedulable": true});
                self.patch(api, &patch).await?;
            }
            Ok(())
        });
        set.await.with_context(|| format!("cannot cordon {}", self.node))
    }

    /// Shows other runs that this one is alive. This never returns.
    pub async fn keep_renewing<T>(&self) -> T {
        loop {
            tokio::time::sleep(RENEWAL).await;
            // The next round makes up for a renewal that failed.
            let _ = self.renew(&self.connection.api()).await;
        }
    }

    pub async fn lift(&self) -> Result<()> {
        let is_cordoned = self.connection.retry(async |api| {
            let Some(node) = cluster::node::read(api, self.node).await? else { return Ok(false) };
            let Some(patch) = lifting(&node, self.run) else { return Ok(is_cordoned(&node)) };
            self.patch(api, &patch).await?;
            Ok(is_cordoned_by_another(&node))
        });
        if is_cordoned.await.with_context(|| self.how_to_lift())? {
            say(&format!("{} stays cordoned, because somebody else cordoned it.", self.node));
        } else {
            say(&format!("Uncordoned {}.", self.node));
        }
        Ok(())
    }

    pub fn how_to_lift(&self) -> String {
        format!("{0} may still be cordoned. Run this command again, or: kubectl uncordon {0}", self.node)
    }

    async fn renew(&self, api: &Api) -> Result<()> {
        let node = self.read(api).await?;
        if CordonMark::on(&node).is_some_and(|mark| mark.run == self.run) {
            self.patch(api, &annotating(&node, self.new_mark(api).await?)).await?;
        }
        Ok(())
    }

    async fn new_mark(&self, api: &Api) -> Result<Value> {
        let until = api.clock().await? + MARK_LASTS;
        let mark = CordonMark { version: VERSION, run: self.run, by: self.by.into(), until };
        Ok(serde_json::to_string(&mark)?.into())
    }

    async fn read(&self, api: &Api) -> Result<Value> {
        cluster::node::read(api, self.node).await?.context("the Node has been deleted")
    }

    async fn patch(&self, api: &Api, patch: &Value) -> Result<()> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        Ok(api.patch_with(&params, &ObjectKind::Node.object_path("", self.node), patch).await?)
    }
}

/// The node must have a [`CordonMark`].
pub fn is_cordoned_for_a_test(node: &Value) -> bool {
    is_cordoned(node) && !is_cordoned_by_another(node)
}

fn is_cordoned(node: &Value) -> bool {
    node["spec"]["unschedulable"] == true
}

/// The mark alone does not tell, because it stays if a person uncordons the node and cordons it again.
fn is_cordoned_by_another(node: &Value) -> bool {
    let mut writers = node["metadata"]["managedFields"].as_array().into_iter().flatten();
    is_cordoned(node)
        && writers.any(|writer| {
            writer["manager"] != FIELD_MANAGER && writer["fieldsV1"]["f:spec"]["f:unschedulable"].is_object()
        })
}

/// The patch fails with a conflict if the Node has changed since it was read.
fn annotating(node: &Value, mark: Value) -> Value {
    let version = &node["metadata"]["resourceVersion"];
    json!({"metadata": {"resourceVersion": version, "annotations": {ANNOTATION: mark}}})
}

/// Returns the patch that undoes what this run did to the Node, or `None` if it did nothing.
fn lifting(node: &Value, run: u32) -> Option<Value> {
    if CordonMark::on(node)?.run != run {
        return None;
    }
    let mut patch = annotating(node, Value::Null);
    if !is_cordoned_by_another(node) {
        patch["spec"] = json!({"unschedulable": null});
    }
    Some(patch)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = r#"{"version":1,"run":7,"by":"ann","until":"2030-01-01T10:00:30Z"}"#;

    fn cordoned(manager: &str, mark: &str) -> Value {
        json!({
            "metadata": {
                "resourceVersion": "5", "annotations": {"outlive.dev/cordoned-for-test": mark},
                "managedFields": [
                    {"manager": "k3s", "fieldsV1": {"f:spec": {"f:taints": {}}}},
                    {"manager": manager, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}},
                ],
            },
            "spec": {"unschedulable": true},
        })
    }

    #[test]
    fn the_mark_keeps_its_format() {
        let mark = CordonMark::on(&cordoned("kubectl", STORED)).unwrap();
        assert_eq!(serde_json::to_string(&mark).unwrap(), STORED);
    }

    #[test]
    fn a_run_lifts_only_the_cordon_that_it_set() {
        let metadata =
            json!({"resourceVersion": "5", "annotations": {"outlive.dev/cordoned-for-test": null}});
        let own = cordoned("outlive-fence-test", STORED);
        assert_eq!(lifting(&own, 7), Some(json!({"metadata": metadata, "spec": {"unschedulable": null}})));
        assert_eq!(lifting(&own, 8), None);
        assert_eq!(lifting(&cordoned("kubectl", STORED), 7), Some(json!({"metadata": metadata})));
        for mark in ["", &STORED.replace(r#""version":1"#, r#""version":2"#)] {
            assert_eq!(lifting(&cordoned("outlive-fence-test", mark), 7), None);
        }
    }
}
