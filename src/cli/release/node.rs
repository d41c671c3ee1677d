//! Reads and writes the Node that is released.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::api::{Api, Query};
use crate::model::ObjectKind;
use crate::model::cluster::Cluster;
use crate::model::object::node::{Lease, Node};
use crate::recover::heartbeat::{Alive, HeldLeases, Silence};
use crate::recover::taint;

const POLL: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 5;

pub struct Target<'a> {
    pub api: &'a Api,
    pub name: &'a str,
    pub dry_run: bool,
}

/// A node's silence, and since when this machine has seen it.
pub struct Watch {
    silence: Silence,
    /// `None` without the right to list them.
    held: Option<HeldLeases>,
    since: Instant,
}

impl Watch {
    pub fn sees_pods_leases(&self) -> bool {
        self.held.is_some()
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.silence.proof_after.checked_sub(self.since.elapsed())
    }
}

impl Target<'_> {
    pub async fn start_watching(&self, cluster: &Cluster) -> Result<Watch> {
        let node = Node::deserialize(self.node().await?)?;
        let silence =
            Silence::observe(&node, self.lease().await?.as_ref()).with_context(|| self.refusal())?;
        let held = self.other_leases().await?.map(|leases| HeldLeases::on(self.name, cluster, leases));
        Ok(Watch { silence, held, since: Instant::now() })
    }

    pub async fn sign_of_life(&self, watch: &Watch, node: &Node) -> Result<Option<Alive>> {
        Ok(watch.silence.lasts(node, self.lease().await?.as_ref()).err())
    }

    /// Waits until the silence is proof, and taints the very version of the Node that was last seen silent.
    pub async fn release(&self, watch: &Watch) -> Result<()> {
        while let Some(left) = watch.time_left() {
            self.silent_node(watch).await?;
            tokio::time::sleep(left.min(POLL)).await;
        }
        if let Some(held) = &watch.held {
            let leases = self.other_leases().await?.context("leases may no longer be listed")?;
            held.unrenewed(&leases).with_context(|| self.refusal())?;
        }
        let user = self.api.user_name().await;
        self.change(async || Ok(taint::release(&self.silent_node(watch).await?, &user, Timestamp::now())))
            .await
    }

    pub async fn undo(&self) -> Result<()> {
        self.change(async || Ok(taint::undo(&self.node().await?))).await
    }

    async fn change(&self, patch: impl AsyncFn() -> Result<Value>) -> Result<()> {
        let query = if self.dry_run { "?dryRun=All" } else { "" };
        let url = format!("{}{query}", ObjectKind::Node.object_path("", self.name));
        for _ in 0..ATTEMPTS {
            match self.api.patch(&url, &patch().await?).await {
                Err(error) if error.has_code(409) => {}
                other => return other.context("cannot change the node's taints"),
            }
        }
        bail!("the Node keeps changing, so something may still run there; nothing was changed")
    }

    async fn silent_node(&self, watch: &Watch) -> Result<Value> {
        let node = self.node().await?;
        match self.sign_of_life(watch, &Node::deserialize(&node)?).await? {
            Some(alive) => Err(alive).with_context(|| self.refusal()),
            None => Ok(node),
        }
    }

    async fn node(&self) -> Result<Value> {
        let node = self
            .api
            .get(&ObjectKind::Node.object_path("", self.name))
            .await
            .context("cannot read the Node")?;
        node.context("the Node is gone")
    }

    async fn lease(&self) -> Result<Option<Lease>> {
        self.api
            .get(&ObjectKind::Lease.object_path("kube-node-lease", self.name))
            .await
            .context("cannot read the node's lease")
    }

    /// The Leases that are no kubelet's; `None` without the right to list them.
    async fn other_leases(&self) -> Result<Option<Vec<Lease>>> {
        let query = Query::all(ObjectKind::Lease).fields("metadata.namespace!=kube-node-lease");
        let mut leases = Vec::new();
        match self.api.list(&query, |json| serde_json::from_str(json).map(|lease| leases.push(lease))).await {
            Ok(_) => Ok(Some(leases)),
            Err(error) if error.has_code(403) => Ok(None),
            Err(error) => Err(error).context("cannot list leases"),
        }
    }

    fn refusal(&self) -> String {
        format!("not releasing {}, which may still run", self.name)
    }
}
