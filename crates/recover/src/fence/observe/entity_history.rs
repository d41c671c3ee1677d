//! Decides what Home Assistant's cached states prove about a machine's power.
//!
//! One state proves nothing. A switch may only repeat the last command, a sensor keeps its value when its plug leaves
//! the network, and a restart or a reload gives old values new timestamps. So the proof is a sequence: the sensor
//! showed a draw, it fell to zero, and the switch went off, with no restart or reload in between.
//!
//! A restart or a reload gives both entities a new `last_changed`, and a context without a user. So a change is real if
//! the other entity stayed as it was, or if the switch's context names a user.
//! `last_reported` is of no use: the REST API serves a copy of the state that a repeated value does not update.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::no_draw::NO_DRAW_WATTS;
use crate::fence::config::device::{Measurement, Power};

/// A sensor must show a change within this time.
pub const REPORT_DELAY: Duration = Duration::from_secs(30);
/// Between two readings that are further apart, a sensor may have been unavailable and come back with an old value.
const LONGEST_GAP: Duration = Duration::from_secs(12);
/// One message from a plug updates both entities, in either order, within this time.
const ONE_MESSAGE: SignedDuration = SignedDuration::from_secs(1);

/// All timestamps here are from Home Assistant's clock, and are compared only with each other.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SwitchState {
    /// This is `None` for the state `unknown`.
    pub power: Option<Power>,
    pub last_changed: Timestamp,
    /// A user's call of a service caused the last change. Home Assistant knows that only of a change within 5 s.
    pub is_commanded: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SensorState {
    pub watts: f64,
    pub last_changed: Timestamp,
}

/// What one replica has seen of one switch and its sensor. It is empty until the sensor has shown a draw.
#[derive(Debug, Default)]
pub struct EntityHistory(Option<LastBelieved>);

/// The last reading of a sequence that began with a draw, and has had no restart or reload since.
#[derive(Debug, Clone, Copy)]
struct LastBelieved {
    switch: SwitchState,
    sensor: SensorState,
}

impl EntityHistory {
    /// The switch must have had this state both before and after the sensor was read. The sensor's error says why it
    /// has no value. `gap` is the time since the last reading.
    pub fn see(
        &mut self,
        switch: SwitchState,
        sensor: Result<SensorState, String>,
        gap: Duration,
    ) -> Measurement {
        // Each reading that does not continue the sequence ends it.
        let is_unchanged = |last: &LastBelieved| last.switch == switch && Ok(last.sensor) == sensor;
        let last = self.0.take().filter(|last| gap <= LONGEST_GAP || is_unchanged(last));
        let watts = sensor.and_then(|sensor| self.believe(last, switch, sensor));
        // The fencer must be able to switch on what may be off, so `unknown` is an Off with a doubt and no error.
        let power = switch.power.unwrap_or(Power::Off);
        match watts {
            Ok(watts) => Measurement { watts: Some(watts), delay: REPORT_DELAY, ..power.into() },
            Err(doubt) => Measurement { doubt: Some(doubt), delay: REPORT_DELAY, ..power.into() },
        }
    }

    fn believe(
        &mut self,
        last: Option<LastBelieved>,
        switch: SwitchState,
        sensor: SensorState,
    ) -> Result<f64, String> {
        let Some(power) = switch.power else {
            return Err("the state of its switch is unknown".into());
        };
        let draws = sensor.watts >= NO_DRAW_WATTS;
        if !draws && !last.is_some_and(|last| last.leads_to_zero(switch, sensor)) {
            return Err(if power == Power::Off && !switch.is_commanded {
                "the fencer did not see its switch go off and its sensor fall, so each may be a restored state".into()
            } else {
                "its sensor shows no power, but the fencer did not see it fall, so the value may be old"
                    .into()
            });
        }
        self.0 = Some(LastBelieved { switch, sensor });
        if draws && power == Power::Off {
            return Err(format!("its switch is off, but its sensor shows {:.1} W", sensor.watts));
        }
        Ok(sensor.watts)
    }
}

impl LastBelieved {
    /// Whether a reading with a sensor at zero continues the sequence.
    fn leads_to_zero(self, switch: SwitchState, sensor: SensorState) -> bool {
        if switch.last_changed == self.switch.last_changed {
            return true;
        }
        // A machine that is switched on again may be running before its sensor shows that.
        if switch.power != Some(Power::Off) || self.switch.power != Some(Power::On) {
            return false;
        }
        if sensor.last_changed == self.sensor.last_changed {
            return true;
        }
        // Both have changed. The context rules out a restart after the command, but not one before it.
        let had_fallen = self.sensor.watts < NO_DRAW_WATTS;
        let fell_with_the_command = switch.last_changed.duration_since(sensor.last_changed) <= ONE_MESSAGE;
        switch.is_commanded && (had_fallen || fell_with_the_command)
    }
}
