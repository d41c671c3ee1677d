//! A node that is silent and not released: release it, switch it off, or say why not.

use std::time::Duration;

use outlive_model::text::few;

use super::power_off::{self, Ground};
use super::step::{First, LeaseEdit, Step};
use super::wait_reason::Hold;
use super::watchdog_wait_reason::WatchdogHold;
use super::{arming, pods, power_off_limits, restore_power};
use crate::fence::config::Mode;
use crate::fence::config::device::Power;
use crate::fence::event::Reason;
use crate::fence::observe::meter;
use crate::fence::observe::node::Look;
use crate::fence::observe::node_view::View;
use crate::fence::observe::workloads::Holdings;
use crate::fence::state::PowerCycle;
use crate::watchdog::lease::Duty;
use crate::watchdog::observed_lease::Proof;

/// An API server renews its own Lease this often, and a leader more often.
const PROGRAMS_QUIET: Duration = Duration::from_secs(10);
/// A short outage of the API server silences every node, so a shorter silence with nothing to do about it is no news.
const SHORT_SILENCE: Duration = Duration::from_secs(45);

enum Verdict {
    Release,
    SwitchOff(Ground),
    Revoke(LeaseEdit),
    /// Under `observe`.
    WouldRevoke,
}

pub fn next(view: &View) -> First<Step> {
    let holdings = view.holdings(view.pulse.quiet_since, view.period())?;
    let look = view.look_every(view.period())?;
    if view.silence(look) < view.config.suspect_after {
        return Ok(Step::Look);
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
        Ok((Verdict::Release, holdings)) => release(view, look, holdings, &silent),
        Ok((Verdict::SwitchOff(ground), holdings)) => switch_off(view, look, holdings, ground, &silent),
        Ok((Verdict::Revoke(edit), _)) => Ok(Step::EditLease(edit)),
        Ok((Verdict::WouldRevoke, holdings)) => {
            Ok(would_release(view, holdings, &format!("{silent}, and its watchdog would have reset it")))
        }
        // The look began before the time that has now come.
        Err(hold) if hold.due().is_some_and(|due| view.now >= due) => Ok(Step::Look),
        Err(hold @ (Hold::NotYet { .. } | Hold::SwitchingOff | Hold::OwnNode)) => Ok(hold.into()),
        Err(hold @ (Hold::ConfirmingOff | Hold::AwaitingHeartbeats)) => Ok(hold.into()),
        Err(hold @ Hold::Unreadable { .. }) if view.dossier.may_have_lost_a_reading() => Ok(hold.into()),
        Err(hold @ Hold::LastCopy(_)) => Ok(call_a_person(view, look, &silent, hold)),
        Err(hold @ Hold::Watchdog(WatchdogHold::RunsOut { .. })) => Ok(hold.into()),
        Err(hold @ (Hold::Watchdog(_) | Hold::NothingToFree))
            if view.silence(look) < view.config.force_after.min(SHORT_SILENCE) =>
        {
            Ok(hold.into())
        }
        Err(hold) => {
            let message = format!("{silent}, and is not released: {}.", in_full(view, &hold));
            Ok(tell_once(view, hold.code(), Reason::NotFenced, &message, hold))
        }
    }
}

/// A single late renewal only holds the release back. One this long after the devices read Off is proof.
fn program_that_outlives_off(view: &View, holdings: &Holdings) -> Option<String> {
    let off_since = view.dossier.off_since().filter(|_| !view.is_distrusted())?;
    let since = off_since.max(view.pulse.quiet_since + view.config.suspect_after) + PROGRAMS_QUIET;
    view.program_heard_since(holdings, since)
}

/// Where a node has both its power and its watchdog, the first proof counts.
fn judge(view: &View, look: &Look, holdings: &Holdings) -> Result<Verdict, Hold> {
    view.check_not_paused()?;
    if look.node.is_released() {
        return Err(Hold::ReleasedByAnother);
    }
    let by_power = judge_by_power(view, look, holdings);
    if !view.machine.watchdog {
        return by_power;
    }
    match (by_power, judge_by_watchdog(view, look, holdings)) {
        (_, Ok(Verdict::Release)) => Ok(Verdict::Release),
        (Ok(verdict), _) | (_, Ok(verdict)) => Ok(verdict),
        // What will happen first, or else what is wrong with the power.
        (Err(Hold::NoPowerDevice), Err(hold)) => Err(hold),
        (Err(of_power), Err(hold)) => match (of_power.due(), hold.due()) {
            (None, Some(_)) => Err(hold),
            (Some(force), Some(release)) if release < force => Err(hold),
            _ => Err(of_power),
        },
    }
}

fn judge_by_watchdog(view: &View, look: &Look, holdings: &Holdings) -> Result<Verdict, Hold> {
    let (boot, awake_since) = (look.node.boot(), view.memory.hearing.awake_since);
    let not_armed =
        || if holdings.waiting.is_empty() { Hold::NothingToFree } else { WatchdogHold::WasNotArmed.into() };
    let sighting = view.watchdog().ok_or_else(not_armed)?;
    let claim = sighting.claim_of(boot).ok_or_else(not_armed)?;
    let observes = view.config.mode == Mode::Observe;
    if claim.duty != Duty::Armed && !(observes && claim.duty == Duty::Watching) {
        return Err(not_armed());
    }
    arming::check_trust(view, claim)?;
    arming::check_the_renewal(view, sighting, boot)?;
    view.check_the_loss(holdings.worst_loss())?;
    if view.is_own_node() {
        return Err(Hold::OwnNode);
    }
    let due = sighting.due(claim, awake_since);
    if look.began < due && !sighting.is_outlived {
        let answers = view.now < sighting.claim_since + programs_quiet(view);
        return Err(if answers { WatchdogHold::IsFed } else { WatchdogHold::RunsOut { due } }.into());
    }
    if sighting.is_outlived || program_that_runs(view, holdings).is_some() {
        return Err(WatchdogHold::Outlived.into());
    }
    if observes {
        return Ok(Verdict::WouldRevoke);
    }
    match sighting.proof(boot, awake_since, look.began) {
        Proof::None => Err(WatchdogHold::Outlived.into()),
        Proof::Revocable => Ok(Verdict::Revoke(LeaseEdit::Revoke {
            version: sighting.lease.version.clone(),
            boot: boot.into(),
        })),
        Proof::Dead => Ok(Verdict::Release),
    }
}

