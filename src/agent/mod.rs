//! Runs the watchdog's agent on a node. `outlive_recover::watchdog::agent` decides each step.
//!
//! The agent locks its memory, and must stay small. The linker puts all that this module can reach into the binary
//! `outlive-watchdog`, so this module must not use the probes, the metrics or any other command.

mod device;
mod executor;
mod finalizers;
mod host;
mod sysfs;

use std::time::Duration;

use anyhow::Result;
use device::Feeder;
use executor::AgentExecutor;
use outlive_kube::ApiServers;
use outlive_recover::watchdog::agent::{Agent, AgentHost};
use outlive_recover::watchdog::timing::TIMING;
use sysfs::Sysfs;
use tokio::time::sleep;

use crate::runtime::Shutdown;

const DISCOVERY_PERIOD: Duration = Duration::from_secs(30);

pub struct AgentOptions {
    /// This is the N of `/dev/watchdogN`.
    pub device: u8,
    pub node: String,
    /// This namespace holds the agents and their Leases.
    pub namespace: String,
}

pub async fn run(options: AgentOptions, servers: ApiServers) -> Result<()> {
    let _lock = host::be_the_only_agent(&format!("{}/{}", options.namespace, options.node))?;
    let shutdown = Shutdown::without_probes()?;
    host::lock_memory();
    let feeder = Feeder::start(options.device);
    let sysfs = Sysfs::of_this_machine();
    let host = AgentHost {
        boot: host::boot_id()?,
        device: feeder.device_name().into(),
        is_virtual: sysfs.is_virtual(),
        may_suspend: sysfs.may_suspend(),
        timing: TIMING,
    };
    let executor = AgentExecutor::new(Agent::new(host), feeder, &servers, &options);
    tokio::select! {
        () = executor.run(shutdown) => {}
        () = keep_discovering_api_servers(&servers) => {}
    }
    Ok(())
}

/// The agent needs every address, because the loss of one API server must not reset the nodes that used it.
async fn keep_discovering_api_servers(servers: &ApiServers) {
    let mut is_failing = false;
    loop {
        match servers.discover().await {
            Ok(()) => is_failing = false,
            Err(error) => {
                if !is_failing {
                    tracing::warn!("cannot find the other API servers: {error:#}");
                }
                is_failing = true;
            }
        }
        sleep(if is_failing { TIMING.renew } else { DISCOVERY_PERIOD }).await;
    }
}
