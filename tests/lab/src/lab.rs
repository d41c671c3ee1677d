//! Defines the handle through which a test uses its cluster.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::control_plane::ControlPlane;
use crate::nodes::NodeSimulation;
use crate::process::isolated;
use crate::server_death::FrozenSince;
use crate::wait::must;
use crate::{Client, CommandOutput, LabBuilder, PATIENCE, Plug, Process, eventually, repository, tool};

/// A lab is a running control plane. Dropping it stops every program and removes every file.
///
/// Arguments are one string, split at white space except between single quotes. Commands run in the
/// repository's root, so they can name `manifests/…` and `policies/…`.
pub struct Lab {
    pub(crate) nodes: NodeSimulation,
    pub(crate) plane: ControlPlane,
    pub(crate) frozen_since: FrozenSince,
    serial: AtomicUsize,
}

impl Lab {
    /// Starts etcd and an API server with RBAC and an audit log.
    #[track_caller]
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> LabBuilder {
        LabBuilder::default()
    }

    pub(crate) fn build(options: LabBuilder) -> Result<Self> {
        let plane = ControlPlane::start(&options)?;
        let nodes = NodeSimulation::start(&plane.admin, &options.nodes)?;
        let lab = Self { nodes, plane, frozen_since: FrozenSince::default(), serial: AtomicUsize::new(0) };
        lab.provide_default_account("default");
        Ok(lab)
    }

