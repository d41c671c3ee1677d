//! What `outlive drill` asks of the fencer. The fencer cuts the power and switches it on again, so the command is not
//! needed after its request.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;
use outlive_recover::fence::config::FenceMode;
use outlive_recover::fence::decide::wait_reason::WaitReason;
use outlive_recover::fence::decide::{POWER_ON_IS_FALSE, longest_without_power};
use outlive_recover::fence::state::FenceDrill;
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{FencerFeature, NodeState};

use super::store::{agreed_wiring, check_every_replica_knows, configured_node, edit_state, overview};
use crate::fencer::api::FencerStore;

/// The fencer first waits for one more heartbeat from every node.
const TIME_TO_BEGIN: SignedDuration = SignedDuration::from_secs(45);

/// Returns the wiring to cut, or says why the fencer could not release the node or switch it on again. A replica checks
/// again before it cuts.
pub(crate) fn check_drill(overview: &FencerOverview, name: &str) -> Result<String> {
    let by_hand = format!("to pull the plug yourself, run: outlive drill {name} --by-hand");
    ensure!(!overview.replicas.is_empty(), "no replica of the fencer runs; {by_hand}");
    let has_no_device = overview.nodes().get(name).is_some_and(|node| !node.has_a_device());
    ensure!(!has_no_device, "the fencer's configuration gives {name} no device; {by_hand}");
    let node = configured_node(overview, name)?;
    let has_only_a_watchdog = node.watchdog.as_ref().is_some_and(|watchdog| watchdog.is_the_only_device);
    ensure!(
        !has_only_a_watchdog,
        "{name} has only a watchdog, so the fencer cannot cut its power; {by_hand}"
    );
    check_every_replica_knows(overview, FencerFeature::Drills)?;
    if let Some(pause) = overview.pause() {
        bail!(WaitReason::Paused { until: pause.until });
    }
    for replica in &overview.replicas {
        ensure!(
            replica.mode == FenceMode::Enforce,
            "the fencer only observes, so it would not release {name}"
        );
        ensure!(!replica.leaves_power_off, "{POWER_ON_IS_FALSE}; {by_hand}");
    }
    if let Some((other, _)) = overview.nodes().iter().find(|(other, node)| {
        node.phase != NodeState::Missing && overview.state.record(other).running_drill().is_some()
    }) {
        bail!("a drill of {other} is still running");
    }
    ensure!(node.phase == NodeState::Heard, "the fencer's state of {name} is {}", node.phase.name());
    if let Some(reason) = node.no_release.iter().chain(&node.delay).find(|reason| !reason.is_no_fault()) {
        bail!("the fencer could not release {name}: {}", reason.text);
    }
    agreed_wiring(overview, name)
}

/// The longest time from the request until the power is on again.
pub(crate) fn longest_drill(overview: &FencerOverview) -> Duration {
    let suspect_after =
        overview.replicas.iter().map(|replica| replica.suspect_after).max().unwrap_or_default();
    TIME_TO_BEGIN.unsigned_abs() + longest_without_power(Duration::from_secs(suspect_after))
}

/// Checks again, and stores the request. `overview.state.record(name).drill` then shows the progress.
pub(crate) async fn ask_for_drill(store: &FencerStore<'_>, name: &str, user: &str) -> Result<()> {
    let overview = overview(store).await?;
    let wiring = check_drill(&overview, name)?;
    let asked = FenceDrill::Asked { until: overview.clock + TIME_TO_BEGIN, by: user.into(), wiring };
    edit_state(store, |state| {
        let record = state.record_mut(name);
        ensure!(record.running_drill().is_none(), "a drill of {name} is still running");
        record.drill = Some(asked.clone());
        Ok(())
    })
    .await
}

/// Takes the request back, or has the fencer switch the power on now. `cause` is a clause, such as "admin stopped it".
pub(crate) async fn end_drill(store: &FencerStore<'_>, name: &str, cause: &str) -> Result<()> {
    let ended = edit_state(store, |state| {
        let record = state.record_mut(name);
        match &mut record.drill {
            Some(FenceDrill::Asked { .. }) => {
                record.drill = Some(FenceDrill::Refused { cause: cause.into() })
            }
            Some(FenceDrill::Running(drill)) => drill.cut_short = Some(cause.into()),
            Some(FenceDrill::Ended { .. } | FenceDrill::Refused { .. }) | None => {}
        }
        Ok(())
    });
    ended.await.context("cannot end the drill early, so the power returns at its deadline")
}

#[cfg(test)]
mod tests {
    use outlive_recover::fence::state::FencerState;
    use serde_json::{Value, json};

    use super::*;

    fn check(edit: impl Fn(&mut Value)) -> Result<String> {
        let at = "2030-01-01T00:00:00Z";
        let mut reports = ["b", "c"].map(|own| {
            json!({
                "version": 1, "at": at, "node": own, "mode": "enforce", "paused": false, "suspectAfter": 20,
                "forceAfter": 300, "onLoss": "wait", "problems": [], "warnings": [], "features": ["drills"],
                "nodes": {"a": {"phase": "heard", "wiring": "w", "power": "on"}},
            })
        });
        reports.iter_mut().for_each(edit);
        let reports = reports.map(|report| report.to_string());
        check_drill(
            &FencerOverview::new(Ok(FencerState::default()), reports.iter(), at.parse().unwrap()),
            "a",
        )
    }

    #[test]
    fn a_drill_is_refused_unless_every_replica_could_see_it_through() {
        assert_eq!(check(|_| {}).unwrap(), "w");
        type Edit = fn(&mut Value);
        let cases: [(&str, Edit); 5] = [
            ("too old to know drills", |report| {
                if report["node"] == "c" {
                    report.as_object_mut().unwrap().remove("features");
                }
            }),
            ("only observes", |report| report["mode"] = json!("observe")),
            ("powerOn: false", |report| report["leavesPowerOff"] = json!(true)),
            ("outlive drill a --by-hand", |report| {
                report["nodes"]["a"]["watchdog"] = json!({"duty": "armed", "isTheOnlyDevice": true});
            }),
            ("could not release a: x", |report| {
                report["nodes"]["a"]["noRelease"] = json!({"code": "untested", "text": "x"});
            }),
        ];
        for (words, edit) in cases {
            let refusal = check(edit).unwrap_err().to_string();
            assert!(refusal.contains(words), "no {words:?} in {refusal:?}");
        }
    }
}
