//! Makes the agent's calls to the kernel, for the clocks, the boot ID and two locks.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::mm::{MlockAllFlags, mlockall};
use rustix::time::{ClockId, clock_gettime};
use sha2::{Digest, Sha256};

/// Returns the time since the boot. This clock keeps counting while the machine is suspended.
pub fn now() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().expect("the boot is in the past")
}

/// The kubelet reads the same file for the Node's status.
pub fn boot_id() -> Result<String> {
    let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").context("cannot read the boot ID")?;
    Ok(id.trim().into())
}

/// The monotonic clock stops while the machine is suspended, so it then falls behind [`now`].
pub fn was_suspended() -> bool {
    let since_the_boot = now();
    let awake: Duration = clock_gettime(ClockId::Monotonic).try_into().expect("the boot is in the past");
    since_the_boot > awake + Duration::from_secs(1)
}

/// Fails if another agent for this Lease runs, because one agent could stop the device that the other has armed.
///
/// The lock is an abstract socket. Every Pod on the host's network sees it, and the kernel frees it when the process
/// ends. Its name must stay the same in every version and binary, since two of them can meet during an upgrade.
pub fn be_the_only_agent(lease: &str) -> Result<UnixDatagram> {
    let name = SocketAddr::from_abstract_name(format!("outlive-watchdog-{:x}", Sha256::digest(lease)))?;
    UnixDatagram::bind_addr(&name).with_context(|| format!("another agent for {lease} runs on this machine"))
}

/// Locks each page at its first use, so that the kernel never has to read it again from a disk that has stalled.
pub fn lock_memory() {
    if let Err(error) = mlockall(MlockAllFlags::CURRENT | MlockAllFlags::FUTURE | MlockAllFlags::ONFAULT) {
        tracing::warn!(%error, "cannot lock the agent's memory, so a slow disk could make the watchdog reset the node");
    }
}
