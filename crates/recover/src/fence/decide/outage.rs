//! A node that is silent and not released: release it, switch it off, or say why not.

use std::time::Duration;

use outlive_model::text::few;

use super::power_off::{self, PowerOffCause};
use super::step::{FenceStep, First, LeaseEdit};
use super::wait_reason::WaitReason;
use super::watchdog_wait_reason::WatchdogWaitReason;
use super::{arming, pods, power_off_limits, restore_power};
use crate::fence::config::FenceMode;
use crate::fence::config::device::Power;
use crate::fence::event::EventReason;
use crate::fence::observe::meter;
use crate::fence::observe::node::PowerReading;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::state::PowerCycle;
use crate::watchdog::lease::AgentState;
use crate::watchdog::observed_lease::ProofOfDeath;

/// An API server renews its own Lease this often, and a leader more often.
const PROGRAMS_QUIET: Duration = Duration::from_secs(10);
/// A short outage of the API server silences every node, so a shorter silence with nothing to do about it is no news.
const SHORT_SILENCE: Duration = Duration::from_secs(45);

enum OutageAction {
    Release,
    SwitchOff(PowerOffCause),
    Revoke(LeaseEdit),
    /// Under `observe`.
    WouldRevoke,
}

pub fn next(view: &NodeView) -> First<FenceStep> {
    let holdings = view.holdings(view.heartbeats.quiet_since, view.period())?;
    let look = view.look_every(view.period())?;
    if view.silence(look) < view.config.suspect_after {
        return Ok(FenceStep::ReadPower);
    }
    if let Some(lease) = holdings.as_ref().ok().and_then(|holdings| program_that_outlives_off(view, holdings))
    {
        return Ok(view
            .distrust(&format!(
                "Its devices read Off while a program there goes on renewing the lease {lease}"
            ))
            .into());
    }
    let judged = holdings.clone().and_then(|holdings| Ok((judge(view, look, holdings)?, holdings)));
    if let (Ok(holdings), Err(hold)) = (holdings, &judged)
        && hold.due().is_some()
        && let Some(step) = pods::before_kubernetes_evicts(view, look, holdings)
    {
        return Ok(step);
    }
    let silent = format!("It has been silent for {} s", view.silence(look).as_secs());
    match judged {
        Ok((OutageAction::Release, holdings)) => release(view, look, holdings, &silent),
        Ok((OutageAction::SwitchOff(ground), holdings)) => switch_off(view, look, holdings, ground, &silent),
        Ok((OutageAction::Revoke(edit), _)) => Ok(FenceStep::EditLease(edit)),
        Ok((OutageAction::WouldRevoke, holdings)) => {
            Ok(would_release(view, holdings, &format!("{silent}, and its watchdog would have reset it")))
        }
        // The look began before the time that has now come.
        Err(hold) if hold.due().is_some_and(|due| view.now >= due) => Ok(FenceStep::ReadPower),
        Err(hold @ (WaitReason::NotYet { .. } | WaitReason::SwitchingOff | WaitReason::OwnNode)) => {
            Ok(hold.into())
        }
        Err(hold @ (WaitReason::ConfirmingOff | WaitReason::AwaitingHeartbeats)) => Ok(hold.into()),
        Err(hold @ WaitReason::Unreadable { .. }) if view.observed.may_have_lost_a_reading() => {
            Ok(hold.into())
        }
        Err(hold @ WaitReason::LastCopy(_)) => Ok(call_a_person(view, look, &silent, hold)),
        Err(hold @ WaitReason::Watchdog(WatchdogWaitReason::RunsOut { .. })) => Ok(hold.into()),
        Err(hold @ (WaitReason::Watchdog(_) | WaitReason::NothingToFree))
            if view.silence(look) < view.config.force_after.min(SHORT_SILENCE) =>
        {
            Ok(hold.into())
        }
        Err(hold) => {
            let message = format!("{silent}, and is not released: {}.", in_full(view, &hold));
            Ok(tell_once(view, hold.code(), EventReason::NotFenced, &message, hold))
        }
    }
}

/// A single late renewal only holds the release back. One this long after the devices read Off is proof.
fn program_that_outlives_off(view: &NodeView, holdings: &NodeWorkloads) -> Option<String> {
    let off_since = view.observed.off_since().filter(|_| !view.is_distrusted())?;
    let since = off_since.max(view.heartbeats.quiet_since + view.config.suspect_after) + PROGRAMS_QUIET;
    view.lease_renewed_since(holdings, since)
}