fn judge_by_power(view: &View, look: &Look, holdings: &Holdings) -> Result<Verdict, Hold> {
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
        return Err(Hold::ProgramRuns(lease));
    }
    // An Off that followed the fencer's own command was read once before it was stored, and once after.
    let is_stored = matches!(view.record.power_cycle, Some(PowerCycle::Off { .. }));
    if !is_stored && !view.dossier.confirms_off(look) {
        return Err(Hold::ConfirmingOff);
    }
    Ok(Verdict::Release)
}

fn judge_a_machine_that_reads_on(view: &View, look: &Look, holdings: &Holdings) -> Result<Verdict, Hold> {
    power_off::check_no_command_is_pending(view)?;
    let shows_life = view.is_own_node() || program_that_runs(view, holdings).is_some();
    let was_in_vain = view.record.has_told(restore_power::NOT_RELEASED);
    if holdings.would_move && !shows_life && !was_in_vain && meter::machine_draws_nothing(view, look) {
        return Ok(Verdict::SwitchOff(Ground::DrawsNoPower));
    }
    power_off_limits::check(view, look, holdings)?;
    Ok(Verdict::SwitchOff(Ground::SilentForTooLong))
}

/// A fence agent that was told to switch a running machine off has really stopped it.
fn check_it_is_not_only_paused(view: &View) -> Result<(), Hold> {
    let switched_off = view.record.switched_off.as_ref().map_or(&[][..], |devices| &devices.entries);
    let mut devices = view.machine.power.iter().enumerate();
    let is_in_doubt = devices
        .any(|(entry, device)| device.may_call_a_paused_machine_off() && !switched_off.contains(&entry));
    if is_in_doubt && !view.machine.never_paused { Err(Hold::MayBePaused) } else { Ok(()) }
}

fn program_that_runs(view: &View, holdings: &Holdings) -> Option<String> {
    view.program_heard_since(holdings, view.now.saturating_sub(programs_quiet(view)))
}

/// A program that has renewed within this time still runs.
fn programs_quiet(view: &View) -> Duration {
    PROGRAMS_QUIET.min(view.config.suspect_after)
}

fn release(view: &View, look: &Look, holdings: &Holdings, silent: &str) -> First<Step> {
    pods::check_something_would_move(holdings)?;
    if view.config.mode == Mode::Observe {
        return Ok(would_release(view, holdings, &format!("{silent} and reads Off")));
    }
    if let Some(step) = pods::before_the_taint(view, holdings) {
        return Ok(step);
    }
    view.change(pods::taint(holdings), look)
}

fn would_release(view: &View, holdings: &Holdings, evidence: &str) -> Step {
    let message = format!("{evidence}. Under enforce it would be released now{}.", effects(holdings));
    let hold = Hold::Observing { would: "release it" };
    tell_once(view, &Reason::WouldRelease.name(), Reason::WouldRelease, &message, hold)
}

fn switch_off(view: &View, look: &Look, holdings: &Holdings, ground: Ground, silent: &str) -> First<Step> {
    let evidence = match ground {
        Ground::DrawsNoPower => format!("{silent} and draws no power"),
        Ground::SilentForTooLong => format!("{silent} and reads On"),
    };
    if let Err(hold) = view.check_enforcing("switch it off") {
        let message = format!(
            "{evidence}. Under enforce it would be switched off now, and released once it reads Off{}.{}",
            effects(holdings),
            if view.config.power_on { " It would then be switched on again." } else { "" }
        );
        return Ok(tell_once(view, &Reason::WouldSwitchOff.name(), Reason::WouldSwitchOff, &message, hold));
    }
    if let Some(step) = pods::before_the_taint(view, holdings) {
        return Ok(step);
    }
    let write = power_off::command(view, look, ground)?;
    if view.record.power_cycle.is_some() {
        return Ok(write.into());
    }
    let message = match ground {
        Ground::DrawsNoPower => format!("{evidence}. Its plug is switched off, so that it can be released."),
        Ground::SilentForTooLong => {
            format!("{evidence}. It is switched off, to free {}.", few(&holdings.waiting))
        }
    };
    Ok(view.tell(write, Reason::SwitchingOff, &message).into())
}

/// A person is called when the machine would have been switched off, and not for each reboot.
fn call_a_person(view: &View, look: &Look, silent: &str, hold: Hold) -> Step {
    if view.silence(look) < view.config.force_after {
        return hold.into();
    }
    let message = format!("{silent} and reads On, but {hold}.");
    tell_once(view, hold.code(), Reason::LastCopy, &message, hold)
}

/// The end of a sentence about a release.
pub fn effects(holdings: &Holdings) -> String {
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

fn in_full(view: &View, hold: &Hold) -> String {
    match hold.due() {
        Some(due) => format!("{hold} in {} s", due.saturating_sub(view.now).as_secs()),
        None => hold.to_string(),
    }
}

fn tell_once(view: &View, key: &str, reason: Reason, message: &str, hold: Hold) -> Step {
    if view.record.has_told(key) {
        return hold.into();
    }
    view.tell(view.write(|record| record.told.push(key.into())), reason, message).into()
}
