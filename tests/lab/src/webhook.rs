//! Defines the handle on a running `outlive serve`.

use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::wait::must;
use crate::{Client, Metrics, NAMESPACE, Process};

/// The lab makes dry runs in this namespace, which has opted in.
pub(crate) const PROBE_NAMESPACE: &str = "lab-probe";

/// The handle dereferences to its [`Process`], for logs and signals. Dropping it kills the webhook.
#[must_use = "dropping the handle stops the webhook"]
pub struct Webhook {
    process: Process,
    /// This is the Service's ClusterIP and port.
    pub address: SocketAddr,
    /// [`Webhook::https`] trusts these CAs, in PEM. The Secret held them when the webhook first started.
    pub ca: Vec<u8>,
    /// This client reaches `/healthz`, `/readyz` and `/metrics`.
    pub probes: Client,
    api: Client,
}

impl Webhook {
    pub(crate) fn attach(
        process: Process,
        address: SocketAddr,
        probes: SocketAddr,
        ca: Vec<u8>,
        api: Client,
    ) -> Result<Self> {
        let mut webhook = Self { process, address, ca, probes: Client::plain(probes)?, api };
        webhook.wait_until_called()?;
        Ok(webhook)
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        must(scrape(&self.probes))
    }

    /// Returns a client that verifies the webhook's certificate as the API server does.
    #[track_caller]
    pub fn https(&self) -> Client {
        must(Client::tls(self.address, &format!("outlive.{NAMESPACE}.svc"), &self.ca, None))
    }

    /// Kills the webhook if it still runs, and returns once the API server calls a new one.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.restart();
        must(self.wait_until_called());
    }

    /// Readiness is not enough: the API server learns of registrations later, and fails open meanwhile.
    fn wait_until_called(&mut self) -> Result<()> {
        let reviews = || anyhow::Ok(scrape(&self.probes)?.sum("outlive_reviews_total", &[]));
        self.process.wait_until(|| {
            self.probes.get("/readyz")?.text()?;
            for (path, object) in dry_runs() {
                let before = reviews()?;
                self.api.post(&format!("{path}?dryRun=All"), &object)?.text()?;
                ensure!(reviews()? > before, "the API server does not call the webhook for {path}");
            }
            Ok(())
        })
    }
}

fn scrape(probes: &Client) -> Result<Metrics> {
    probes.get("/metrics")?.text().map(Metrics)
}

/// Returns a controller's Pod, for the mutating registration, and a workload, for the validating one.
fn dry_runs() -> [(String, Value); 2] {
    let spec = json!({"containers": [{"name": "app", "image": "app:1"}]});
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "probe", "uid": "1", "controller": true});
    let pod = json!({"metadata": {"name": "probe", "ownerReferences": [owner]}, "spec": spec});
    let deployment = json!({"metadata": {"name": "probe"}, "spec": {
        "selector": {"matchLabels": {"app": "probe"}},
        "template": {"metadata": {"labels": {"app": "probe"}}, "spec": spec},
    }});
    [
        (format!("/api/v1/namespaces/{PROBE_NAMESPACE}/pods"), pod),
        (format!("/apis/apps/v1/namespaces/{PROBE_NAMESPACE}/deployments"), deployment),
    ]
}

impl Deref for Webhook {
    type Target = Process;
    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Webhook {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
