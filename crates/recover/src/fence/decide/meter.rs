//! Decides what a plug's meter shows about its machine, and whether to believe the meter.
//!
//! Opening the relay cannot harm a machine that draws no power, so such a machine need not wait for `forceAfter`. The
//! meter is never the proof for a release. The proof is still the Off that follows.

use std::time::Duration;

use super::step::StateWrite;
use super::{distrust, power_off_limits};
use crate::fence::event::EventReason;
use crate::fence::observe::no_draw::shows_no_draw;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::survival::SurvivalCheck;
use crate::fence::state::MeterRecord;

/// A cheap meter cannot reliably measure less than this.
const CLEAR_DRAW_WATTS: f64 = 2.0;
/// After mains power returns, a meter needs time to start, and some machines wait before they boot.
const TIME_TO_START_DRAWING: Duration = Duration::from_secs(120);

/// Whether the meters say that the machine is down, and can be believed.
pub fn machine_draws_nothing(view: &NodeView, reading: &PowerReading) -> bool {
    let time_to_start = TIME_TO_START_DRAWING.min(view.config.boot_grace);
    let mains_just_returned =
        power_off_limits::end_of_boot_after_mains_returned(view, reading, time_to_start).is_some();
    let relay_just_closed = view.observed.relay_closed.is_some_and(|closed| {
        view.heartbeats.last_watched <= Some(closed) && reading.began < closed + time_to_start
    });
    view.is_metered()
        && shows_no_draw(reading) == Some(true)
        && view.observed.no_draw.has_lasted(reading)
        && !mains_just_returned
        && !relay_just_closed
}

/// Whether the reading shows something about the meter that is not stored yet.
pub fn has_news(view: &NodeView, reading: &PowerReading) -> bool {
    learn(view, reading).is_some()
}

/// Stores that the machine draws power in this boot, or that its meter cannot be believed.
pub fn learn(view: &NodeView, reading: &PowerReading) -> Option<StateWrite> {
    if view.check_readings(reading).is_err()
        || view.wirings_differ()
        || !view.sends_heartbeats(view.heartbeats)
    {
        return None;
    }
    let boot = reading.node.boot_id();
    if let Some(stored) = view.meter() {
        if stored.is_unreliable {
            return None;
        }
        if view.observed.no_draw.survival.as_ref().is_some_and(SurvivalCheck::is_shown) {
            return stop_believing(view, reading, stored);
        }
        if stored.drew_in_boot == boot {
            return None;
        }
    }
    if boot != view.node.boot_id() || reading.watts()? < CLEAR_DRAW_WATTS {
        return None;
    }
    let meter =
        MeterRecord { wiring: view.machine.wiring.clone(), drew_in_boot: boot.into(), is_unreliable: false };
    Some(view.write(|record| record.meter = Some(meter)))
}

/// The machine has kept running while its meter showed no power.
fn stop_believing(view: &NodeView, reading: &PowerReading, stored: &MeterRecord) -> Option<StateWrite> {
    // Someone may have moved the machine to another socket, but only between two boots. Within one boot, the meter
    // has only failed to measure a small draw.
    if shows_no_draw(reading)? && stored.drew_in_boot != reading.node.boot_id() {
        if view.is_distrusted() {
            return None;
        }
        let evidence =
            "Its plug measures no power while the node runs, so the machine may be in another socket";
        return Some(distrust::distrust_wiring(view, evidence));
    }
    let write =
        view.write(|record| record.meter = Some(MeterRecord { is_unreliable: true, ..stored.clone() }));
    let message = format!(
        "Its plug measured no power, though the node kept running. If it loses power, it is switched off only \
         after {} s. The meter counts again once this passes: outlive fence test {}",
        view.config.force_after.as_secs(),
        view.name
    );
    Some(view.record_event(write, EventReason::MeterUnreliable, &message))
}
