//! The calls that every power driver must implement, and the time limits that drivers share.

use std::time::Duration;

use anyhow::Result;
use outlive_recover::fence::config::device::{Measurement, Power};

use super::credentials::Credentials;
use super::session::DeviceSession;

/// A reading is too old after 5 s, and the fencer reads the Node first.
pub const TIME_TO_READ_A_FAST_DEVICE: Duration = Duration::from_secs(4);
/// The fencer reads a slow device before the Node. The driver's settings must say `is_slow`.
pub const TIME_TO_READ_A_SLOW_DEVICE: Duration = Duration::from_secs(15);
/// A relay answers at once, so a longer wait would only delay the next try.
pub const TIME_TO_SWITCH_A_RELAY: Duration = Duration::from_secs(5);
/// A fence agent waits until the machine has followed, and the driver for Proxmox waits until its task has ended.
pub const TIME_TO_SWITCH_A_MACHINE: Duration = Duration::from_secs(20);

/// A driver implements this trait for the type that holds its settings.
pub trait PowerDriver {
    const TIME_TO_READ: Duration;
    const TIME_TO_SWITCH: Duration;

    /// Returns `Ok` only for an explicit answer from the device.
    async fn read(&self, credentials: &Credentials, session: &mut DeviceSession) -> Result<Measurement>;

    /// `Ok` means only that the device accepted the command. The proof is a later reading.
    async fn switch(&self, credentials: &Credentials, session: &mut DeviceSession, to: Power) -> Result<()>;

    /// Tells the user what to check when the device gives no answer in time.
    fn hint_after_a_timeout(&self) -> Option<&'static str> {
        None
    }
}

pub fn no_answer_within(limit: Duration) -> String {
    format!("no answer within {} s", limit.as_secs())
}
