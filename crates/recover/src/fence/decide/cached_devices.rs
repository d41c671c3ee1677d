//! The rules for a device that the fencer reads through Home Assistant's cache.
//!
//! `observe/entity_history.rs` says whether the states themselves can be believed. This file adds what only the fencer
//! knows: where Home Assistant runs, which boot the meter has measured, and who sent the command.

use super::wait_reason::WaitReason;
use crate::fence::config::device::{Power, PowerDevice};
use crate::fence::observe::no_draw::NO_DRAW_WATTS;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::power_reading::PowerReading;

/// Passes if a command to switch off could lead to proof. Without that, a power-off would only harm the machine.
pub fn check_off_would_be_proof(view: &NodeView, reading: &PowerReading) -> Result<(), WaitReason> {
    check_can_be_tested(view, reading)?;
    check_meter_has_not_failed(view)
}

/// A test releases nothing, and is the only way to make a meter that has failed count again.
pub fn check_can_be_tested(view: &NodeView, reading: &PowerReading) -> Result<(), WaitReason> {
    check_home_assistant_is_elsewhere(view)?;
    check_no_doubt(view, reading)?;
    for (entry, device) in entries(view) {
        // A fall to zero shows that a boot has ended, and that must be the boot which the Node names.
        let watts = reading.devices[entry].as_ref().ok().and_then(|measured| measured.watts);
        if reading.reads(entry, Power::On) && watts.is_some_and(|watts| watts < NO_DRAW_WATTS) {
            check_meter_is_believed(view, device)?;
        }
    }
    Ok(())
}

pub fn check_no_doubt(view: &NodeView, reading: &PowerReading) -> Result<(), WaitReason> {
    for (entry, device) in entries(view) {
        if let Some(doubt) = reading.doubt(entry) {
            return Err(no_proof(device, doubt));
        }
    }
    Ok(())
}

/// Passes if a machine that lost power by itself could be proven off, although its sensor cannot fall any further.
pub fn check_power_loss_would_be_proven(view: &NodeView) -> Result<(), WaitReason> {
    entries(view).try_for_each(|(_, device)| check_meter_is_believed(view, device))
}

/// After another's command, nothing limits how old the Off is, or what has happened at the plug since.
pub fn check_off_is_own(view: &NodeView) -> Result<(), WaitReason> {
    for (entry, device) in entries(view) {
        if !view.record.switched_off.as_ref().is_some_and(|off| off.entries.contains(&entry)) {
            return Err(no_proof(device, "its switch is off, but the fencer did not switch it off"));
        }
    }
    check_meter_has_not_failed(view)
}

/// Whether a cached device does not say On, with or without proof.
pub fn any_says_off(view: &NodeView, reading: &PowerReading) -> bool {
    entries(view).any(|(entry, _)| reading.says_off(entry))
}

/// A cached On may be older than the fencer's Off, so such a device is told to switch on whatever it reads.
pub fn is_cached(view: &NodeView, entry: usize) -> bool {
    view.machine.power.get(entry).is_some_and(PowerDevice::is_cached)
}

/// A sensor that has once shown zero for a running machine may do so again after a command that was lost.
fn check_meter_has_not_failed(view: &NodeView) -> Result<(), WaitReason> {
    if let Some((_, device)) = entries(view).next()
        && view.meter().is_some_and(|meter| meter.is_unreliable)
    {
        let test = format!("outlive fence test --drain {}", view.name);
        return Err(no_proof(
            device,
            &format!("its sensor once showed no power while the node ran; run: {test}"),
        ));
    }
    Ok(())
}

fn check_meter_is_believed(view: &NodeView, device: &PowerDevice) -> Result<(), WaitReason> {
    if view.is_metered() {
        return Ok(());
    }
    Err(no_proof(device, "its sensor has not reliably shown a draw of 2 W or more in this boot"))
}

/// A Home Assistant on the node would lose power with it, and could neither give proof nor switch it on again.
fn check_home_assistant_is_elsewhere(view: &NodeView) -> Result<(), WaitReason> {
    let pod = view.observed.impact.as_ref().and_then(|impact| impact.home_assistant.as_ref());
    for device in &view.machine.power {
        let PowerDevice::HomeAssistant(settings) = device else { continue };
        if view.node.has_address(&settings.url.host) {
            return Err(WaitReason::HomeAssistantOnNode(format!("the address {}", settings.url.host)));
        }
        if let Some(pod) = pod {
            return Err(WaitReason::HomeAssistantOnNode(pod.clone()));
        }
    }
    Ok(())
}

fn entries<'a>(view: &NodeView<'a>) -> impl Iterator<Item = (usize, &'a PowerDevice)> + use<'a> {
    view.machine.power.iter().enumerate().filter(|(_, device)| device.is_cached())
}

fn no_proof(device: &PowerDevice, cause: &str) -> WaitReason {
    WaitReason::OffUnproven { device: device.to_string(), cause: cause.into() }
}
