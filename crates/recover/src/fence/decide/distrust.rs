//! Stops trusting a power device or a watchdog that was shown to be wrong, and keeps a copy of that on the Node.
//!
//! The copy outlasts the fencer's state. Without it, deleting the state would make a `verified` wiring trusted again.

use std::collections::BTreeSet;
use std::time::Duration;

use outlive_model::versioned;
use serde::{Deserialize, Serialize};

use super::step::{FenceStep, StateWrite};
use crate::fence::config::device::Power;
use crate::fence::event::EventReason;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::power_reading::PowerReading;
use crate::watchdog::lease::AgentState;

pub const DISTRUST_ANNOTATION: &str = "outlive.dev/distrusted";
const VERSION: u32 = 1;
/// After a reboot, a kubelet renews its Lease before it posts the new boot ID, but not this long before.
const TIME_TO_POST_BOOT_ID: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct DistrustJson {
    version: u32,
    devices: BTreeSet<String>,
    watchdog: bool,
}

/// `evidence` says what showed that a device does not power the node.
pub fn distrust_wiring(view: &NodeView, evidence: &str) -> StateWrite {
    let message = format!(
        "{evidence}. The node will not be fenced until its wiring is corrected and passes: outlive fence test {}",
        view.name
    );
    view.record_event(view.write(|record| record.distrust(view.machine)), EventReason::WiringWrong, &message)
}

/// Distrusts the wiring if a device has read Off while the machine was running.
pub fn on_false_off(view: &NodeView, reading: &PowerReading) -> Option<StateWrite> {
    // A test gives its own verdict, and what a different device reads says nothing about the trusted one.
    if view.is_distrusted() || view.record.is_under_test() || view.record.device_has_changed {
        return None;
    }
    let evidence = if let Some(entry) = view.observed.off_while_heartbeats_go_on() {
        format!("{} reads Off while the node's heartbeats go on", view.machine.power[entry])
    } else if let Some(entry) = view.observed.read_off_in_this_boot() {
        format!("{} read Off, but the node kept running", view.machine.power[entry])
    } else if view.is_own_node() && reading.all_read(Power::Off) {
        "Its devices read Off while a replica of the fencer runs on it".into()
    } else {
        return None;
    };
    Some(distrust_wiring(view, &evidence))
}

/// Distrusts the watchdog if the node still runs in the same boot, long after it should have been reset.
pub fn on_missed_reset(view: &NodeView, reading: &PowerReading) -> Option<StateWrite> {
    let watchdog = view.watchdog()?;
    let status = watchdog.status_of_boot(reading.node.boot_id())?;
    if view.record.watchdog_is_distrusted || status.state != AgentState::Armed {
        return None;
    }
    // One watch delivers the kubelet's Lease and the agent's in order, so the agent has not renewed in between.
    let reset_deadline = watchdog.reset_deadline(status, view.site.heartbeats.in_contact_since);
    let too_late = reset_deadline.max(view.heartbeats.back_since) + TIME_TO_POST_BOOT_ID;
    if view.heartbeats.last_watched <= Some(too_late) || reading.began <= too_late {
        return None;
    }
    let message = format!(
        "Its watchdog should have reset it, but its kubelet still sends heartbeats in the same boot. That watchdog is \
         not trusted until it passes: outlive fence test {}",
        view.name
    );
    Some(view.record_event(
        view.write(|record| record.distrust_watchdog()),
        EventReason::WatchdogFailed,
        &message,
    ))
}

/// Copies into the state any distrust that only the Node's annotation still has.
pub fn restore_from_node(view: &NodeView, reading: &PowerReading) -> Option<StateWrite> {
    let merged = merge_state_and_annotation(view, reading);
    if merged.devices == view.record.distrusted && merged.watchdog == view.record.watchdog_is_distrusted {
        return None;
    }
    Some(view.write(|record| {
        record.distrusted = merged.devices;
        record.watchdog_is_distrusted = merged.watchdog;
    }))
}

/// The step that brings the Node's annotation up to date with the state.
pub fn copy_to_node(view: &NodeView) -> Option<FenceStep> {
    let reading = view.current_power_reading()?;
    let merged = merge_state_and_annotation(view, reading);
    let wanted = if merged.watchdog || !merged.devices.is_empty() {
        Some(serde_json::to_string(&merged).expect("it has text for keys"))
    } else {
        None
    };
    if wanted.as_deref() == reading.node.metadata.annotations.get(DISTRUST_ANNOTATION) {
        return None;
    }
    Some(FenceStep::AnnotateDistrust(wanted))
}

/// A passed test in the state overrules the annotation. The test must be the newer of the two, because each distrust
/// removes the test from the state.
fn merge_state_and_annotation(view: &NodeView, reading: &PowerReading) -> DistrustJson {
    let own_devices = BTreeSet::from_iter(view.machine.power.iter().map(ToString::to_string));
    let annotation = reading.node.metadata.annotations.get(DISTRUST_ANNOTATION);
    let mut merged = match annotation.map(|json| versioned::read(json, VERSION)) {
        None => DistrustJson { version: VERSION, devices: BTreeSet::new(), watchdog: false },
        Some(Ok(copy)) => copy,
        // An annotation that cannot be read may name anything, so everything is distrusted.
        Some(Err(_)) => {
            DistrustJson { version: VERSION, devices: own_devices.clone(), watchdog: view.machine.watchdog }
        }
    };
    if view.record.is_tested(view.machine, &reading.node) {
        merged.devices.retain(|device| !own_devices.contains(device));
    }
    merged.devices.extend(view.record.distrusted.iter().cloned());
    merged.watchdog =
        view.record.watchdog_is_distrusted || (merged.watchdog && view.record.watchdog_tested.is_none());
    merged
}
