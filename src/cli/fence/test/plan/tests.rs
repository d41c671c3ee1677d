use serde_json::{Value, json};

use super::*;

const AT: &str = "2030-01-01T00:00:00Z";

/// `a` is a server, and `b` is an agent.
fn nodes() -> Vec<Node> {
    let server = json!({"name": "a", "uid": "1", "labels": {"node-role.kubernetes.io/control-plane": ""}});
    serde_json::from_value(json!([{"metadata": server}, {"metadata": {"name": "b", "uid": "2"}}])).unwrap()
}

fn reason(code: &str) -> Value {
    json!({"code": code, "text": "TEXT"})
}

/// Both nodes are untested, until `changes` are merged into the reports about them.
fn replica(own: &str, changes: Value) -> Value {
    let node = json!({"phase": "heard", "wiring": "w", "power": "on", "noRelease": reason("untested")});
    let mut nodes = json!({"a": node, "b": node});
    json_patch::merge(&mut nodes, &changes);
    json!({
        "version": 1, "at": AT, "node": own, "mode": "observe", "paused": false, "suspectAfter": 20,
        "forceAfter": 300, "onLoss": "wait", "problems": [], "warnings": [], "nodes": nodes,
    })
}

fn fencer(replicas: &[Value]) -> FencerOverview {
    let reports: Vec<_> = replicas.iter().map(Value::to_string).collect();
    FencerOverview::new(Ok(Default::default()), reports.iter(), AT.parse().unwrap())
}

#[test]
fn agents_come_before_servers_and_named_nodes_keep_their_order() {
    let fencer = fencer(&[replica("a", json!({}))]);
    assert_eq!(plan(&fencer, &nodes(), &[]).nodes, ["b", "a"]);
    assert_eq!(plan(&fencer, &nodes(), &["a", "b", "a"].map(String::from)).nodes, ["a", "b"]);
}

#[test]
fn a_node_is_skipped_only_on_evidence() {
    let passed = |wiring, uid| json!({"tested": {"wiring": wiring, "nodeUid": uid, "systemUuid": ""}});
    let paused = json!({"noRelease": reason("node-paused")});
    let watchdog = |code| json!({"isTheOnlyDevice": false, "notArmed": reason(code)});
    for (report, record, expected) in [
        (json!({"noRelease": null}), passed("w", "2"), Some(SkipReason::Tested)),
        (json!({"noRelease": null}), json!({}), Some(SkipReason::Verified)),
        (json!({"noRelease": reason("no-device")}), json!({}), Some(SkipReason::NoDevice)),
        (paused.clone(), passed("w", "2"), Some(SkipReason::Tested)),
        (paused.clone(), passed("old", "2"), None),
        (paused.clone(), passed("w", "old"), None),
        (paused, json!({}), None),
        (json!({"noRelease": reason("device-changed")}), passed("w", "2"), None),
        (json!({"noRelease": null, "noForce": reason("untested")}), json!({}), None),
        (json!({"noRelease": null, "watchdog": watchdog("watchdog-untested")}), passed("w", "2"), None),
        (json!({"noRelease": null, "watchdog": watchdog("watchdog-no-agent")}), passed("w", "2"), None),
    ] {
        let mut fencer = fencer(&[replica("a", json!({"b": report}))]);
        *fencer.state.record_mut("b") = serde_json::from_value(record.clone()).unwrap();
        let skipped = plan(&fencer, &nodes(), &[]).skipped.first().map(|(_, reason)| *reason);
        assert_eq!(skipped, expected, "{report} {record}");
    }
}

#[test]
fn a_server_is_left_out_only_if_the_quorum_needs_it_while_all_servers_are_up() {
    let needed = json!({"noRelease": reason(WaitCode::NeededForQuorum.name())});
    let alone = fencer(&[replica("b", json!({"a": needed}))]);
    assert_eq!(plan(&alone, &nodes(), &[]).skipped, [("a".into(), SkipReason::NeededForQuorum)]);

    let mut servers = nodes();
    servers[1].metadata.labels = servers[0].metadata.labels.clone();
    let other_is_down = fencer(&[replica("b", json!({"a": needed, "b": {"phase": "silent"}}))]);
    assert_eq!(plan(&other_is_down, &servers, &[]).nodes, ["a", "b"]);
}

fn stored(names: &[&str]) -> FenceConfig {
    let entries = names
        .iter()
        .zip(1..)
        .map(|(name, port)| format!("  {name}: {{power: [tasmota: {{url: 'http://127.0.0.1:{port}'}}]}}\n"));
    FenceConfig::parse(&format!("version: 1\nnodes:\n{}", String::from_iter(entries))).unwrap()
}

#[test]
fn replicas_that_agree_on_an_old_configuration_are_waited_for() {
    let config = stored(&["a", "b"]);
    let new = json!({"a": {"wiring": config.nodes["a"].wiring}, "b": {"wiring": config.nodes["b"].wiring}});
    let (old, new) = (replica("a", json!({})), replica("b", new));
    let why = |replicas: &[Value], config| why_not_current(&fencer(replicas), &nodes(), config);
    assert!(why(&[], None).unwrap().contains("no replica"));
    assert_eq!(why(std::slice::from_ref(&old), None), None);
    assert!(why(std::slice::from_ref(&old), Some(&config)).unwrap().contains("has not reached"));
    assert!(why(&[old, new.clone()], None).unwrap().contains("has not reached"));
    assert_eq!(why(&[new], Some(&config)), None);
}

#[test]
fn a_wrong_name_fails_at_once() {
    let cause = |config: &[&str], named: &[String]| {
        check_names(&nodes(), Some(&stored(config)), named).unwrap_err().to_string()
    };
    assert!(cause(&["a"], &["c".into()]).contains("the cluster has no node"));
    assert!(cause(&["a"], &["b".into()]).contains("gives b no device"));
    assert!(cause(&["a", "c"], &[]).contains("the cluster has no such node"));
    check_names(&nodes(), Some(&stored(&["a", "c"])), &["a".into()]).unwrap();
}

#[test]
fn a_node_is_not_drained_for_a_test_that_the_fencer_would_refuse() {
    let why = |changes| why_not_ready(&fencer(&[replica("a", changes)]), "b");
    assert_eq!(why(json!({})), None);
    assert_eq!(why(json!({"b": {"power": null, "noRelease": reason("device-changed")}})), None);
    let no_agent = json!({"isTheOnlyDevice": true, "notArmed": reason("watchdog-no-agent")});
    for (changes, words) in [
        (json!({"a": {"phase": "testing"}}), "a test of a is running"),
        (json!({"b": {"phase": "silent"}}), "is silent"),
        (json!({"b": {"power": "off"}}), "reads Off"),
        (json!({"b": {"power": null, "noRelease": reason("device-unreadable")}}), "b cannot be tested: TEXT"),
        (json!({"b": {"watchdog": no_agent}}), "b cannot be tested: TEXT"),
    ] {
        let reason = why(changes).unwrap();
        assert!(reason.contains(words), "no {words:?} in {reason:?}");
    }
    let two = fencer(&[replica("a", json!({})), replica("b", json!({}))]);
    assert_eq!((replicas_elsewhere(&two, "b"), replicas_elsewhere(&two, "c")), (1, 2));
}
