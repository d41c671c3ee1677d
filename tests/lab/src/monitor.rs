//! Runs replicas of the monitor under its ServiceAccount, as local programs.

use std::path::Path;

use anyhow::Context;

use crate::wait::must;
use crate::{Client, Lab, Metrics, NAMESPACE, Process, tool};

pub struct Monitor {
    pub process: Process,
    pub page_url: String,
    probes: Client,
    page: Client,
}

impl Lab {
    /// Applies a file of `manifests`, without the Pods, which would run nothing here.
    #[track_caller]
    pub fn install_monitor(&self, file: &str) {
        self.apply("default", &format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {NAMESPACE}}}"))
            .ok();
        self.kubectl(&format!("apply -f manifests/{file}")).ok();
        self.kubectl(&format!("delete deployment outlive-monitor -n {NAMESPACE}")).ok();
    }

    /// Starts a replica, and returns once it is ready.
    #[track_caller]
    pub fn monitor(&self, outlive: impl AsRef<Path>, flags: &str) -> Monitor {
        let [probes, page] = must(self.plane.environment.network.free_addresses());
        let args = format!("monitor --probe-listen {probes} --page-listen {page} {flags}");
        let mut command = self.command(outlive, &self.kubeconfig_for(NAMESPACE, "outlive-monitor"));
        // The monitor's manifest sets the same variable.
        command.env("MIMALLOC_PURGE_DELAY", "0").args(must(tool::words(&args)));
        let mut process = must(Process::start(command, self.unique_path("log")));
        let probes = must(Client::plain(probes));
        must(
            process
                .wait_until(|| probes.get("/readyz")?.text().map(drop))
                .context("the monitor does not get ready"),
        );
        Monitor { process, page_url: format!("http://{page}/"), probes, page: must(Client::plain(page)) }
    }
}

impl Monitor {
    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        Metrics(must(self.probes.get("/metrics").and_then(|reply| reply.text())))
    }

    #[track_caller]
    pub fn page(&self) -> String {
        must(self.page.get("/").and_then(|reply| reply.text()))
    }
}
