//! The agent on a node. It carries out each step that `recover/watchdog/agent` decides on.

mod device;
mod finalizers;
mod host;
mod machine;
mod steps;

use std::time::Duration;

use anyhow::Result;
use axum::Router;
use device::Feeder;
use machine::Machine;
use outlive_kube::ApiServers;
use outlive_recover::watchdog::agent::{Agent, AgentHost};
use outlive_recover::watchdog::timing::TIMING;
use steps::Steps;
use tokio::time::sleep;

use super::runtime::{Exporter, Runtime};

const DISCOVER: Duration = Duration::from_secs(30);

pub struct AgentOptions {
    /// The N of `/dev/watchdogN`.
    pub device: u8,
    pub node: String,
    /// That of the agents.
    pub namespace: String,
}

pub async fn run(options: AgentOptions, servers: ApiServers) -> Result<()> {
    let _only = host::be_the_only_agent(&format!("{}/{}", options.namespace, options.node))?;
    let Runtime { shutdown, .. } = Runtime::start(None, Exporter::default(), Router::new())?;
    host::lock_memory();
    let feeder = Feeder::start(options.device);
    let machine = Machine::this();
    let host = AgentHost {
        boot: host::boot()?,
        device: feeder.name().into(),
        is_virtual: machine.is_virtual(),
        may_suspend: machine.may_suspend(),
        timing: TIMING,
    };
    let steps = Steps::new(Agent::new(host), feeder, &servers, &options.namespace, &options.node);
    tokio::select! {
        () = steps.run(shutdown) => {}
        () = find_every_api_server(&servers) => {}
    }
    Ok(())
}

/// The loss of one server must not reset the nodes that talked to it.
async fn find_every_api_server(servers: &ApiServers) {
    let mut was_failing = false;
    loop {
        let found = servers.discover().await;
        if let (Err(error), false) = (&found, was_failing) {
            tracing::warn!("cannot find the other API servers: {error:#}");
        }
        was_failing = found.is_err();
        sleep(if was_failing { TIMING.renew } else { DISCOVER }).await;
    }
}
