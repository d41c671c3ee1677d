//! Keeps the state true to what has been seen, before anything is decided on it.

use std::time::Duration;

use super::step::StateWrite;
use super::{device_identity, distrust, power_off, restore_power};
use crate::fence::event::EventReason;
use crate::fence::observe::meter;
use crate::fence::observe::node::PowerReading;
use crate::fence::observe::node_view::NodeView;
use crate::fence::state::PassedTest;
use crate::watchdog::lease::{AgentState, IncidentKind};

const BETWEEN_FORCES: Duration = Duration::from_secs(3600);
/// A new boot renews its Lease before it posts its status, but not by this much.
const OUTLIVES_ITS_WATCHDOG: Duration = Duration::from_secs(30);

pub fn next(view: &NodeView, look: &PowerReading) -> Option<StateWrite> {
    distrust::restore_from_the_node(view, look)
        .or_else(|| rename_the_tested_wiring(view))
        .or_else(|| device_identity::learn(view, look))
        .or_else(|| power_off::follow(view, look))
        .or_else(|| distrust::next(view, look))
        .or_else(|| meter::learn(view, look))
        .or_else(|| distrust_the_watchdog(view, look))
        .or_else(|| tell_of_an_incident(view))
        .or_else(|| power_off::end_a_stale_turn(view))
        .or_else(|| restore_power::forget(view, look))
        .or_else(|| forget_the_force(view))
        .or_else(|| note_a_shutdown(view, look))
        .or_else(|| end_the_outage(view))
}

/// Version 0.1.0 stored a name that changes with the device's certificate.
fn rename_the_tested_wiring(view: &NodeView) -> Option<StateWrite> {
    let renamed = Some(PassedTest::of(&view.machine.wiring, view.node));
    let has_the_old_name = view.record.is_tested(view.machine, view.node) && view.record.tested != renamed;
    has_the_old_name.then(|| view.write(|record| record.tested = renamed))
}

fn distrust_the_watchdog(view: &NodeView, look: &PowerReading) -> Option<StateWrite> {
    let sighting = view.watchdog().filter(|_| !view.record.watchdog_is_distrusted)?;
    let claim =
        sighting.status_of_boot(look.node.boot_id()).filter(|claim| claim.duty == AgentState::Armed)?;
    // One watch brings both Leases in their order, so the agent has not renewed in between.
    let due = sighting.reset_deadline(claim, view.site.heartbeats.in_contact_since);
    let too_late = due.max(view.heartbeats.back_since) + OUTLIVES_ITS_WATCHDOG;
    if view.heartbeats.last_watched <= Some(too_late) || look.began <= too_late {
        return None;
    }
    let message = format!(
        "Its watchdog should have reset it, but its kubelet is still heard in the same boot. That watchdog is no \
         proof until it passes: outlive fence test {}",
        view.name
    );
    Some(view.record_event(
        view.write(|record| record.distrust_the_watchdog()),
        EventReason::WatchdogFailed,
        &message,
    ))
}

fn tell_of_an_incident(view: &NodeView) -> Option<StateWrite> {
    let incident = view.watchdog()?.lease.status.as_ref()?.incident.as_ref()?;
    if view.record.incident.as_ref() == Some(&incident.id) {
        return None;
    }
    let (reason, message) = match incident.what {
        IncidentKind::Reset => (
            EventReason::WatchdogReset,
            "It went down while its watchdog ran: that reset it, or it lost power. It is not armed for an hour.".into(),
        ),
        IncidentKind::WouldReset { seconds } => (
            EventReason::WouldReset,
            format!("Its agent could not renew its Lease for {seconds} s. Armed, its watchdog would have reset it."),
        ),
        IncidentKind::Killed => (
            EventReason::WouldReset,
            "Its agent was killed. Armed, its watchdog would have reset it, unless it ran again within 8 s.".into(),
        ),
        _ => return None,
    };
    Some(view.record_event(
        view.write(|record| record.incident = Some(incident.id.clone())),
        reason,
        &message,
    ))
}

fn forget_the_force(view: &NodeView) -> Option<StateWrite> {
    let is_long_ago = view.site.age(view.record.forced?, view.now) >= BETWEEN_FORCES;
    is_long_ago.then(|| view.write(|record| record.forced = None))
}

fn note_a_shutdown(view: &NodeView, look: &PowerReading) -> Option<StateWrite> {
    match &view.record.shutting_down {
        None if view.node.says_it_is_shutting_down() => {
            Some(view.write(|record| record.shutting_down = Some(view.node.boot_id().into())))
        }
        // A machine that reboots may be slow to, so only Ready ends it.
        Some(_) if look.node.is_ready() && view.node.is_ready() => {
            Some(view.write(|record| record.shutting_down = None))
        }
        _ => None,
    }
}

fn end_the_outage(view: &NodeView) -> Option<StateWrite> {
    let is_heard_again =
        view.heartbeats.last_watched > Some(view.site.changed(view.name)) && !view.is_silent();
    if view.record.told.is_empty() || !is_heard_again || view.node.is_released() {
        return None;
    }
    let has_told = |reason: EventReason| view.record.has_told(&reason.name());
    let message = if has_told(EventReason::WouldRelease) || has_told(EventReason::WouldSwitchOff) {
        format!(
            "It is heard again. Had it been released, its taint would go after {} s of Ready in a new boot.",
            view.config.return_after.as_secs()
        )
    } else {
        "It is heard again.".into()
    };
    Some(view.record_event(view.write(|record| record.told.clear()), EventReason::HeardAgain, &message))
}
