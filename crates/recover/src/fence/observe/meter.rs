//! What a plug's meter shows of its machine.
//!
//! A machine that draws no power cannot be harmed by opening its relay, so it need not wait for `forceAfter`. The
//! meter is never proof: that is still the Off which follows.

use std::time::Duration;

use super::no_draw::shows_no_draw;
use super::node::Look;
use super::node_view::View;
use super::survival::Survival;
use crate::fence::decide::power_off_limits;
use crate::fence::decide::step::Write;
use crate::fence::event::Reason;
use crate::fence::state::Meter;

/// A cheap meter is unsure of less than this.
const CLEAR_DRAW_WATTS: f64 = 2.0;
/// After mains power returns, a meter needs time to start, and some machines wait before they boot.
const TIME_TO_START_DRAWING: Duration = Duration::from_secs(120);

/// Whether the meters say that the machine is down, and can be believed.
pub fn machine_draws_nothing(view: &View, look: &Look) -> bool {
    let time_to_start = TIME_TO_START_DRAWING.min(view.config.boot_grace);
    let may_be_starting =
        power_off_limits::end_of_boot_after_mains_returned(view, look, time_to_start).is_some()
            || view.dossier.relay_closed.is_some_and(|closed| {
                view.pulse.heard <= Some(closed) && look.began < closed + time_to_start
            });
    view.is_metered()
        && shows_no_draw(look) == Some(true)
        && view.dossier.no_draw.has_lasted(look)
        && !may_be_starting
}

/// Stores that the machine draws power in this boot, or that its meter cannot be believed.
pub fn learn(view: &View, look: &Look) -> Option<Write> {
    if view.check_readings(look).is_err() || view.wirings_differ() || !view.hears(view.pulse) {
        return None;
    }
    let known = view.meter();
    if known.is_some_and(|meter| meter.is_unreliable) {
        return None;
    }
    if let Some(known) = known
        && view.dossier.no_draw.survival.as_ref().is_some_and(Survival::is_shown)
    {
        return doubt(view, look, known);
    }
    let is_known = known.is_some_and(|meter| meter.drew_in_boot == look.node.boot());
    if is_known || look.node.boot() != view.node.boot() || look.watts()? < CLEAR_DRAW_WATTS {
        return None;
    }
    let meter = Meter {
        wiring: view.machine.wiring.clone(),
        drew_in_boot: look.node.boot().into(),
        is_unreliable: false,
    };
    Some(view.write(|record| record.meter = Some(meter)))
}

/// The machine has run on while its meter showed no draw.
fn doubt(view: &View, look: &Look, known: &Meter) -> Option<Write> {
    // A machine cannot change sockets within one boot, so there its meter is only blind to a small draw.
    if shows_no_draw(look)? && known.drew_in_boot != look.node.boot() {
        let evidence =
            "Its plug measures no power while the node runs, so the machine may be in another socket";
        return (!view.is_distrusted()).then(|| view.distrust(evidence));
    }
    let write = view.write(|record| record.meter = Some(Meter { is_unreliable: true, ..known.clone() }));
    let message = format!(
        "Its plug measured no power, though the node ran on. If it loses power, it is switched off only \
         after {} s. The meter counts again once this passes: outlive fence test {}",
        view.config.force_after.as_secs(),
        view.name
    );
    Some(view.tell(write, Reason::MeterUnreliable, &message))
}
