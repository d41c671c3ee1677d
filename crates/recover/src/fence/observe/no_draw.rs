//! Follows the readings in which a machine draws no power though its relay is On.

use std::time::Duration;

use super::power_reading::PowerReading;
use super::survival::SurvivalCheck;

/// A machine that is shut down draws less than this, and the smallest board that runs a kubelet draws more.
pub const NO_DRAW_WATTS: f64 = 1.0;
/// Some boards drop their power for a few seconds in a reboot.
pub const NO_DRAW_FOR: Duration = Duration::from_secs(6);

#[derive(Debug, Default)]
pub struct NoDraw {
    /// Every successful reading since this time has shown no draw.
    since: Option<Duration>,
    /// Once there has been no draw for long enough to act on, this finds out whether the machine kept running.
    pub survival: Option<SurvivalCheck>,
}

impl NoDraw {
    pub fn see(&mut self, reading: &PowerReading) {
        SurvivalCheck::follow(&mut self.survival, reading);
        match shows_no_draw(reading) {
            Some(true) => {
                self.since.get_or_insert(reading.ended);
                if self.has_lasted(reading) {
                    self.survival.get_or_insert_with(|| SurvivalCheck::begin(reading));
                }
            }
            Some(false) => self.since = None,
            None => {}
        }
    }

    pub fn has_begun(&self) -> bool {
        self.since.is_some()
    }

    /// A cached zero may stay on show for its whole delay after the machine draws power again.
    pub fn has_lasted(&self, reading: &PowerReading) -> bool {
        self.since.is_some_and(|since| reading.began >= since + NO_DRAW_FOR + reading.longest_delay())
    }
}

/// Returns `None` if a device could not be read.
pub fn shows_no_draw(reading: &PowerReading) -> Option<bool> {
    if reading.devices.iter().any(Result::is_err) {
        return None;
    }
    Some(reading.watts().is_some_and(|watts| watts < NO_DRAW_WATTS))
}
