//! What must be true before a drill cuts the power of a healthy node. Each error is a sentence for the person who
//! asked for the drill.

use std::time::Duration;

use outlive_model::object::node::Node;
use outlive_model::text::few;

use super::wait_reason::WaitReason;
use super::{cached_devices, power_off_limits};
use crate::fence::config::device::Power;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::workloads::NodeWorkloads;

/// Each replica reads the state every second. After this time, each can switch the machine on without an API server.
const TIME_TO_SEE_THE_REQUEST: Duration = Duration::from_secs(3);

pub const POWER_ON_IS_FALSE: &str =
    "the configuration has powerOn: false, so the fencer may not switch the machine on again";

pub fn check(view: &NodeView, reading: &PowerReading, workloads: &NodeWorkloads) -> Result<(), String> {
    check_may_act(view)?;
    if !view.config.power_on {
        return Err(POWER_ON_IS_FALSE.into());
    }
    check_node(view, &reading.node)?;
    view.check_readings(reading).map_err(as_text)?;
    if let Some(&entry) = reading.entries_that_read(Power::Off).first() {
        return Err(format!("{} reads Off though the node runs", view.machine.power[entry]));
    }
    cached_devices::check_off_would_be_proof(view, reading).map_err(as_text)?;
    check_other_nodes(view, &reading.node)?;
    power_off_limits::check_running_storage(workloads)?;
    view.check_loss(workloads.worst_loss()).map_err(as_text)
}

/// Passes if the fencer would release the node once its devices read Off.
pub fn check_may_act(view: &NodeView) -> Result<(), String> {
    view.check_enforcing("run the drill").map_err(as_text)?;
    view.check_not_paused().map_err(as_text)?;
    view.check_trust().map_err(as_text)
}

fn check_node(view: &NodeView, node: &Node) -> Result<(), String> {
    if !node.is_ready() || view.is_silent() || node.is_released() || view.record.release.is_some() {
        return Err("the node must be Ready, must send heartbeats, and must not be released".into());
    }
    if node.spec.unschedulable {
        return Err("the node is cordoned, so someone may be working on it".into());
    }
    if node.boot_id().is_empty() {
        return Err(as_text(WaitReason::NoBootId));
    }
    if view.record.is_under_test() {
        return Err(as_text(WaitReason::UnderTest));
    }
    if view.record.power_cycle.is_some() || view.record.switched_off.is_some() {
        return Err("the fencer has not finished an earlier power-off of the node".into());
    }
    Ok(())
}

pub fn check_other_nodes(view: &NodeView, node: &Node) -> Result<(), String> {
    let mut down = Vec::new();
    for (other, heartbeats) in view.site.heartbeats.nodes().filter(|(other, _)| other.name() != view.name) {
        let is_out_of_service = other.is_released() || other.spec.unschedulable;
        if !other.is_ready() || is_out_of_service || !view.is_not_silent(heartbeats) {
            down.push(other.name());
        }
        let record = view.site.state().record(other.name());
        if record.running_drill().is_some() || record.switched_off.is_some() {
            return Err(as_text(WaitReason::AnotherMachine(other.name().into())));
        }
    }
    if !down.is_empty() {
        return Err(format!(
            "every other node must be in service and not cordoned, and that is not true of {}",
            few(&down)
        ));
    }
    power_off_limits::check_quorum(view, node, &|heartbeats| view.is_not_silent(heartbeats))
        .map_err(as_text)?;
    power_off_limits::check_no_other_machine_is_switched(view).map_err(as_text)
}

/// A node that died a moment ago is not silent yet. So every node must have sent a heartbeat since the request.
pub fn every_node_has_answered(view: &NodeView) -> bool {
    let asked = view.record_changed_at();
    view.now >= asked + TIME_TO_SEE_THE_REQUEST
        && view
            .site
            .heartbeats
            .nodes()
            .all(|(_, heartbeats)| heartbeats.last_watched > Some(asked) && view.sends_heartbeats(heartbeats))
}

/// A replica that has just started finds no node silent, so it must have seen their heartbeats itself.
pub fn other_nodes_send_heartbeats(view: &NodeView) -> bool {
    let mut others = view.site.heartbeats.nodes().filter(|(node, _)| node.name() != view.name);
    others.all(|(_, heartbeats)| view.sends_heartbeats(heartbeats))
}

fn as_text(reason: WaitReason) -> String {
    reason.to_string()
}
