//! Ends the trust in a device that was shown wrong, and keeps a copy of that on the Node.
//!
//! The copy outlasts the fencer's state. Without it, deleting the state would make a `verified` wiring proof again.

use std::collections::BTreeSet;

use outlive_model::versioned;
use serde::{Deserialize, Serialize};

use super::step::{FenceStep, StateWrite};
use crate::fence::config::device::Power;
use crate::fence::observe::node::PowerReading;
use crate::fence::observe::node_view::NodeView;

pub const ANNOTATION: &str = "outlive.dev/distrusted";
const VERSION: u32 = 1;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Distrusted {
    version: u32,
    devices: BTreeSet<String>,
    watchdog: bool,
}

/// The write that ends the trust, if a device has said Off of a machine that runs.
pub fn next(view: &NodeView, look: &PowerReading) -> Option<StateWrite> {
    if view.is_distrusted() || view.record.is_under_test() || view.record.device_has_changed {
        return None;
    }
    let evidence = if let Some(entry) = view.observed.off_while_heartbeats_go_on() {
        format!("{} reads Off while the node's heartbeats go on", view.machine.power[entry])
    } else if let Some(entry) = view.observed.read_off_in_this_boot() {
        format!("{} read Off, but the node ran on", view.machine.power[entry])
    } else if view.is_own_node() && look.all_read(Power::Off) {
        "Its devices read Off while a replica of the fencer runs on it".into()
    } else {
        return None;
    };
    Some(view.distrust(&evidence))
}

/// The write that gives the state what only the Node still knows.
pub fn restore_from_the_node(view: &NodeView, look: &PowerReading) -> Option<StateWrite> {
    let all = of_both(view, look);
    if all.devices == view.record.distrusted && all.watchdog == view.record.watchdog_is_distrusted {
        return None;
    }
    Some(view.write(|record| {
        record.distrusted = all.devices;
        record.watchdog_is_distrusted = all.watchdog;
    }))
}

/// The change that brings the Node's copy up to the state.
pub fn copy_to_the_node(view: &NodeView) -> Option<FenceStep> {
    let look = view.current_power_reading()?;
    let all = of_both(view, look);
    let is_any = all.watchdog || !all.devices.is_empty();
    let wanted = is_any.then(|| serde_json::to_string(&all).expect("it has text for keys"));
    let is_current = wanted.as_deref() == look.node.metadata.annotations.get(ANNOTATION);
    (!is_current).then_some(FenceStep::AnnotateDistrust(wanted))
}

/// What the state or the Node distrusts. A test that stands in the state is later than what the Node says, since each
/// distrust takes the test out of the state.
fn of_both(view: &NodeView, look: &PowerReading) -> Distrusted {
    let own_devices = BTreeSet::from_iter(view.machine.power.iter().map(ToString::to_string));
    let annotation = look.node.metadata.annotations.get(ANNOTATION);
    let mut all = match annotation.map(|json| versioned::read(json, VERSION)) {
        None => Distrusted { version: VERSION, devices: BTreeSet::new(), watchdog: false },
        Some(Ok(copy)) => copy,
        // A copy that cannot be read may name anything.
        Some(Err(_)) => {
            Distrusted { version: VERSION, devices: own_devices.clone(), watchdog: view.machine.watchdog }
        }
    };
    if view.record.is_tested(view.machine, &look.node) {
        all.devices.retain(|device| !own_devices.contains(device));
    }
    all.devices.extend(view.record.distrusted.iter().cloned());
    all.watchdog =
        view.record.watchdog_is_distrusted || (all.watchdog && view.record.watchdog_tested.is_none());
    all
}
