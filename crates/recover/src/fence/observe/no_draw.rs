//! Follows the readings in which a machine draws no power though its relay is On.

use std::time::Duration;

use super::power_reading::PowerReading;
use super::survival::SurvivalCheck;

/// A machine that is shut down draws less than this, and the smallest board that runs a kubelet draws more.
const NO_DRAW_WATTS: f64 = 1.0;
/// Some boards drop their power for a few seconds in a reboot.
const NO_DRAW_FOR: Duration = Duration::from_secs(6);

#[derive(Debug, Default)]
pub struct NoDraw {
    /// Every look that could be read since then has shown it.
    since: Option<Duration>,
    /// It lasted for long enough to act on, and the machine may have run on.
    pub survival: Option<SurvivalCheck>,
}

impl NoDraw {
    pub fn see(&mut self, look: &PowerReading) {
        SurvivalCheck::follow(&mut self.survival, look);
        match shows_no_draw(look) {
            Some(true) => {
                self.since.get_or_insert(look.ended);
                if self.has_lasted(look) {
                    self.survival.get_or_insert_with(|| SurvivalCheck::begin(look));
                }
            }
            Some(false) => self.since = None,
            None => {}
        }
    }

    pub fn has_begun(&self) -> bool {
        self.since.is_some()
    }

    pub fn has_lasted(&self, look: &PowerReading) -> bool {
        self.since.is_some_and(|since| look.began >= since + NO_DRAW_FOR)
    }
}

/// `None` where a device could not be read.
pub fn shows_no_draw(look: &PowerReading) -> Option<bool> {
    let is_read = look.devices.iter().all(Result::is_ok);
    is_read.then(|| look.watts().is_some_and(|watts| watts < NO_DRAW_WATTS))
}
