//! Brings the stored state into line with what has been observed, before anything is decided from it.

use std::time::Duration;

use super::step::StateWrite;
use super::{device_identity, distrust, drill, meter, power_off, restore_power};
use crate::fence::event::EventReason;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::state::PassedTest;
use crate::watchdog::lease::IncidentKind;

const BETWEEN_POWER_OFFS: Duration = Duration::from_secs(3600);

/// Returns the first write that is needed. The next decision then finds the next one.
pub fn next(view: &NodeView, reading: &PowerReading) -> Option<StateWrite> {
    distrust::restore_from_node(view, reading)
        .or_else(|| drill::sync(view))
        .or_else(|| rename_tested_wiring(view))
        .or_else(|| device_identity::learn(view, reading))
        .or_else(|| power_off::advance(view, reading))
        .or_else(|| distrust::on_false_off(view, reading))
        .or_else(|| meter::learn(view, reading))
        .or_else(|| distrust::on_missed_reset(view, reading))
        .or_else(|| report_watchdog_incident(view))
        .or_else(|| power_off::drop_stale_lock(view))
        .or_else(|| restore_power::forget_power_off(view, reading))
        .or_else(|| end_hour_after_power_off(view))
        .or_else(|| track_shutdown(view, reading))
        .or_else(|| end_outage(view))
        .or_else(|| forget_ended_node_pause(view))
}

/// An older state may name a tested wiring in a way that changes with the device's certificate.
fn rename_tested_wiring(view: &NodeView) -> Option<StateWrite> {
    let renamed = Some(PassedTest::of(&view.machine.wiring, view.node));
    if !view.record.is_tested(view.machine, view.node) || view.record.tested == renamed {
        return None;
    }
    Some(view.write(|record| record.tested = renamed))
}

fn report_watchdog_incident(view: &NodeView) -> Option<StateWrite> {
    let incident = view.watchdog()?.lease.status.as_ref()?.incident.as_ref()?;
    if view.record.incident.as_ref() == Some(&incident.id) {
        return None;
    }
    let (reason, message) = match incident.kind {
        IncidentKind::Reset => (
            EventReason::WatchdogReset,
            "It went down while its watchdog ran: that reset it, or it lost power. It is not armed for an hour.".into(),
        ),
        IncidentKind::WouldReset { seconds } => (
            EventReason::WouldReset,
            format!("Its agent could not renew its Lease for {seconds} s. An armed watchdog would have reset it."),
        ),
        IncidentKind::Killed => (
            EventReason::WouldReset,
            "Its agent was killed. An armed watchdog would have reset it, unless the agent ran again within 8 s.".into(),
        ),
        // `watchdog_test.rs` reports these.
        IncidentKind::TestBegun
        | IncidentKind::TestReset
        | IncidentKind::TestFailed { .. }
        | IncidentKind::TestCutShort => return None,
    };
    Some(view.record_event(
        view.write(|record| record.incident = Some(incident.id.clone())),
        reason,
        &message,
    ))
}

/// An older outlive can read the state again once no pause of a node is stored. The paused node may have no worker.
fn forget_ended_node_pause(view: &NodeView) -> Option<StateWrite> {
    let state = view.site.state();
    let clock = view.site.clock(view.now);
    let (name, _) = state
        .nodes
        .iter()
        .find(|(name, record)| record.has_a_stored_pause() && state.node_pause_at(name, clock).is_none())?;
    Some(view.write_state(|state| state.set_node_pause(name, None)))
}

fn end_hour_after_power_off(view: &NodeView) -> Option<StateWrite> {
    if view.age(view.record.last_power_off?) < BETWEEN_POWER_OFFS {
        return None;
    }
    Some(view.write(|record| record.last_power_off = None))
}

/// The state remembers a shutdown, because Kubernetes overwrites the node's condition once its heartbeats stop.
fn track_shutdown(view: &NodeView, reading: &PowerReading) -> Option<StateWrite> {
    let is_recorded = view.record.shutting_down.is_some();
    if !is_recorded && view.node.says_it_is_shutting_down() {
        return Some(view.write(|record| record.shutting_down = Some(view.node.boot_id().into())));
    }
    // A reboot may be slow, so only Ready ends the shutdown.
    if is_recorded && reading.node.is_ready() && view.node.is_ready() {
        return Some(view.write(|record| record.shutting_down = None));
    }
    None
}

fn end_outage(view: &NodeView) -> Option<StateWrite> {
    let notes = &view.record.outage;
    let is_back = view.heartbeats.last_watched > Some(view.record_changed_at()) && !view.is_silent();
    if notes.is_empty() || !is_back || view.node.is_released() {
        return None;
    }
    let mut message = "It sends heartbeats again.".to_owned();
    if notes.has_event(EventReason::WouldRelease) || notes.has_event(EventReason::WouldSwitchOff) {
        message += &format!(
            " If it had been released, the fencer would remove its taint after a reboot and {} s of Ready.",
            view.config.return_after.as_secs()
        );
    }
    Some(view.record_event(view.write(|record| record.outage.clear()), EventReason::HeardAgain, &message))
}
