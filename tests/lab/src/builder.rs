//! Says what a lab holds beyond etcd and the API server.

use std::net::Ipv4Addr;
use std::time::Duration;

use crate::wait::must;
use crate::{Lab, SimulatedNode};

#[derive(Default)]
#[must_use]
pub struct LabBuilder {
    pub(crate) controllers: bool,
    pub(crate) standbys: bool,
    /// The lab has so many servers beside the first.
    pub(crate) further_servers: u8,
    pub(crate) nodes: Vec<SimulatedNode>,
    /// Real kubelets reach the API server at this address.
    pub(crate) host: Option<Ipv4Addr>,
    /// These are the names of the real kubelets.
    pub(crate) kubelets: Vec<String>,
    pub(crate) api_server_flags: Vec<String>,
    pub(crate) controller_manager_flags: Vec<String>,
}

impl LabBuilder {
    /// Adds the controller manager, each controller under its own ServiceAccount, and the scheduler.
    pub fn controllers(mut self) -> Self {
        self.controllers = true;
        self
    }

    /// Adds a second controller manager and scheduler, and has each pair elect its leader.
    pub fn standbys(mut self) -> Self {
        self.standbys = true;
        self.controllers()
    }

    /// Runs three servers, each with an etcd member, an API server, a controller manager and a scheduler. The lab's own
    /// clients and the simulated kubelets use the first server, and the controllers of the last one lead.
    pub fn three_servers(mut self) -> Self {
        self.further_servers = 2;
        self.controllers()
    }

    pub(crate) fn elects_leaders(&self) -> bool {
        self.standbys || self.further_servers > 0
    }

    /// Adds a simulated node, and with it the controllers.
    pub fn node(mut self, node: SimulatedNode) -> Self {
        self.nodes.push(node);
        self.controllers()
    }

    /// Adds a plain simulated node for each name.
    pub fn nodes(self, names: &[&str]) -> Self {
        names.iter().fold(self, |builder, name| builder.node(SimulatedNode::new(name)))
    }

    /// Serves on port 443 of `host`, the first address of a /24 that the Services get, and lets these kubelets join.
    /// Webhooks are called at their Pods' addresses. The test must have a network namespace of its own.
    pub fn real_kubelets(mut self, host: Ipv4Addr, names: &[&str]) -> Self {
        self.host = Some(host);
        self.kubelets = names.iter().map(|&name| name.into()).collect();
        self.api_server_flag("--enable-aggregator-routing").controllers()
    }

    /// Sets how often nodes are checked, and how long one may go without a heartbeat. Nodes send one each second.
    pub fn node_monitor(self, period: Duration, grace: Duration) -> Self {
        self.controller_manager_flag(&format!("--node-monitor-period={}ms", period.as_millis()))
            .controller_manager_flag(&format!("--node-monitor-grace-period={}ms", grace.as_millis()))
    }

    pub fn api_server_flag(mut self, flag: &str) -> Self {
        self.api_server_flags.push(flag.to_owned());
        self
    }

    pub fn controller_manager_flag(mut self, flag: &str) -> Self {
        self.controller_manager_flags.push(flag.to_owned());
        self.controllers()
    }

    /// Returns once everything that was asked for is ready.
    #[track_caller]
    pub fn start(self) -> Lab {
        must(Lab::build(self).map_err(|error| error.context("the lab's control plane cannot start")))
    }
}
