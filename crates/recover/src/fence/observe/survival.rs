//! Finds out whether a machine kept running after a device said that it had no power.

use std::time::Duration;

use super::power_reading::PowerReading;

/// A heartbeat that was on its way when the power went has arrived after this time.
pub const IN_FLIGHT: Duration = Duration::from_secs(5);
/// After a reboot, a kubelet renews its Lease before it posts the new boot ID, but not this often and for this long.
const HEARTBEATS: u32 = 3;
const HEARTBEATS_FOR: Duration = Duration::from_secs(20);

/// Counts the heartbeats that the readings have found since the device said so, while the Node names the same boot.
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
    pub fn begin(reading: &PowerReading) -> SurvivalCheck {
        SurvivalCheck {
            since: reading.ended,
            boot: reading.node.boot_id().into(),
            lease_version: None,
            first_heartbeat: None,
            heartbeats: 0,
            is_shown: false,
        }
    }

    /// A new boot shows that the device may have been right. Without a boot ID, nothing can be shown.
    pub fn follow(survival: &mut Option<SurvivalCheck>, reading: &PowerReading) {
        survival.take_if(|survival| survival.boot != reading.node.boot_id() || survival.boot.is_empty());
        let (Some(survival), Some(lease)) = (survival, &reading.lease) else { return };
        if reading.began < survival.since + IN_FLIGHT {
            return;
        }
        let version = &lease.metadata.resource_version;
        let earlier = survival.lease_version.replace(version.clone());
        if earlier.is_some_and(|earlier| earlier != *version) {
            survival.heartbeats += 1;
            let first = *survival.first_heartbeat.get_or_insert(reading.ended);
            survival.is_shown |= survival.heartbeats >= HEARTBEATS && reading.began >= first + HEARTBEATS_FOR;
        }
    }

    /// Whether the machine has certainly kept running.
    pub fn is_shown(&self) -> bool {
        self.is_shown
    }

    /// Whether more readings could still show that.
    pub fn is_open(&self) -> bool {
        !self.is_shown && !self.boot.is_empty()
    }
}
