//! Says what a lab holds beyond etcd and the API server.

use std::time::Duration;

use crate::wait::must;
use crate::{Lab, Node};

#[derive(Default)]
#[must_use]
pub struct Builder {
    pub(crate) controllers: bool,
    pub(crate) nodes: Vec<Node>,
    pub(crate) api_server_flags: Vec<String>,
    pub(crate) controller_manager_flags: Vec<String>,
}

impl Builder {
    /// Adds the controller manager, each controller under its own ServiceAccount, and the scheduler.
    pub fn controllers(mut self) -> Self {
        self.controllers = true;
        self
    }

    /// Adds a simulated node, and with it the controllers.
    pub fn node(mut self, node: Node) -> Self {
        self.nodes.push(node);
        self.controllers()
    }

    /// Adds a plain simulated node for each name.
    pub fn nodes(self, names: &[&str]) -> Self {
        names.iter().fold(self, |builder, name| builder.node(Node::new(name)))
    }

    /// Sets how often nodes are checked, and how long one may stay silent. Nodes report every second.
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
