//! Decides what the fencer would gain for a node, and what keeps it from doing that today.

use outlive_predict::{EnforcingFencer, ReleaseSchedule};
use outlive_recover::fence::config::{FenceMode, OnLoss};
use outlive_recover::fence::decide::wait_reason::WaitCode;
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::NodeReport;

use super::Site;
use super::fix::{Fix, FixKind, command};

/// This is the default of the fencer's `suspectAfter`.
const SUSPECT_AFTER_SECONDS: i64 = 20;

/// Returns whether the forecast of any node counts on a release.
pub fn is_relied_on(site: &Site) -> bool {
    site.losses.nodes.iter().any(|impact| impact.released_at.is_some())
}

/// Returns the releases if a working fencer also had a power device for each of these nodes.
pub fn with_devices(site: &Site, nodes: &[&str]) -> ReleaseSchedule {
    let mut fencers = match &site.index.releases {
        ReleaseSchedule::ByFencers(fencers) => fencers.clone(),
        ReleaseSchedule::Never => Vec::new(),
        ReleaseSchedule::After(_) => return site.index.releases.clone(),
    };
    let installed = site.fencer.and_then(|fencer| fencer.replicas.first());
    let seconds = installed.map_or(SUSPECT_AFTER_SECONDS, |report| report.suspect_after as i64);
    // A node that a replica elsewhere covers already keeps its own time.
    let is_covered = |node: &str| {
        fencers
            .iter()
            .any(|fencer| fencer.covers.contains_key(node) && fencer.runs_on.as_deref() != Some(node))
    };
    let covers =
        nodes.iter().filter(|node| !is_covered(node)).map(|&node| (node.to_owned(), seconds)).collect();
    fencers.push(EnforcingFencer {
        runs_on: None,
        waits_on_loss: installed.is_none_or(|report| report.on_loss == OnLoss::Wait),
        may_change_pods: installed.is_none_or(|report| report.may_change_pods),
        covers,
    });
    ReleaseSchedule::ByFencers(fencers)
}

/// Returns the fix that must come before any node's device is of use.
pub fn first_step(fencer: Option<&FencerOverview>) -> Option<Fix> {
    let Some(fencer) = fencer else {
        let text = "Install the fencer. It releases a dead node once a power device or a watchdog proves that \
                    the node is off. See docs/fence.md.";
        return Some(Fix::new(FixKind::InstallFencer, text, None));
    };
    if let Some(problem) = fencer.problems.first() {
        return Some(repair(problem));
    }
    if fencer.pause().is_some() || fencer.replicas.iter().all(|report| report.paused) {
        let text = "Resume the fencer. It is paused, so it releases no node.";
        return Some(Fix::new(FixKind::RepairFencer, text, Some("outlive fence resume".into())));
    }
    if fencer.mode() != Some(FenceMode::Enforce) {
        let text = "Set mode: enforce in the fencer's configuration. Until then it releases no node. See docs/fence.md.";
        return Some(Fix::new(FixKind::RepairFencer, text, None));
    }
    None
}

pub fn repair(problem: &str) -> Fix {
    Fix::new(FixKind::RepairFencer, format!("Repair the fencer: {problem}."), None)
}

/// Returns the fix for a node that has a pause of its own.
pub fn resume(fencer: &FencerOverview, node: &str) -> Option<Fix> {
    fencer.state.node_pause_at(node, fencer.clock)?;
    let text = format!("Resume the fencing of {node}. It is paused, so the fencer does not release it.");
    Some(Fix::new(FixKind::RepairFencer, text, command("outlive fence resume --node {}", &[node])))
}

/// Returns the fix for a node whose device or watchdog has never passed a test.
pub fn first_test(node: &str, report: &NodeReport) -> Option<Fix> {
    if !report.is_ruled_out_by(WaitCode::Untested) && !report.is_ruled_out_by(WaitCode::WatchdogUntested) {
        return None;
    }
    let text = format!("Test the fencing of {node}. The test drains the node, and takes it down.");
    Some(Fix::new(FixKind::RepairFencer, text, command("outlive fence test --drain {}", &[node])))
}

/// `gain` says in whole sentences what a release of the node gains.
pub fn node_fix(fencer: Option<&FencerOverview>, node: &str, gain: &str) -> Fix {
    if let Some(fix) = fencer.and_then(|fencer| resume(fencer, node)) {
        return fix;
    }
    let report = fencer.and_then(|fencer| fencer.nodes().remove(node));
    let Some(report) = report.filter(|report| report.has_a_device()) else {
        let text = format!("Add a power device for {node}. {gain} See docs/devices.md.");
        let add = command("outlive fence add {} --shelly http://ADDRESS", &[node]);
        return Fix::new(FixKind::AddDevice, text, add);
    };
    if let Some(mut fix) = first_test(node, &report) {
        fix.text = format!("{} {gain}", fix.text);
        return fix;
    }
    let reason = report.no_release.map(|reason| format!(" It would not do that now: {}.", reason.text));
    let text = format!("Let the fencer release {node}. {gain}{}", reason.unwrap_or_default());
    Fix::new(FixKind::RepairFencer, text, None)
}
