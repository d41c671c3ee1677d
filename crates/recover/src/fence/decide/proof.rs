//! Decides whether a silent node's machine is proven to be down, or how the fencer can get that proof.

use std::time::Duration;

use super::power_off::{self, PowerOffCause};
use super::step::LeaseEdit;
use super::wait_reason::WaitReason;
use super::{arming, cached_devices, meter, power_off_limits};
use crate::fence::config::FenceMode;
use crate::fence::config::device::Power;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::power_reading::PowerReading;
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::state::PowerCycle;
use crate::watchdog::lease::AgentState;
use crate::watchdog::observed_lease::ProofOfDeath;

/// An API server renews its own Lease this often, and an elected leader more often.
const LEASE_RENEWAL_PERIOD: Duration = Duration::from_secs(10);
/// Two readings that are closer than this may be one glitch.
const BETWEEN_TWO_READINGS: Duration = Duration::from_secs(1);

pub enum OutageAction {
    Release,
    SwitchOff(PowerOffCause),
    RevokeLease(LeaseEdit),
    /// The mode is `observe`, and under `enforce` the fencer would revoke the watchdog Lease.
    WouldRevokeLease,
}

/// If a node has both power devices and a watchdog, the first proof counts.
pub fn choose_action(
    view: &NodeView,
    reading: &PowerReading,
    workloads: &NodeWorkloads,
) -> Result<OutageAction, WaitReason> {
    view.check_not_paused()?;
    if reading.node.is_released() {
        return Err(WaitReason::ReleasedByAnother);
    }
    let by_power = action_by_power(view, reading, workloads);
    if !view.machine.watchdog {
        return by_power;
    }
    match (by_power, action_by_watchdog(view, reading, workloads)) {
        (_, Ok(OutageAction::Release)) => Ok(OutageAction::Release),
        (Ok(action), _) | (_, Ok(action)) => Ok(action),
        (Err(of_power), Err(of_watchdog)) => Err(reason_to_report(of_power, of_watchdog)),
    }
}

/// Prefers the wait that ends first. If neither has an end, it prefers what is wrong with the power devices.
fn reason_to_report(of_power: WaitReason, of_watchdog: WaitReason) -> WaitReason {
    let watchdog_ends_first = match (of_power.due(), of_watchdog.due()) {
        (_, None) => false,
        (None, Some(_)) => true,
        (Some(power_off), Some(release)) => release < power_off,
    };
    if watchdog_ends_first || of_power == WaitReason::NoPowerDevice { of_watchdog } else { of_power }
}

fn action_by_power(
    view: &NodeView,
    reading: &PowerReading,
    workloads: &NodeWorkloads,
) -> Result<OutageAction, WaitReason> {
    view.check_trust()?;
    view.check_readings(reading)?;
    // A loss also forbids the power-off, which would end the same Pod that the release waits for.
    view.check_loss(workloads.worst_loss())?;
    if !reading.all_read(Power::Off) {
        return action_while_on(view, reading, workloads);
    }
    power_off::check_no_other_machine_was_cut(view)?;
    check_not_only_suspended(view)?;
    cached_devices::check_off_is_own(view)?;
    if let Some(lease) = lease_of_running_program(view, workloads) {
        return Err(WaitReason::ProgramRuns(lease));
    }
    // One Off may be a glitch. Neither a stored Off nor an old reading can confirm it, because a person or another
    // replica may have switched the machine on since. After the fencer's own command, no pause between the two is needed.
    let off_is_stored = matches!(view.record.power_cycle, Some(PowerCycle::Off { .. }));
    let apart = if off_is_stored { Duration::ZERO } else { BETWEEN_TWO_READINGS };
    if !view.observed.has_read_off_twice(reading, apart) {
        return Err(WaitReason::ConfirmingOff);
    }
    Ok(OutageAction::Release)
}

fn action_while_on(
    view: &NodeView,
    reading: &PowerReading,
    workloads: &NodeWorkloads,
) -> Result<OutageAction, WaitReason> {
    if view.record.running_drill().is_some() {
        return Err(WaitReason::InDrill);
    }
    power_off::check_no_command_is_pending(view)?;
    // A switch that has followed the command needs no second one, and its sensor needs time.
    if view.record.power_cycle.is_some()
        && reading.has_a_doubt()
        && cached_devices::any_says_off(view, reading)
    {
        return Err(WaitReason::SwitchingOff);
    }
    cached_devices::check_off_would_be_proof(view, reading)?;
    // Opening the relay cannot harm a machine that draws no power, so no limit applies to it. If that has already
    // failed to lead to a release in this outage, the limits do apply, so that the plug is not switched for ever.
    let shows_life = view.is_own_node() || lease_of_running_program(view, workloads).is_some();
    let was_tried = view.record.outage.was_switched_on_unreleased();
    if workloads.would_move && !shows_life && !was_tried && meter::machine_draws_nothing(view, reading) {
        return Ok(OutageAction::SwitchOff(PowerOffCause::DrawsNoPower));
    }
    power_off_limits::check(view, reading, workloads)?;
    Ok(OutageAction::SwitchOff(PowerOffCause::SilentForTooLong))
}

