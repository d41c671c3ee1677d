//! A node that is silent and not released: release it, switch it off, or say why not.

use std::time::Duration;

use super::config::OnLoss;
use super::device::Power;
use super::dossier::Look;
use super::force;
use super::hold::Hold;
use super::holdings::Holdings;
use super::note::Reason;
use super::state::{Devices, Turn};
use super::step::{Change, First, Step};
use super::view::View;
use crate::text::few;

/// An API server renews its own Lease this often, and a leader more often.
const PROGRAMS_QUIET: Duration = Duration::from_secs(10);

enum Verdict {
    Release,
    SwitchOff,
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
    let judged = holdings.and_then(|holdings| Ok((judge(view, look, holdings)?, holdings)));
    let silent = format!("It has been silent for {} s", view.silence(look).as_secs());
    match judged {
        Ok((Verdict::Release, holdings)) => release(view, look, holdings, &silent),
        Ok((Verdict::SwitchOff, holdings)) => switch_off(view, look, holdings, &silent),
        // The look began before the time that has now come.
        Err(hold) if hold.due().is_some_and(|due| view.now >= due) => Ok(Step::Look),
        Err(hold @ (Hold::NotYet { .. } | Hold::SwitchingOff | Hold::OwnNode)) => Ok(hold.into()),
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
    view.memory.hearing.program_on(view.name, |namespace, name| holdings.has_pod(namespace, name), since)
}

fn judge(view: &View, look: &Look, holdings: &Holdings) -> Result<Verdict, Hold> {
    view.check_not_paused()?;
    view.check_trust()?;
    view.check_readings(look)?;
    if look.node.is_released() {
        return Err(Hold::ReleasedByAnother);
    }
    // It holds a force back too, which would end the very Pod that is waited for.
    if let Some((pod, loss)) = holdings.worst_loss().filter(|_| view.config.on_loss == OnLoss::Wait) {
        return Err(Hold::WouldLose { pod: pod.clone(), loss: loss.clone() });
    }
    if !look.all_read(Power::Off) {
        force::check(view, look, holdings)?;
        return Ok(Verdict::SwitchOff);
    }
    let since = view.now.saturating_sub(PROGRAMS_QUIET.min(view.config.suspect_after));
    match view.memory.hearing.program_on(
        view.name,
        |namespace, name| holdings.has_pod(namespace, name),
        since,
    ) {
        Some(lease) => Err(Hold::ProgramRuns(lease)),
        None => Ok(Verdict::Release),
    }
}

fn release(view: &View, look: &Look, holdings: &Holdings, silent: &str) -> First<Step> {
    if let Err(hold) = view.check_enforcing("release it") {
        let message =
            format!("{silent} and reads Off. Under enforce it would be released now{}.", effects(holdings));
        return Ok(tell_once(view, &Reason::WouldRelease.name(), Reason::WouldRelease, &message, hold));
    }
    view.change(Change::Taint, look)
}

fn switch_off(view: &View, look: &Look, holdings: &Holdings, silent: &str) -> First<Step> {
    if let Err(hold) = view.check_enforcing("switch it off") {
        let message = format!(
            "{silent} and reads On. Under enforce it would be switched off now, and released once it reads Off{}.{}",
            effects(holdings),
            if view.config.power_on { " It would then be switched on again." } else { "" }
        );
        return Ok(tell_once(view, &Reason::WouldSwitchOff.name(), Reason::WouldSwitchOff, &message, hold));
    }
    let entries = look.entries_that_read(Power::On);
    let mut write = view.write_state(|state| {
        let devices = Devices { wiring: view.machine.wiring.clone(), entries: entries.clone() };
        state.turn = Some(Turn { mark: view.mark(), node: view.name.into(), devices });
        state.record_mut(view.name).forced = Some(view.mark());
    });
    write.switch = view.switch(Power::Off, entries, look)?;
    let message = format!("{silent} and reads On. It is switched off, to free {}.", few(&holdings.waiting));
    Ok(view.tell(write, Reason::SwitchingOff, &message).into())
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
    text
}

fn in_full(view: &View, hold: &Hold) -> String {
    match hold.due() {
        Some(due) => format!("{hold} in {} s", due.saturating_sub(view.now).as_secs()),
        None => hold.to_string(),
    }
}

fn tell_once(view: &View, key: &str, reason: Reason, message: &str, hold: Hold) -> Step {
    if view.record.told.iter().any(|told| told == key) {
        return hold.into();
    }
    view.tell(view.write(|record| record.told.push(key.into())), reason, message).into()
}
