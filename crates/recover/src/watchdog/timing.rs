//! Holds the times of the watchdog protocol, and derives the fencer's wait from them.

use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Timing {
    /// The agent renews its Lease this often.
    pub renew: Duration,
    /// The agent feeds the device for this long after it sent a renewal. The manual calls this T.
    pub feed: Duration,
    /// The device times out after this long without a feed. A Raspberry Pi allows at most about 15 s.
    pub timeout: Duration,
    /// The machine may run on for this long after the timeout. The manual calls this ε.
    pub delay: Duration,
    /// A clock may run fast or slow by this much.
    pub drift_percent: u64,
}

pub const TIMING: Timing = Timing {
    renew: Duration::from_secs(2),
    feed: Duration::from_secs(30),
    timeout: Duration::from_secs(8),
    delay: Duration::from_secs(4),
    drift_percent: 1,
};

impl Timing {
    /// Returns the seconds from the last renewal until the machine has certainly been reset.
    ///
    /// The timeout counts three times. The feeder may stall between reading the clock and feeding, the kernel feeds
    /// once more when the process dies, and then the device times out.
    pub fn wait_seconds(&self) -> u32 {
        let longest_life = (self.feed + 3 * self.timeout + self.delay).as_secs();
        (longest_life * (100 + self.drift_percent)).div_ceil(100 - self.drift_percent) as u32
    }

    /// Returns the time from the last renewal until the reset, if nothing stalls.
    pub fn time_to_reset(&self) -> Duration {
        self.feed + self.timeout
    }

    /// A test first feeds the device for this long, to show that feeding prevents the reset.
    pub fn feeding_in_a_test(&self) -> Duration {
        self.timeout + self.delay
    }

    /// A device fails its test if the machine still runs after this long without a feed. The other half of the delay
    /// gives the agent time to report the failure.
    pub fn longest_unfed_in_a_test(&self) -> Duration {
        self.timeout + self.delay / 2
    }
}