/// Where a node has both its power and its watchdog, the first proof counts.
fn judge(view: &NodeView, look: &PowerReading, holdings: &NodeWorkloads) -> Result<OutageAction, WaitReason> {
    view.check_not_paused()?;
    if look.node.is_released() {
        return Err(WaitReason::ReleasedByAnother);
    }
    let by_power = judge_by_power(view, look, holdings);
    if !view.machine.watchdog {
        return by_power;
    }
    match (by_power, judge_by_watchdog(view, look, holdings)) {
        (_, Ok(OutageAction::Release)) => Ok(OutageAction::Release),
        (Ok(verdict), _) | (_, Ok(verdict)) => Ok(verdict),
        // What will happen first, or else what is wrong with the power.
        (Err(WaitReason::NoPowerDevice), Err(hold)) => Err(hold),
        (Err(of_power), Err(hold)) => match (of_power.due(), hold.due()) {
            (None, Some(_)) => Err(hold),
            (Some(force), Some(release)) if release < force => Err(hold),
            _ => Err(of_power),
        },
    }
}

fn judge_by_watchdog(
    view: &NodeView,
    look: &PowerReading,
    holdings: &NodeWorkloads,
) -> Result<OutageAction, WaitReason> {
    let (boot, awake_since) = (look.node.boot_id(), view.site.heartbeats.in_contact_since);
    let not_armed = || {
        if holdings.waiting.is_empty() {
            WaitReason::NothingToFree
        } else {
            WatchdogWaitReason::WasNotArmed.into()
        }
    };
    let sighting = view.watchdog().ok_or_else(not_armed)?;
    let claim = sighting.status_of_boot(boot).ok_or_else(not_armed)?;
    let observes = view.config.mode == FenceMode::Observe;
    if claim.duty != AgentState::Armed && !(observes && claim.duty == AgentState::Watching) {
        return Err(not_armed());
    }
    arming::check_trust(view, claim)?;
    arming::check_the_renewal(view, sighting, boot)?;
    view.check_the_loss(holdings.worst_loss())?;
    if view.is_own_node() {
        return Err(WaitReason::OwnNode);
    }
    let due = sighting.reset_deadline(claim, awake_since);
    if look.began < due && !sighting.has_later_heartbeat {
        let answers = view.now < sighting.status_since + programs_quiet(view);
        return Err(
            if answers { WatchdogWaitReason::IsFed } else { WatchdogWaitReason::RunsOut { due } }.into()
        );
    }
    if sighting.has_later_heartbeat || program_that_runs(view, holdings).is_some() {
        return Err(WatchdogWaitReason::Outlived.into());
    }
    if observes {
        return Ok(OutageAction::WouldRevoke);
    }
    match sighting.proof(boot, awake_since, look.began) {
        ProofOfDeath::None => Err(WatchdogWaitReason::Outlived.into()),
        ProofOfDeath::Revocable => Ok(OutageAction::Revoke(LeaseEdit::Revoke {
            version: sighting.lease.resource_version.clone(),
            boot: boot.into(),
        })),
        ProofOfDeath::Dead => Ok(OutageAction::Release),
    }
}

fn judge_by_power(
    view: &NodeView,
    look: &PowerReading,
    holdings: &NodeWorkloads,
) -> Result<OutageAction, WaitReason> {
    view.check_trust()?;
    view.check_readings(look)?;
    // It holds a force back too, which would end the very Pod that is waited for.
    view.check_the_loss(holdings.worst_loss())?;
    if !look.all_read(Power::Off) {
        return judge_a_machine_that_reads_on(view, look, holdings);
    }
    power_off::check_no_other_machine_was_cut(view)?;
    check_it_is_not_only_paused(view)?;
    if let Some(lease) = program_that_runs(view, holdings) {
        return Err(WaitReason::ProgramRuns(lease));
    }
    // An Off that followed the fencer's own command was read once before it was stored, and once after.
    let is_stored = matches!(view.record.power_cycle, Some(PowerCycle::Off { .. }));
    if !is_stored && !view.observed.confirms_off(look) {
        return Err(WaitReason::ConfirmingOff);
    }
    Ok(OutageAction::Release)
}

fn judge_a_machine_that_reads_on(
    view: &NodeView,
    look: &PowerReading,
    holdings: &NodeWorkloads,
) -> Result<OutageAction, WaitReason> {
    power_off::check_no_command_is_pending(view)?;
    let shows_life = view.is_own_node() || program_that_runs(view, holdings).is_some();
    let was_in_vain = view.record.has_told(restore_power::NOT_RELEASED);
    if holdings.would_move && !shows_life && !was_in_vain && meter::machine_draws_nothing(view, look) {
        return Ok(OutageAction::SwitchOff(PowerOffCause::DrawsNoPower));
    }
    power_off_limits::check(view, look, holdings)?;
    Ok(OutageAction::SwitchOff(PowerOffCause::SilentForTooLong))
}

