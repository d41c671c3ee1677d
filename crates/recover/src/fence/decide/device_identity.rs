//! Binds a trusted wiring to the devices themselves. An address can pass to another plug, as when DHCP swaps two.

use std::collections::BTreeMap;

use super::step::StateWrite;
use crate::fence::event::EventReason;
use crate::fence::observe::node::PowerReading;
use crate::fence::observe::node_view::NodeView;

/// What each device that answered calls itself, by the name of its entry.
pub fn read_in(view: &NodeView, look: &PowerReading) -> BTreeMap<String, String> {
    let entries = view.machine.power.iter().zip(&look.devices);
    entries
        .filter_map(|(device, reading)| Some((device.to_string(), reading.as_ref().ok()?.identity.clone()?)))
        .collect()
}

/// A test may bind a new device. It must not cut the power with one that has taken over from the node's own, and is
/// known to serve another node.
pub fn check_for_a_test(view: &NodeView, look: &PowerReading) -> Result<(), String> {
    for (device, identity) in read_in(view, look) {
        if view.record.identities.get(&device).is_none_or(|trusted| *trusted == identity) {
            continue;
        }
        let mut others = view.config.nodes.iter().filter(|(name, _)| *name != view.name);
        let owner = others.find(|(name, machine)| {
            let identities = &view.site.state().record(name).identities;
            machine.power.iter().any(|each| identities.get(&each.to_string()) == Some(&identity))
        });
        if let Some((owner, _)) = owner {
            return Err(format!(
                "the device of {owner} answers as {device}, so the test would cut the power of {owner}; give each \
                 device its old address back, or correct the addresses in the configuration"
            ));
        }
    }
    Ok(())
}

/// Learns the identities of a trusted wiring at its first reading, and tells when another device answers.
pub fn learn(view: &NodeView, look: &PowerReading) -> Option<StateWrite> {
    if view.wirings_differ() || view.record.is_under_test() {
        return None;
    }
    if !view.is_tested_or_verified() {
        // So whoever sets `verified` again confirms the devices that answer then.
        let has_any = !view.record.identities.is_empty();
        return has_any.then(|| view.write(|record| record.identities.clear()));
    }
    let mut new = read_in(view, look);
    new.retain(|device, _| !view.record.identities.contains_key(device));
    if !new.is_empty() {
        return Some(view.write(|record| record.identities.extend(new)));
    }
    match view.check_identities(look) {
        Err(hold) if !view.record.device_has_changed => {
            let write = view.write(|record| record.device_has_changed = true);
            Some(view.record_event(
                write,
                EventReason::DeviceChanged,
                &format!("It is not fenced, because {hold}"),
            ))
        }
        Ok(()) if view.record.device_has_changed && view.check_answers(look).is_ok() => {
            Some(view.write(|record| record.device_has_changed = false))
        }
        _ => None,
    }
}
