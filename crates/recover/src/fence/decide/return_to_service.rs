//! A node that the fencer has tainted: complete the release, follow its workloads, and bring the machine back.
//!
//! Each step follows from what is seen, so another replica can take up where one was killed.

use std::time::Duration;

use outlive_model::object::node::RELEASED_BOOT;
use outlive_model::text::few;

use super::step::{FenceStep, First, NodeChange, StateWrite};
use super::wait_reason::WaitReason;
use super::{outage, pods, restore_power};
use crate::fence::event::EventReason;
use crate::fence::observe::node::PowerReading;
use crate::fence::observe::node_view::NodeView;
use crate::fence::observe::workloads::NodeWorkloads;
use crate::fence::state::ReleaseRecord;

const FOLLOW: Duration = Duration::from_secs(600);

pub fn next(view: &NodeView) -> First<FenceStep> {
    let look = view.look_every(view.period())?;
    if !look.node.is_released_by_the_fencer() {
        return Ok(FenceStep::ReadPower);
    }
    if let Some(step) = pods::after_the_taint(view, look) {
        return Ok(step);
    }
    let Some(release) = &view.record.release else { return complete(view, look) };
    if let Some(danger) = look.node.never_off_warning() {
        return Ok(sound_the_alarm(view, look, &danger));
    }
    if release.awaited.is_empty() && !look.node.is_ready() {
        return Ok(why_it_is_down(view).into());
    }
    let holdings = view.holdings(view.site.changed(view.name), view.period() / 2)??;
    if let Some(write) = follow(view, release, holdings) {
        return Ok(write.into());
    }
    // The taint has gone since the look, and the next one will show that.
    if !holdings.of_a_released_node {
        return Ok(WaitReason::StillDown.into());
    }
    if !holdings.leftovers.is_empty() {
        return Ok(WaitReason::Leftovers(holdings.leftovers.clone()).into());
    }
    take_back(view, look)
}

fn why_it_is_down(view: &NodeView) -> WaitReason {
    match restore_power::check(view) {
        Err(hold) if view.record.switched_off.is_some() => hold,
        _ => WaitReason::StillDown,
    }
}

/// The taint is gone, or is someone else's now.
pub fn close(view: &NodeView) -> First<FenceStep> {
    let look = view.look_every(view.period())?;
    if look.node.is_released_by_the_fencer() {
        return Ok(FenceStep::ReadPower);
    }
    let message = if look.node.is_released() {
        "Its taint is someone else's now, so the fencer leaves it alone."
    } else if !look.node.is_ready() {
        "Someone has removed its taint, but it is still not Ready."
    } else if look.node.spec.unschedulable {
        "Its taint is removed. It is still cordoned."
    } else {
        "Its taint is removed, and it is in service again."
    };
    let write = view.write(|record| {
        record.release = None;
        record.told.clear();
    });
    Ok(view.record_event(write, EventReason::Returned, message).into())
}

fn is_in_the_released_boot(look: &PowerReading) -> bool {
    look.node.metadata.annotations.get(RELEASED_BOOT).unwrap_or_default() == look.node.boot_id()
}

fn is_released_by_its_watchdog(view: &NodeView, look: &PowerReading) -> bool {
    let boot = look.node.metadata.annotations.get(RELEASED_BOOT).unwrap_or_default();
    view.watchdog().is_some_and(|sighting| sighting.lease.has_revoked(boot))
}

fn complete(view: &NodeView, look: &PowerReading) -> First<FenceStep> {
    if is_in_the_released_boot(look) && !look.node.is_marked_unreachable() {
        return view.change(NodeChange::MarkSilent, look);
    }
    let holdings = view.holdings(Duration::ZERO, view.period())??;
    if look.node.is_marked_unreachable() && holdings.pods.iter().any(|pod| pod.ready) {
        return Ok(FenceStep::MarkPods);
    }
    let of_this_outage = view
        .observed
        .workloads_before_taint
        .as_ref()
        .filter(|survey| survey.began >= view.heartbeats.quiet_since);
    let holdings = of_this_outage.and_then(|survey| survey.workloads.as_ref().ok()).unwrap_or(holdings);
    let release = ReleaseRecord { mark: view.next_generation(), awaited: holdings.awaited.clone() };
    let proof =
        if is_released_by_its_watchdog(view, look) { "its watchdog lease ran out" } else { "read Off" };
    let message = format!("It was silent and {proof}, and is released{}.", outage::effects(holdings));
    Ok(view
        .record_event(view.write(|record| record.release = Some(release)), EventReason::Released, &message)
        .into())
}

fn sound_the_alarm(view: &NodeView, look: &PowerReading, danger: &str) -> FenceStep {
    let by_watchdog = view.machine.power.is_empty() || is_released_by_its_watchdog(view, look);
    let is_distrusted = if by_watchdog { view.record.watchdog_is_distrusted } else { view.is_distrusted() };
    if is_distrusted && view.record.has_told(&EventReason::NeverOff.name()) {
        return WaitReason::NeverOff.into();
    }
    let write = view.write(|record| {
        if by_watchdog {
            record.distrust_the_watchdog();
        } else {
            record.distrust(view.machine);
        }
        record.told.push(EventReason::NeverOff.name());
    });
    let fault = if by_watchdog {
        "Its watchdog did not reset it"
    } else {
        "Its devices read Off, so its wiring is wrong"
    };
    let message = format!("DANGER: {danger}. {fault}, and is trusted no more.");
    view.record_event(write, EventReason::NeverOff, &message).into()
}

/// Each is told of as it comes back, since one that has no room elsewhere never does.
fn follow(view: &NodeView, release: &ReleaseRecord, holdings: &NodeWorkloads) -> Option<StateWrite> {
    let go_on_with =
        |awaited| view.write(|record| record.release = Some(ReleaseRecord { mark: release.mark, awaited }));
    let (not_back, back): (Vec<_>, Vec<_>) =
        release.awaited.iter().cloned().partition(|each| holdings.not_back.contains(each));
    if !back.is_empty() {
        let rest =
            if not_back.is_empty() { "That is all".into() } else { format!("Not yet: {}", few(&not_back)) };
        let message = format!("Ready on other nodes: {}. {rest}.", few(&back));
        return Some(view.record_event(go_on_with(not_back), EventReason::WorkloadsBack, &message));
    }
    let age = view.site.age(release.mark, view.now);
    if not_back.is_empty() || age < FOLLOW {
        return None;
    }
    let message =
        format!("Not Ready {} s after the release: {}. Run: outlive why", age.as_secs(), few(&not_back));
    Some(view.record_event(go_on_with(Vec::new()), EventReason::WorkloadsNotBack, &message))
}

fn take_back(view: &NodeView, look: &PowerReading) -> First<FenceStep> {
    let ready_since = view.heartbeats.ready_since.filter(|_| look.node.is_ready() && !view.is_silent());
    let due = ready_since.ok_or_else(|| why_it_is_down(view))? + view.config.return_after;
    if is_in_the_released_boot(look) {
        return Ok(WaitReason::NoBootId.into());
    }
    view.check_not_paused()?;
    view.check_enforcing("remove its taint")?;
    // A heartbeat after that time shows that it was Ready all along, and has not died just before.
    if view.heartbeats.quiet_since < due {
        return Ok(WaitReason::Settling { due }.into());
    }
    view.change(NodeChange::RemoveTaint, look)
}