/// A fence agent may report Off for a suspended machine, which would wake up with its old Pods. After the fencer's
/// own command, the agent has really stopped the machine.
fn check_not_only_suspended(view: &NodeView) -> Result<(), WaitReason> {
    if view.machine.never_paused {
        return Ok(());
    }
    for (entry, device) in view.machine.power.iter().enumerate() {
        let was_switched_off =
            view.record.switched_off.as_ref().is_some_and(|off| off.entries.contains(&entry));
        if device.may_call_a_paused_machine_off() && !was_switched_off {
            return Err(WaitReason::MayBePaused);
        }
    }
    Ok(())
}

fn action_by_watchdog(
    view: &NodeView,
    reading: &PowerReading,
    workloads: &NodeWorkloads,
) -> Result<OutageAction, WaitReason> {
    let boot = reading.node.boot_id();
    let in_contact_since = view.site.heartbeats.in_contact_since;
    let only_observes = view.config.mode == FenceMode::Observe;
    let not_armed = if workloads.waiting.is_empty() {
        WaitReason::NothingToFree
    } else {
        WaitReason::WatchdogWasNotArmed
    };
    let Some(watchdog) = view.watchdog() else { return Err(not_armed) };
    let Some(status) = watchdog.status_of_boot(boot) else { return Err(not_armed) };
    if status.state != AgentState::Armed && !(only_observes && status.state == AgentState::Watching) {
        return Err(not_armed);
    }
    arming::check_trust(view, status)?;
    arming::check_renewed_since_outage(view, watchdog, boot)?;
    view.check_loss(workloads.worst_loss())?;
    if view.is_own_node() {
        return Err(WaitReason::OwnNode);
    }
    let due = watchdog.reset_deadline(status, in_contact_since);
    if reading.began < due && !watchdog.has_later_heartbeat {
        let agent_still_renews = view.now < watchdog.status_since + lease_renewal_period(view);
        return Err(if agent_still_renews {
            WaitReason::WatchdogIsFed
        } else {
            WaitReason::WatchdogRunsOut { due }
        });
    }
    if watchdog.has_later_heartbeat || lease_of_running_program(view, workloads).is_some() {
        return Err(WaitReason::WatchdogOutlived);
    }
    if only_observes {
        return Ok(OutageAction::WouldRevokeLease);
    }
    // The checks above name the reason for a wait, and also serve `observe`, where nothing is armed. A real release
    // rests on the Lease's own proof, which is the function that the model of the watchdog protocol tests.
    match watchdog.proof(boot, in_contact_since, reading.began) {
        ProofOfDeath::None => Err(WaitReason::WatchdogOutlived),
        ProofOfDeath::Revocable => Ok(OutageAction::RevokeLease(LeaseEdit::Revoke {
            version: watchdog.lease.resource_version.clone(),
            boot: boot.into(),
        })),
        ProofOfDeath::Dead => Ok(OutageAction::Release),
    }
}

/// One late renewal only delays the release. A renewal this long after the devices read Off proves that they do not
/// power the machine.
pub fn lease_renewed_long_after_off(view: &NodeView, workloads: &NodeWorkloads) -> Option<String> {
    if view.is_distrusted() {
        return None;
    }
    let off_since = view.observed.off_since()?;
    let silent_since = view.heartbeats.quiet_since + view.config.suspect_after;
    view.lease_renewed_since(workloads, off_since.max(silent_since) + LEASE_RENEWAL_PERIOD)
}

fn lease_of_running_program(view: &NodeView, workloads: &NodeWorkloads) -> Option<String> {
    view.lease_renewed_since(workloads, view.now.saturating_sub(lease_renewal_period(view)))
}

/// A program that has renewed its Lease within this time still runs.
fn lease_renewal_period(view: &NodeView) -> Duration {
    LEASE_RENEWAL_PERIOD.min(view.config.suspect_after)
}
