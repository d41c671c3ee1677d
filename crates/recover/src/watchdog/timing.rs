//! The times of the watchdog lease, and the wait that follows from them.

use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Timing {
    /// Between two renewals.
    pub renew: Duration,
    /// The device is fed for this long after a renewal was sent.
    pub feed: Duration,
    /// The device's own. A Raspberry Pi's ends near 15 s.
    pub timeout: Duration,
    /// From the timeout until the machine has stopped.
    pub delay: Duration,
    /// By how much a clock may run fast or slow.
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
    /// Seconds from a renewal until its boot is dead, unless another follows.
    ///
    /// The timeout counts three times: a feeder may stall between the clock and its write, the kernel feeds once
    /// more when the process dies, and then the device runs out.
    pub fn wait(&self) -> u32 {
        let longest_life = (self.feed + 3 * self.timeout + self.delay).as_secs();
        (longest_life * (100 + self.drift_percent)).div_ceil(100 - self.drift_percent) as u32
    }

    /// From a renewal until the reset, where nothing stalls.
    pub fn time_to_reset(&self) -> Duration {
        self.feed + self.timeout
    }

    /// A test first feeds the device for this long, to show that feeding holds the reset off.
    pub fn feeding_in_a_test(&self) -> Duration {
        self.timeout + self.delay
    }

    /// A device that is left unfed for this long has failed its test. The rest of the delay is the time to say so.
    pub fn longest_unfed_in_a_test(&self) -> Duration {
        self.timeout + self.delay / 2
    }
}
