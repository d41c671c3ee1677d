//! What the fencer has stored must open in every later version. Add to these examples, and change none.

use outlive_predict::ReleaseSchedule;
use serde_json::{Value, json};

use crate::fence::config::FenceConfig;
use crate::fence::decide::wait_reason::WaitCode;
use crate::fence::event::EventReason;
use crate::fence::state::FencerState;
use crate::fence::status::overview::FencerOverview;
use crate::fence::status::report::FencerReport;

#[test]
fn a_state_of_version_1_is_read_without_loss() {
    let devices = json!({"wiring": "w", "entries": [0]});
    let stored = json!({
        "version": 1, "writes": 9,
        "pause": {"until": "2030-01-01T00:00:00Z", "by": "admin"},
        "turn": {"mark": 8, "node": "a", "devices": devices},
        "nodes": {
            "a": {
                "tested": {"wiring": "w", "nodeUid": "1", "systemUuid": "2"}, "distrusted": ["snmp pdu:161"],
                "forced": 8, "switchedOff": devices, "shuttingDown": "boot",
                "release": {"mark": 9, "awaited": [{"namespace": "shop", "kind": "StatefulSet", "name": "db"}]},
                "told": ["paused"], "test": {"phase": "passed"},
            },
            "b": {"test": {"phase": "asked", "until": "2030-01-01T00:00:00Z", "by": "admin", "wiring": "w"}},
            "c": {"test": {
                "phase": "switchedOff", "mark": 1, "wiring": "w", "boots": {"c": "1"}, "triesToSwitchOn": 0, "failure": null,
            }},
            "d": {"test": {
                "phase": "switchedOn", "mark": 2, "wiring": "w", "boots": {"d": "1"}, "triesToSwitchOn": 1,
                "failure": {"cause": "x", "showsWrongWiring": true},
            }},
            "e": {"test": {"phase": "refused", "cause": "x"}},
            "g": {
                "watchdogTested": {"wiring": "/dev/watchdog0", "nodeUid": "1", "systemUuid": "2"},
                "watchdogIsDistrusted": true, "incident": "boot", "test": {"phase": "resetting", "mark": 3, "boot": "1"},
            },
            "f": {"test": {"phase": "failed", "cause": "x"}},
        },
        "history": [{"at": "2030-01-01T00:00:00Z", "node": "a", "reason": "Released", "message": "x"}],
    });
    assert_eq!(json!(FencerState::parse(&stored.to_string()).unwrap()), stored);
}

#[test]
fn drills_and_the_pause_of_a_node_are_read_without_loss() {
    let at = "2030-01-01T00:00:00Z";
    let stored = json!({
        "version": 2, "writes": 9, "pause": null, "turn": null, "history": [],
        "nodes": {
            "a": {"drill": {"phase": "asked", "until": at, "by": "admin", "wiring": "w"}},
            "b": {"drill": {
                "phase": "running", "mark": 3, "by": "admin", "wiring": "w", "cutAt": at, "powerOnBy": at,
                "wentOff": true, "cutShort": "x",
            }},
            "c": {"drill": {"phase": "ended", "cutAt": at, "problem": "x"}},
            "d": {"drill": {"phase": "refused", "cause": "x"}, "pause": {"until": at, "by": "admin"}},
        },
    });
    assert_eq!(json!(FencerState::parse(&stored.to_string()).unwrap()), stored);
}

#[test]
fn what_version_0_2_adds_to_that_state_is_read_without_loss() {
    let devices = json!({"wiring": "w", "entries": [0]});
    let stored = json!({
        "version": 1, "writes": 9, "pause": null, "turn": null, "history": [],
        "nodes": {
            "a": {
                "identities": {"tasmota plug relay 1": "a4:cf:12:00:00:01"}, "deviceHasChanged": true,
                "meter": {"wiring": "w", "drewInBoot": "1", "isUnreliable": false},
                "powerCycle": {"phase": "switchingOff", "mark": 1, "tries": 2, "devices": devices, "others": {"b": "1"}},
            },
            "b": {"powerCycle": {"phase": "ignored", "mark": 2}},
            "c": {"powerCycle": {"phase": "awaitingHeartbeats", "mark": 3, "others": {"b": "1"}}},
            "d": {"powerCycle": {"phase": "off", "mark": 4}},
            "e": {"powerCycle": {"phase": "switchingOn", "mark": 5, "tries": 1, "isUrgent": true}},
        },
    });
    assert_eq!(json!(FencerState::parse(&stored.to_string()).unwrap()), stored);
}

