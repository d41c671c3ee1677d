//! Reads from an assessment whether the site is ready, and whether its power devices answer.

use std::collections::BTreeMap;

use outlive_recover::fence::decide::wait_reason::WaitCode;
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{NodeReport, NodeState, ReportedCode};

use super::Assessment;
use super::history::OutageHistory;

/// The default reading says nothing, which is right for stale data.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SiteReading {
    /// This is `None` if an outage explains why the site is not ready.
    pub is_ready: Option<bool>,
    /// These nodes are cordoned, or in a drill.
    pub in_maintenance: Vec<String>,
    /// This has each node with a power device. It is empty if no replica of the fencer reports.
    pub devices: BTreeMap<String, DeviceReading>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum DeviceReading {
    Answers,
    OutOfReach {
        cause: Option<String>,
    },
    /// The device does not answer, but its node is down or under test, which has messages of its own.
    Explained,
}

impl SiteReading {
    pub fn of(assessment: &Assessment, history: &OutageHistory) -> SiteReading {
        let is_ready = assessment.verdict.ready;
        let is_explained = !is_ready && history.has_an_open_outage();
        let cordoned = assessment.verdict.nodes.iter().filter(|node| node.is_cordoned).map(|node| &node.name);
        SiteReading {
            in_maintenance: cordoned.chain(history.site.drills.running(assessment.at)).cloned().collect(),
            is_ready: if is_explained { None } else { Some(is_ready) },
            devices: assessment.fencer.as_deref().map(read_devices).unwrap_or_default(),
        }
    }
}

fn read_devices(fencer: &FencerOverview) -> BTreeMap<String, DeviceReading> {
    let mut devices = BTreeMap::new();
    for (name, node) in fencer.nodes().into_iter().filter(|(_, node)| has_a_power_device(node)) {
        // A replica dies with its own node, so its reading counts only if the overview has no other.
        let mut elsewhere = fencer.replicas.iter().filter(|replica| replica.node.as_deref() != Some(name));
        let answers = node.power.is_some()
            || elsewhere.any(|replica| replica.nodes.get(name).is_some_and(|node| node.power.is_some()));
        let reading = if answers {
            DeviceReading::Answers
        } else if node.phase == NodeState::Heard {
            DeviceReading::OutOfReach { cause: cause(&node) }
        } else {
            DeviceReading::Explained
        };
        devices.insert(name.to_owned(), reading);
    }
    devices
}

fn has_a_power_device(node: &NodeReport) -> bool {
    node.wiring.is_some() && !node.watchdog.as_ref().is_some_and(|watchdog| watchdog.is_the_only_device)
}

fn cause(node: &NodeReport) -> Option<String> {
    let codes = [WaitCode::Unreadable, WaitCode::DeviceChanged].map(ReportedCode::Known);
    let mut reasons = [&node.no_release, &node.no_power_off, &node.waiting].into_iter().flatten();
    reasons.find(|reason| codes.contains(&reason.code)).map(|reason| reason.text.clone())
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use outlive_recover::fence::state::FencerState;
    use serde_json::{Value, json};

    use super::*;

    fn devices(replicas: &[(&str, Value)]) -> Vec<DeviceReading> {
        let at = Timestamp::UNIX_EPOCH;
        let report = |(runs_on, node): &(&str, Value)| {
            json!({
                "version": 1, "at": at, "node": runs_on, "mode": "enforce", "paused": false, "suspectAfter": 20,
                "forceAfter": 180, "onLoss": "wait", "problems": [], "warnings": [], "nodes": {"a": node},
            })
            .to_string()
        };
        let reports: Vec<_> = replicas.iter().map(report).collect();
        let fencer = FencerOverview::new(Ok(FencerState::default()), reports.iter(), at);
        read_devices(&fencer).into_values().collect()
    }

    #[test]
    fn a_device_is_out_of_reach_if_its_node_runs_and_no_replica_elsewhere_reads_it() {
        let reason = |code: &str| json!({"code": code, "text": "timed out"});
        let unread =
            |phase: &str| json!({"phase": phase, "wiring": "w", "noRelease": reason("device-unreadable")});
        let read =
            |code: &str| json!({"phase": "heard", "wiring": "w", "power": "on", "noRelease": reason(code)});
        let out_of_reach = [DeviceReading::OutOfReach { cause: Some("timed out".into()) }];

        assert_eq!(devices(&[("b", unread("heard"))]), out_of_reach);
        assert_eq!(devices(&[("b", unread("heard")), ("a", read("no-other-replica"))]), out_of_reach);
        assert_eq!(devices(&[("b", unread("heard")), ("c", read("untested"))]), [DeviceReading::Answers]);
        assert_eq!(devices(&[("b", unread("silent"))]), [DeviceReading::Explained]);
        assert_eq!(devices(&[]), []);
        let only_a_watchdog = json!({"phase": "heard", "wiring": "w", "watchdog": {"isTheOnlyDevice": true}});
        assert_eq!(devices(&[("b", only_a_watchdog)]), []);
    }
}
