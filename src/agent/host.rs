//! What the agent asks of the machine that it runs on.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::mm::{MlockAllFlags, mlockall};
use rustix::time::{ClockId, clock_gettime};
use sha2::{Digest, Sha256};

/// Since the boot. It goes on while the machine is suspended.
pub fn now() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().expect("the boot is in the past")
}

/// The kubelet reads the same file.
pub fn boot() -> Result<String> {
    let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").context("cannot read the boot ID")?;
    Ok(id.trim().into())
}

/// Of the two clocks, only the one since the boot goes on while the machine sleeps.
pub fn was_suspended() -> bool {
    let since_the_boot = now();
    let awake: Duration = clock_gettime(ClockId::Monotonic).try_into().expect("the boot is in the past");
    since_the_boot > awake + Duration::from_secs(1)
}

/// A second agent could stop the device behind the first one's back. The name is held until the process ends, and
/// every Pod on the host's network sees it.
pub fn be_the_only_agent(lease: &str) -> Result<UnixDatagram> {
    let name = SocketAddr::from_abstract_name(format!("outlive-watchdog-{:x}", Sha256::digest(lease)))?;
    UnixDatagram::bind_addr(&name).with_context(|| format!("another agent for {lease} runs on this machine"))
}

/// So that no page that it has used must be read again from a disk that may have stalled.
pub fn lock_memory() {
    if let Err(error) = mlockall(MlockAllFlags::CURRENT | MlockAllFlags::FUTURE | MlockAllFlags::ONFAULT) {
        tracing::warn!(%error, "cannot lock its memory, so a slow disk could make the watchdog reset the node");
    }
}