#[test]
fn a_later_or_damaged_state_is_not_taken_for_an_empty_one() {
    assert!(FencerState::parse(r#"{"version": 3}"#).unwrap_err().contains("version 3"));
    assert!(FencerState::parse("").unwrap_err().contains("damaged"));
}

/// If a name changed, an upgrade would distrust a tested wiring, or trust a wrong one.
#[test]
fn a_wiring_and_a_device_keep_their_names() {
    for (entry, wiring, device) in [
        ("redfish: {url: 'http://bmc', system: 1, credentials: bmc}", "4de480cb1d64d480", "redfish bmc"),
        (
            "proxmox: {url: 'https://pve:8006', vmid: 100, credentials: pve, caFile: ca}",
            "f2296e136226a212",
            "proxmox VM 100",
        ),
        ("tasmota: {url: 'http://plug'}", "aa6deefc1bd11505", "tasmota plug relay 1"),
        ("shelly: {url: 'http://plug', relay: 1}", "fabc2070e9eb5f06", "shelly plug relay 1"),
        ("snmp: {address: pdu, apcOutlet: 3, credentials: pdu}", "1f55a41f3adf1b75", "snmp pdu:161"),
        ("command: {agent: fence_ipmilan, options: {ip: bmc}}", "48f7a1faf3113c19", "command fence_ipmilan"),
    ] {
        let config =
            FenceConfig::parse(&format!("{{version: 1, nodes: {{a: {{power: [{entry}]}}}}}}")).unwrap();
        let machine = &config.nodes["a"];
        assert!(machine.has_wiring(wiring), "{entry}");
        assert_eq!(machine.power[0].to_string(), device);
    }
}

fn report(node: &str, second: u32, nodes: Value) -> String {
    let report = json!({
        "version": 1, "at": format!("2030-01-01T00:00:{second:02}Z"), "node": node, "mode": "enforce", "paused": false,
        "suspectAfter": 20, "forceAfter": 45, "onLoss": "wait", "problems": [], "warnings": [], "nodes": nodes,
    });
    report.to_string()
}

#[test]
fn reports_cover_a_node_only_while_a_replica_elsewhere_lives() {
    let heard = json!({"phase": "heard", "power": "on"});
    let own = json!({"phase": "heard", "noRelease": {"code": "no-other-replica", "text": ""}});
    let reports =
        [report("a", 0, json!({"a": own, "b": heard})), report("b", 20, json!({"a": heard, "b": own}))];
    let at = |second: u32| {
        let overview = FencerOverview::new(
            Ok(FencerState::default()),
            reports.iter(),
            format!("2030-01-01T00:00:{second}Z").parse().unwrap(),
        );
        (overview.replicas.len(), overview.covers_every_node(), overview.is_well())
    };
    assert_eq!([at(21), at(30), at(50)], [(2, true, true), (1, false, false), (0, false, false)]);
}

#[test]
fn the_notes_of_an_outage_keep_their_stored_text() {
    let mut state = FencerState::default();
    let notes = &mut state.record_mut("a").outage;
    notes.add_event(EventReason::LeftOff);
    notes.add_wait(WaitCode::LastReplica);
    notes.set_switched_on_unreleased();
    assert_eq!(
        json!(state)["nodes"]["a"],
        json!({"told": ["LeftOff", "last-copy", "switched-on-unreleased"]})
    );
}

#[test]
fn a_code_from_a_later_version_is_read_without_loss_and_counts_as_a_fault() {
    let stored = report(
        "b",
        0,
        json!({"a": {"phase": "heard", "noRelease": {"code": "of-a-later-version", "text": "x"}}}),
    );
    let opened: FencerReport = serde_json::from_str(&stored).unwrap();
    assert_eq!(json!(opened), serde_json::from_str::<Value>(&stored).unwrap());
    assert!(!opened.nodes["a"].is_covered());
}

#[test]
fn every_published_code_of_a_reason_to_wait_is_still_known() {
    let published = "another-machine awaiting-heartbeats call-fails confirming-off cordoned device-changed \
        device-unreadable distrusted forced-within-the-hour heard holdings-unread last-copy left-off \
        leftovers may-be-booting may-be-paused may-be-restarting needed-for-quorum never-off \
        no-api-server no-boot-id no-device no-majority no-other-replica no-power-device no-rights \
        no-such-node not-read-yet not-yet nothing-to-free nothing-would-move observing own-node \
        paused program-runs released-by-another server-fell-silent settling shutting-down \
        slow-reading state-unread still-down switching-off too-few-nodes under-test untested \
        watchdog-account watchdog-busy watchdog-distrusted watchdog-is-fed watchdog-may-suspend \
        watchdog-missing watchdog-no-agent watchdog-not-accepted watchdog-not-armed-yet \
        watchdog-not-renewed watchdog-outlived watchdog-rests watchdog-runs-out watchdog-software \
        watchdog-stale-promise watchdog-timeout watchdog-unfit watchdog-untested watchdog-virtual \
        watchdog-was-not-armed wirings-differ would-end-pods would-lose";
    for code in published.split(' ') {
        assert_eq!(code.parse().map(WaitCode::name), Ok(code));
    }
}

/// Without `serialize`, strum would publish the variant's own name as its code.
#[test]
fn each_reason_to_wait_has_a_code_of_its_own_in_lower_case() {
    for &code in <WaitCode as strum::VariantArray>::VARIANTS {
        let name = code.name();
        assert!(name.chars().all(|letter| letter.is_ascii_lowercase() || letter == '-'), "{name}");
        assert_eq!(name.parse(), Ok(code), "two reasons have the code {name}");
    }
}

#[test]
fn a_report_of_the_first_version_is_read_without_loss_and_keeps_its_times() {
    let reason = json!({"code": "no-power-device", "text": "x", "due": "2030-01-01T00:01:00Z"});
    let nodes = json!({
        "a": {"phase": "heard", "wiring": "w", "power": "on", "delay": reason},
        "b": {
            "phase": "silent", "wiring": "w", "silentSince": "2030-01-01T00:00:00Z", "noForce": reason, "waiting": reason,
            "watchdog": {"duty": "armed", "isTheOnlyDevice": true, "notArmed": null, "releasesAfter": 60},
        },
    });
    let stored = report("c", 30, nodes);
    let opened: FencerReport = serde_json::from_str(&stored).unwrap();
    assert_eq!(json!(opened), serde_json::from_str::<Value>(&stored).unwrap());
    let overview = FencerOverview::new(Ok(FencerState::default()), [&stored].into_iter(), opened.at);
    let ReleaseSchedule::ByFencers(fencers) = overview.releases() else { panic!() };
    assert_eq!(fencers[0].covers, [("a".into(), 20), ("b".into(), 60)].into());
}
