//! Finds out whether a machine ran on after a device said that it had no power.

use std::time::Duration;

use super::power_reading::PowerReading;

/// A heartbeat that was on its way when the power went has arrived by then.
pub const IN_FLIGHT: Duration = Duration::from_secs(5);
/// A new boot renews its Lease before it posts its boot ID, but not this often and for this long.
const HEARTBEATS: u32 = 3;
const HEARTBEATS_FOR: Duration = Duration::from_secs(20);

/// The heartbeats that the looks have found since the device said so, while the Node named the same boot.
#[derive(Debug)]
pub struct SurvivalCheck {
    since: Duration,
    boot: String,
    lease_version: Option<String>,
    first_heartbeat: Option<Duration>,
    heartbeats: u32,
    is_shown: bool,
}

impl SurvivalCheck {
    pub fn begin(look: &PowerReading) -> SurvivalCheck {
        SurvivalCheck {
            since: look.ended,
            boot: look.node.boot_id().into(),
            lease_version: None,
            first_heartbeat: None,
            heartbeats: 0,
            is_shown: false,
        }
    }

    /// A new boot shows that the device may have been right. Without a boot ID, nothing can be shown.
    pub fn follow(survival: &mut Option<SurvivalCheck>, look: &PowerReading) {
        survival.take_if(|survival| survival.boot != look.node.boot_id() || survival.boot.is_empty());
        let (Some(survival), Some(lease)) = (survival, &look.lease) else { return };
        if look.began < survival.since + IN_FLIGHT {
            return;
        }
        let version = &lease.metadata.resource_version;
        let earlier = survival.lease_version.replace(version.clone());
        if earlier.is_some_and(|earlier| earlier != *version) {
            survival.heartbeats += 1;
            let first = *survival.first_heartbeat.get_or_insert(look.ended);
            survival.is_shown |= survival.heartbeats >= HEARTBEATS && look.began >= first + HEARTBEATS_FOR;
        }
    }

    pub fn is_shown(&self) -> bool {
        self.is_shown
    }

    pub fn is_open(&self) -> bool {
        !self.is_shown && !self.boot.is_empty()
    }
}
