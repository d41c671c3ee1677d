//! Sets and removes the annotation that says that a drill runs on the Node. Each command touches only its own.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use outlive_kube::ApiError;
use outlive_model::drill::{DRILL, DrillInProgress, DrillResult, LAST_DRILL};
use outlive_model::object::node::Node;
use serde_json::{Value, json};

use super::connection::DrillConnection;
use crate::report::drill as report;

const ATTEMPTS: usize = 6;

pub(super) async fn set(connection: &DrillConnection, mark: &DrillInProgress) -> Result<()> {
    annotate(connection, |node| match node.drill(connection.now()) {
        Some(other) if other != *mark => bail!(report::another_drill(node.name(), &other)),
        Some(_) | None => Ok(json!({DRILL: mark.to_annotation()})),
    })
    .await
}

/// The result is stored in the same write, so that no reader finds a drill that has neither.
pub(super) async fn remove(
    connection: &DrillConnection,
    mark: &DrillInProgress,
    result: Option<&DrillResult>,
) -> Result<()> {
    annotate(connection, |node| {
        let mut annotations = json!({});
        if node.metadata.annotations.get(DRILL) == Some(mark.to_annotation().as_str()) {
            annotations[DRILL] = Value::Null;
        }
        if let Some(result) = result {
            annotations[LAST_DRILL] = result.to_annotation().into();
        }
        Ok(annotations)
    })
    .await
}

/// `changes` is called again if the Node changes in between, or if the server does not answer.
async fn annotate(connection: &DrillConnection, changes: impl Fn(&Node) -> Result<Value>) -> Result<()> {
    let mut attempts = 1;
    loop {
        let Err(error) = annotate_once(connection, &changes).await else { return Ok(()) };
        let may_pass = matches!(
            error.downcast_ref(),
            Some(ApiError::Unreachable { .. } | ApiError::Refused { code: 409 | 500.., .. })
        );
        if !may_pass || attempts == ATTEMPTS {
            return Err(error);
        }
        attempts += 1;
        tokio::time::sleep(Duration::from_millis(500)).await;
        connection.fail_over().await;
    }
}

async fn annotate_once(
    connection: &DrillConnection,
    changes: &impl Fn(&Node) -> Result<Value>,
) -> Result<()> {
    let (api, path) = (connection.api(), connection.node_path());
    let node: Node = api.get(&path).await?.context("the Node has been deleted")?;
    let metadata = json!({"resourceVersion": node.metadata.resource_version, "annotations": changes(&node)?});
    Ok(api.patch(&path, &json!({"metadata": metadata})).await?)
}
