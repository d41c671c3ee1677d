//! What a plug's meter shows of its machine.
//!
//! A machine that draws no power cannot be harmed by opening its relay, so it need not wait for `forceAfter`. The
//! meter is never proof: that is still the Off which follows.

use std::time::Duration;

use super::no_draw::shows_no_draw;
use super::node::PowerReading;
use super::node_view::NodeView;
use super::survival::SurvivalCheck;
use crate::fence::decide::power_off_limits;
use crate::fence::decide::step::StateWrite;
use crate::fence::event::EventReason;
use crate::fence::state::MeterRecord;

/// A cheap meter is unsure of less than this.
const CLEAR_DRAW_WATTS: f64 = 2.0;
/// After mains power returns, a meter needs time to start, and some machines wait before they boot.
const TIME_TO_START_DRAWING: Duration = Duration::from_secs(120);

/// Whether the meters say that the machine is down, and can be believed.
pub fn machine_draws_nothing(view: &NodeView, look: &PowerReading) -> bool {
    let time_to_start = TIME_TO_START_DRAWING.min(view.config.boot_grace);
    let may_be_starting = power_off_limits::end_of_boot_after_mains_returned(view, look, time_to_start)
        .is_some()
        || view.observed.relay_closed.is_some_and(|closed| {
            view.heartbeats.last_watched <= Some(closed) && look.began < closed + time_to_start
        });
    view.is_metered()
        && shows_no_draw(look) == Some(true)
        && view.observed.no_draw.has_lasted(look)
        && !may_be_starting
}

/// Stores that the machine draws power in this boot, or that its meter cannot be believed.
pub fn learn(view: &NodeView, look: &PowerReading) -> Option<StateWrite> {
    if view.check_readings(look).is_err() || view.wirings_differ() || !view.sends_heartbeats(view.heartbeats)
    {
        return None;
    }
    let known = view.meter();
    if known.is_some_and(|meter| meter.is_unreliable) {
        return None;
    }
    if let Some(known) = known
        && view.observed.no_draw.survival.as_ref().is_some_and(SurvivalCheck::is_shown)
    {
        return doubt(view, look, known);
    }
    let is_known = known.is_some_and(|meter| meter.drew_in_boot == look.node.boot_id());
    if is_known || look.node.boot_id() != view.node.boot_id() || look.watts()? < CLEAR_DRAW_WATTS {
        return None;
    }
    let meter = MeterRecord {
        wiring: view.machine.wiring.clone(),
        drew_in_boot: look.node.boot_id().into(),
        is_unreliable: false,
    };
    Some(view.write(|record| record.meter = Some(meter)))
}

/// The machine has run on while its meter showed no draw.
fn doubt(view: &NodeView, look: &PowerReading, known: &MeterRecord) -> Option<StateWrite> {
    // A machine cannot change sockets within one boot, so there its meter is only blind to a small draw.
    if shows_no_draw(look)? && known.drew_in_boot != look.node.boot_id() {
        let evidence =
            "Its plug measures no power while the node runs, so the machine may be in another socket";
        return (!view.is_distrusted()).then(|| view.distrust(evidence));
    }
    let write =
        view.write(|record| record.meter = Some(MeterRecord { is_unreliable: true, ..known.clone() }));
    let message = format!(
        "Its plug measured no power, though the node ran on. If it loses power, it is switched off only \
         after {} s. The meter counts again once this passes: outlive fence test {}",
        view.config.force_after.as_secs(),
        view.name
    );
    Some(view.record_event(write, EventReason::MeterUnreliable, &message))
}
