//! Runs replicas of the fencer under its ServiceAccount, as local programs.

use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::wait::must;
use crate::{Lab, Metrics, PATIENCE, Plug, Process, eventually, tool};

pub const FENCE_NAMESPACE: &str = "outlive-fence";
pub const WATCHDOG_NAMESPACE: &str = "outlive-fence-watchdog";

pub struct Fencer {
    pub process: Process,
    probes: crate::Client,
}

/// Returns a configuration in which each node has one plug and `verified: true`. `settings` are lines of YAML.
pub fn fence_config(settings: &str, plugs: &[(&str, &Plug)]) -> String {
    let node =
        |(name, plug): &(&str, &Plug)| format!("  {name}: {{verified: true, power: [{}]}}\n", plug.entry());
    format!("version: 1\n{settings}\nnodes:\n{}", plugs.iter().map(node).collect::<String>())
}

impl Lab {
    /// Applies `manifests/fence.yaml`, without the Pods, which would run nothing here.
    #[track_caller]
    pub fn install_fencer(&self, config: &str) {
        self.kubectl("apply -f manifests/fence.yaml").ok();
        self.kubectl(&format!("delete deployment outlive-fence -n {FENCE_NAMESPACE}")).ok();
        self.configure_fencer(config);
    }

    /// Applies `manifests/watchdog.yaml`.
    #[track_caller]
    pub fn install_watchdog(&self) {
        self.kubectl("apply -f manifests/watchdog.yaml").ok();
    }

    #[track_caller]
    pub fn configure_fencer(&self, config: &str) {
        must(
            std::fs::write(self.fence_config_path(), config)
                .context("cannot write the fencer's configuration"),
        );
    }

    /// Installs the agent, opts the node in, and returns a kubeconfig with the token of its watchdog agent's Pod.
    #[track_caller]
    pub fn kubeconfig_of_agent(&self, node: &str) -> PathBuf {
        self.install_watchdog();
        self.kubectl(&format!("label node {node} outlive.dev/watchdog=true")).ok();
        let pods =
            format!("/api/v1/namespaces/{WATCHDOG_NAMESPACE}/pods?fieldSelector=spec.nodeName%3D{node}");
        let pod =
            eventually("the DaemonSet has a Pod there", PATIENCE, || must(self.api().list(&pods)).pop());
        self.kubeconfig_bound_to(WATCHDOG_NAMESPACE, "outlive-watchdog", pod["metadata"]["name"].as_str())
    }

    pub fn fence_config_path(&self) -> PathBuf {
        self.folder().join("fence.yaml")
    }

    /// Starts a replica, and returns once it is ready.
    #[track_caller]
    pub fn fencer(&self, outlive: impl AsRef<Path>, flags: &str) -> Fencer {
        self.fencer_with_config(outlive, &self.fence_config_path(), flags)
    }

    /// Starts a replica, and returns once it is ready.
    #[track_caller]
    pub fn fencer_with_config(&self, outlive: impl AsRef<Path>, config: &Path, flags: &str) -> Fencer {
        let [address] = must(self.plane.environment.network.free_addresses());
        let args = format!("fence run --config '{}' --probe-listen {address} {flags}", config.display());
        let mut command = self.command(outlive, &self.kubeconfig_for(FENCE_NAMESPACE, "outlive-fence"));
        // The fencer's manifest sets the same variable.
        command.env("MIMALLOC_PURGE_DELAY", "0").args(must(tool::words(&args)));
        let process = must(Process::start(command, self.unique_path("log")));
        let mut fencer = Fencer { process, probes: must(crate::Client::plain(address)) };
        fencer.await_ready();
        fencer
    }
}

impl Fencer {
    /// Kills the replica if it still runs, and returns once a new one is ready.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.restart();
        self.await_ready();
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        Metrics(must(self.probes.get("/metrics").and_then(|reply| reply.text())))
    }

    #[track_caller]
    fn await_ready(&mut self) {
        must(self.process.wait_until(|| self.probes.get("/readyz")?.text().map(drop)));
    }
}
