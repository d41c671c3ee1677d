//! Binds a trusted wiring to the devices themselves. An address can pass to another plug, as when DHCP swaps two.

use std::collections::BTreeMap;

use super::step::StateWrite;
use crate::fence::event::EventReason;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::power_reading::PowerReading;

/// The identity of each device that reported one, by the name of the device.
pub fn identities_in(view: &NodeView, reading: &PowerReading) -> BTreeMap<String, String> {
    let mut identities = BTreeMap::new();
    for (device, result) in view.machine.power.iter().zip(&reading.devices) {
        if let Ok(measured) = result
            && let Some(identity) = &measured.identity
        {
            identities.insert(device.to_string(), identity.clone());
        }
    }
    identities
}

/// A test may accept a new device in place of the trusted one. But it must not switch off a device that is known to
/// power another node.
pub fn check_serves_no_other_node(view: &NodeView, reading: &PowerReading) -> Result<(), String> {
    for (device, identity) in identities_in(view, reading) {
        if view.record.identities.get(&device).is_none_or(|trusted| *trusted == identity) {
            continue;
        }
        for (other, machine) in view.config.nodes.iter().filter(|(name, _)| *name != view.name) {
            let identities = &view.site.state().record(other).identities;
            if machine.power.iter().any(|each| identities.get(&each.to_string()) == Some(&identity)) {
                return Err(format!(
                    "the device of {other} answers as {device}, so the test would cut the power of {other}; give \
                     each device its old address back, or correct the addresses in the configuration"
                ));
            }
        }
    }
    Ok(())
}

/// Stores the identities of a trusted wiring at its first reading, and records an Event when a different device answers.
pub fn learn(view: &NodeView, reading: &PowerReading) -> Option<StateWrite> {
    if view.wirings_differ() || view.record.is_under_test() {
        return None;
    }
    if !view.is_tested_or_verified() {
        if view.record.identities.is_empty() {
            return None;
        }
        // Whoever sets `verified` again then confirms the devices that answer at that time.
        return Some(view.write(|record| record.identities.clear()));
    }
    let mut new = identities_in(view, reading);
    new.retain(|device, _| !view.record.identities.contains_key(device));
    if !new.is_empty() {
        return Some(view.write(|record| record.identities.extend(new)));
    }
    match view.check_identities(reading) {
        Err(reason) if !view.record.device_has_changed => {
            let write = view.write(|record| record.device_has_changed = true);
            Some(view.record_event(
                write,
                EventReason::DeviceChanged,
                &format!("It is not fenced, because {reason}"),
            ))
        }
        Ok(()) if view.record.device_has_changed && view.check_answers(reading).is_ok() => {
            Some(view.write(|record| record.device_has_changed = false))
        }
        Err(_) | Ok(()) => None,
    }
}