    /// Returns the administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.plane.environment.path("admin.kubeconfig")
    }

    /// Returns the kubeconfig of one of [`LabBuilder::real_kubelets`].
    pub fn kubeconfig_of_kubelet(&self, name: &str) -> PathBuf {
        self.plane.environment.path(&format!("kubelet.{name}.kubeconfig"))
    }

    /// Returns a kubeconfig with the permissions of an existing ServiceAccount.
    #[track_caller]
    pub fn kubeconfig_for(&self, namespace: &str, account: &str) -> PathBuf {
        self.kubeconfig_bound_to(namespace, account, None)
    }

    /// If `pod` names a Pod of that ServiceAccount, the token is the one that a kubelet would mount in it.
    #[track_caller]
    pub(crate) fn kubeconfig_bound_to(&self, namespace: &str, account: &str, pod: Option<&str>) -> PathBuf {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let bound = pod.map(|name| json!({"apiVersion": "v1", "kind": "Pod", "name": name}));
        let request = json!({"spec": {"expirationSeconds": 30 * 24 * 3600, "boundObjectRef": bound}});
        let reply = must(self.api().post(&path, &request).and_then(|reply| reply.json()));
        let token = must(reply["status"]["token"].as_str().context("the API server issued no token"));
        must(self.plane.write_kubeconfig(
            &format!("{namespace}.{}", pod.unwrap_or(account)),
            token,
            namespace,
        ))
    }

    /// Returns the folder that holds kubectl, helm and the control plane's programs.
    pub fn programs(&self) -> &Path {
        &self.plane.environment.programs
    }

    /// Returns a folder that lasts as long as the lab. The control plane's logs are in it.
    pub fn folder(&self) -> &Path {
        &self.plane.environment.scratch.path
    }

    /// Returns a client that calls the API server as the administrator. It is far quicker than kubectl.
    pub fn api(&self) -> &Client {
        &self.plane.admin
    }

    #[track_caller]
    pub fn kubectl(&self, args: &str) -> CommandOutput {
        self.kubectl_stdin(args, "")
    }

    #[track_caller]
    pub fn kubectl_stdin(&self, args: &str, input: &str) -> CommandOutput {
        must(tool::run(self.command(self.programs().join("kubectl"), &self.kubeconfig()), args, input))
    }

    #[track_caller]
    pub fn helm(&self, args: &str) -> CommandOutput {
        self.helm_stdin(args, "")
    }

    #[track_caller]
    pub fn helm_stdin(&self, args: &str, input: &str) -> CommandOutput {
        must(tool::run(self.command(self.programs().join("helm"), &self.kubeconfig()), args, input))
    }

    /// Runs `kubectl apply` on YAML or JSON.
    #[track_caller]
    pub fn apply(&self, namespace: &str, manifest: &str) -> CommandOutput {
        self.kubectl_stdin(&format!("apply -n {namespace} -f -"), manifest)
    }

    /// Runs `kubectl get -o json`, as in `lab.get("pod sensor -n shop")`.
    #[track_caller]
    pub fn get(&self, args: &str) -> Value {
        self.kubectl(&format!("get {args} -o json")).json()
    }

    /// Creates a namespace, and returns once Pods can be created in it.
    #[track_caller]
    pub fn namespace(&self, name: &str, labels: &[(&str, &str)]) {
        let labels: Map<_, _> = labels.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let namespace = json!({"metadata": {"name": name, "labels": labels}});
        must(self.api().post("/api/v1/namespaces", &namespace).and_then(|reply| reply.text()));
        self.provide_default_account(name);
    }

    #[track_caller]
    fn provide_default_account(&self, namespace: &str) {
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        eventually("the default ServiceAccount exists", PATIENCE, || {
            if !self.plane.has_controllers() {
                self.api().post(&accounts, &json!({"metadata": {"name": "default"}}))?;
            }
            self.api().get(&format!("{accounts}/default"))?.text()
        });
    }

    /// Returns a command that sees this cluster through `kubeconfig`, and nothing of the user's environment.
    pub fn command(&self, program: impl AsRef<Path>, kubeconfig: &Path) -> Command {
        let mut command = isolated(program.as_ref(), self.folder());
        command.env("KUBECONFIG", kubeconfig).current_dir(repository());
        command
    }

    /// Runs a program to its end.
    #[track_caller]
    pub fn run(&self, program: impl AsRef<Path>, args: &str, kubeconfig: &Path) -> CommandOutput {
        must(tool::run(self.command(program, kubeconfig), args, ""))
    }

    /// Starts a long-lived program.
    #[track_caller]
    pub fn spawn(&self, program: impl AsRef<Path>, args: &str, kubeconfig: &Path) -> Process {
        let mut command = self.command(program, kubeconfig);
        command.args(must(tool::words(args)));
        must(Process::start(command, self.unique_path("log")))
    }

    pub(crate) fn unique_path(&self, name: &str) -> PathBuf {
        self.folder().join(format!("{name}-{}", self.serial.fetch_add(1, Ordering::Relaxed)))
    }

    /// Returns the audit events so far, server by server, without Leases and the administrator's reads.
    #[track_caller]
    pub fn audit_log(&self) -> Vec<Value> {
        let mut events = Vec::new();
        for server in &self.plane.servers {
            let path = self.folder().join(format!("{}.log", server.layout.name("audit")));
            let log = must(fs::read_to_string(path).context("no audit log"));
            // The last line may be half written.
            events.extend(log.lines().map_while(|line| serde_json::from_str::<Value>(line).ok()));
        }
        events
    }

    /// Kills the controller manager and the scheduler that lead. See [`LabBuilder::standbys`].
    pub fn stop_the_leaders(&self) {
        self.plane.leading_server().controllers().iter_mut().take(2).for_each(Process::stop);
    }

    /// Kills the API server. etcd keeps its data.
    pub fn stop_api_server(&self) {
        self.plane.first_server().api_server().stop();
    }

    /// Kills the API server if it still runs, and returns once a new one is ready at the same address.
    #[track_caller]
    pub fn restart_api_server(&self) {
        self.plane.first_server().api_server().restart();
        must(self.plane.first_server().wait_for_api_server());
    }

    /// Returns a warning if the simulated nodes' heartbeats came so late that no time in this lab can be trusted.
    /// A lab prints that warning by itself when a panic drops it.
    pub fn overload_warning(&self) -> Option<String> {
        self.nodes.overload_warning()
    }

    /// Cuts a simulated node's power: once this returns, it reports and confirms nothing.
    #[track_caller]
    pub fn silence(&self, node: &str) {
        must(self.nodes.set_powered(node, false));
    }

    /// Puts a plug into a simulated node's power cable. After that, [`Lab::silence`] simulates a hang.
    #[track_caller]
    pub fn plug(&self, node: &str) -> Plug {
        Plug::new(self.plane.environment.network.host.into(), must(self.nodes.power_cable(self.api(), node)))
    }

    /// Brings a silenced node back.
    #[track_caller]
    pub fn revive(&self, node: &str) {
        must(self.nodes.set_powered(node, true));
    }
}
