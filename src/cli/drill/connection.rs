//! Reads the cluster during a drill, through whichever API server answers.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use outlive_kube::{Api, ApiServers, Query};
use outlive_model::ObjectKind;
use outlive_model::api_path::ObjectPath;
use outlive_model::cluster::Cluster;
use outlive_model::object::node::{KUBELET_LEASES, Lease, Node};
use outlive_predict::drill::{DrilledNode, SCALED_KINDS};
use serde_json::Value;

use crate::cli::connection::ConnectionFlags;

/// A connection to a server without power is not closed, so only a time limit ends a request on it.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const HEARTBEAT_POLL: Duration = Duration::from_millis(250);
const LONGEST_HEARTBEAT_WAIT: SignedDuration = SignedDuration::from_secs(60);

pub(super) struct DrillConnection {
    servers: ApiServers,
    node: String,
    /// The API server's clock is this far ahead of this machine's.
    clock_difference: SignedDuration,
}

impl DrillConnection {
    pub async fn open(flags: ConnectionFlags, node: &str) -> Result<DrillConnection> {
        let servers = flags.open_all()?;
        let clock = servers.current().clock().await?;
        // The API server's time has no fractions, so it is half a second behind on average.
        let clock_difference = clock.duration_since(Timestamp::now()) + SignedDuration::from_millis(500);
        // Without the other servers the drill still works, and its note on the server says what that means.
        let _ = servers.discover().await;
        Ok(DrillConnection { servers, node: node.into(), clock_difference })
    }

    /// Returns the API server's time. Unlike an `Instant`, it goes on while a laptop sleeps.
    pub fn now(&self) -> Timestamp {
        Timestamp::now() + self.clock_difference
    }

    pub fn patient_api(&self) -> Arc<Api> {
        self.servers.current()
    }

    pub fn api(&self) -> Api {
        self.servers.current().with_time_limit(TIME_LIMIT)
    }

    pub fn knows_other_servers(&self) -> bool {
        self.servers.has_several()
    }

    pub fn server_is_at(&self, host: &str) -> bool {
        let url = self.api().server().split(' ').next().and_then(|url| url.parse::<http::Uri>().ok());
        url.is_some_and(|url| url.host().is_some_and(|own| own.trim_matches(['[', ']']) == host))
    }

    /// Makes a server that answers the current one, if there is any.
    pub async fn fail_over(&self) {
        let check = |api: Api| async move {
            api.with_time_limit(TIME_LIMIT).get::<Value>(&self.node_path()).await?;
            anyhow::Ok(())
        };
        self.servers.fail_over(check).await;
    }

    /// Waits until a heartbeat arrives. That shows that the node runs, and how far its clock is off.
    pub async fn await_a_heartbeat(&self) -> Result<DrilledNode> {
        let api = self.patient_api();
        let node: Node = api.get(&self.node_path()).await?.context("the Node has been deleted")?;
        let mut drilled = DrilledNode::new(&node, self.read_heartbeat(&api).await?, self.now());
        let until = self.now() + LONGEST_HEARTBEAT_WAIT;
        while !drilled.has_seen_a_heartbeat() {
            if drilled.went_silent() || self.now() > until {
                bail!("{} sends no heartbeats. Nothing was changed; see: outlive why", self.node);
            }
            tokio::time::sleep(HEARTBEAT_POLL).await;
            drilled.observe(&node, self.read_heartbeat(&api).await?, self.now());
        }
        Ok(drilled)
    }

    /// Returns the cluster with the kinds that an outage changes read again, and the time in the node's Lease.
    pub async fn read_again(&self, before: &Cluster) -> Result<(Cluster, Timestamp)> {
        let api = self.api();
        // The Lease comes first. So if it is from a new boot, the Node that is read after it may already show that.
        let renewed = self.read_heartbeat(&api).await?;
        let mut cluster = before.clone();
        cluster.nodes.clear();
        cluster.node_details.clear();
        cluster.pods.clear();
        cluster.leases.clear();
        for kind in [ObjectKind::Node, ObjectKind::Pod, ObjectKind::Lease].into_iter().chain(SCALED_KINDS) {
            api.list(&Query::all(kind), |json| cluster.add(kind, json)).await?;
        }
        Ok((cluster, renewed))
    }

    async fn read_heartbeat(&self, api: &Api) -> Result<Timestamp> {
        let lease: Option<Lease> =
            api.get(&ObjectKind::Lease.object_path(KUBELET_LEASES, &self.node)).await?;
        let renewed = lease.and_then(|lease| lease.spec.renew_time);
        renewed.with_context(|| format!("{} has no Lease, so its last heartbeat cannot be known", self.node))
    }

    pub fn node_path(&self) -> ObjectPath {
        ObjectKind::Node.object_path("", &self.node)
    }
}