/// A fence agent that was told to switch a running machine off has really stopped it.
fn check_it_is_not_only_paused(view: &NodeView) -> Result<(), WaitReason> {
    let switched_off = view.record.switched_off.as_ref().map_or(&[][..], |devices| &devices.entries);
    let mut devices = view.machine.power.iter().enumerate();
    let is_in_doubt = devices
        .any(|(entry, device)| device.may_call_a_paused_machine_off() && !switched_off.contains(&entry));
    if is_in_doubt && !view.machine.never_paused { Err(WaitReason::MayBePaused) } else { Ok(()) }
}

fn program_that_runs(view: &NodeView, holdings: &NodeWorkloads) -> Option<String> {
    view.lease_renewed_since(holdings, view.now.saturating_sub(programs_quiet(view)))
}

/// A program that has renewed within this time still runs.
fn programs_quiet(view: &NodeView) -> Duration {
    PROGRAMS_QUIET.min(view.config.suspect_after)
}

fn release(view: &NodeView, look: &PowerReading, holdings: &NodeWorkloads, silent: &str) -> First<FenceStep> {
    pods::check_something_would_move(holdings)?;
    if view.config.mode == FenceMode::Observe {
        return Ok(would_release(view, holdings, &format!("{silent} and reads Off")));
    }
    if let Some(step) = pods::before_the_taint(view, holdings) {
        return Ok(step);
    }
    view.change(pods::taint(holdings), look)
}

fn would_release(view: &NodeView, holdings: &NodeWorkloads, evidence: &str) -> FenceStep {
    let message = format!("{evidence}. Under enforce it would be released now{}.", effects(holdings));
    let hold = WaitReason::Observing { would: "release it" };
    tell_once(view, &EventReason::WouldRelease.name(), EventReason::WouldRelease, &message, hold)
}

fn switch_off(
    view: &NodeView,
    look: &PowerReading,
    holdings: &NodeWorkloads,
    ground: PowerOffCause,
    silent: &str,
) -> First<FenceStep> {
    let evidence = match ground {
        PowerOffCause::DrawsNoPower => format!("{silent} and draws no power"),
        PowerOffCause::SilentForTooLong => format!("{silent} and reads On"),
    };
    if let Err(hold) = view.check_enforcing("switch it off") {
        let message = format!(
            "{evidence}. Under enforce it would be switched off now, and released once it reads Off{}.{}",
            effects(holdings),
            if view.config.power_on { " It would then be switched on again." } else { "" }
        );
        return Ok(tell_once(
            view,
            &EventReason::WouldSwitchOff.name(),
            EventReason::WouldSwitchOff,
            &message,
            hold,
        ));
    }
    if let Some(step) = pods::before_the_taint(view, holdings) {
        return Ok(step);
    }
    let write = power_off::command(view, look, ground)?;
    if view.record.power_cycle.is_some() {
        return Ok(write.into());
    }
    let message = match ground {
        PowerOffCause::DrawsNoPower => {
            format!("{evidence}. Its plug is switched off, so that it can be released.")
        }
        PowerOffCause::SilentForTooLong => {
            format!("{evidence}. It is switched off, to free {}.", few(&holdings.waiting))
        }
    };
    Ok(view.record_event(write, EventReason::SwitchingOff, &message).into())
}

/// A person is called when the machine would have been switched off, and not for each reboot.
fn call_a_person(view: &NodeView, look: &PowerReading, silent: &str, hold: WaitReason) -> FenceStep {
    if view.silence(look) < view.config.force_after {
        return hold.into();
    }
    let message = format!("{silent} and reads On, but {hold}.");
    tell_once(view, hold.code(), EventReason::LastCopy, &message, hold)
}

/// The end of a sentence about a release.
pub fn effects(holdings: &NodeWorkloads) -> String {
    let mut text = String::new();
    if !holdings.waiting.is_empty() {
        text += &format!(", which frees {}", few(&holdings.waiting));
    }
    if !holdings.losses.is_empty() {
        let losses: Vec<_> =
            holdings.losses.iter().map(|(pod, loss)| format!("{pod} loses {}", loss.what)).collect();
        text += &format!("; {}", few(&losses));
    }
    text + &pods::kept_in_words(holdings)
}

fn in_full(view: &NodeView, hold: &WaitReason) -> String {
    match hold.due() {
        Some(due) => format!("{hold} in {} s", due.saturating_sub(view.now).as_secs()),
        None => hold.to_string(),
    }
}

fn tell_once(view: &NodeView, key: &str, reason: EventReason, message: &str, hold: WaitReason) -> FenceStep {
    if view.record.has_told(key) {
        return hold.into();
    }
    view.record_event(view.write(|record| record.told.push(key.into())), reason, message).into()
}
