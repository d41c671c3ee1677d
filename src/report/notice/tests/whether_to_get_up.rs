//! Tests that a message is urgent when a person must act, and only then.

use outlive_model::object::node::MARKED_BY_THE_FENCER;

use super::*;

const ROUTE_TO_DB: &str = "
---
{apiVersion: v1, kind: Service, metadata: {name: db, namespace: shop}, spec: {selector: {app: db}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: db, namespace: shop}
spec:
  rules:
  - {host: shop.example, http: {paths: [{backend: {service: {name: db}}}]}}
  - {host: pay.example, http: {paths: [{backend: {service: {name: db}}}]}}
";

/// Returns the site with two hosts that lead to `db`, after `edit` has changed its nodes, StatefulSet and Pod.
fn site_with(dump: &str, edit: impl Fn(&mut Vec<serde_json::Value>)) -> String {
    let mut objects: Vec<serde_json::Value> =
        dump.split("---\n").skip(1).map(|object| serde_json::from_str(object).unwrap()).collect();
    objects[3]["metadata"]["labels"] = json!({"app": "db"});
    edit(&mut objects);
    objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>() + ROUTE_TO_DB
}

fn a_is_down() -> String {
    site("Unknown", 50, "a", "True")
}

fn release_at_second_20(node: &mut serde_json::Value) {
    node["metadata"]["annotations"] =
        json!({"outlive.dev/released-by": "outlive fence", "outlive.dev/released-at": time(20)});
    node["spec"]["taints"] =
        json!([{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute", "timeAdded": time(20)}]);
    node["status"]["conditions"] = json!([
        {"type": "Ready", "status": "Unknown", "message": MARKED_BY_THE_FENCER, "lastTransitionTime": time(20)}
    ]);
}

fn with_a_fencer(report_on_a: serde_json::Value) -> MonitorReplica {
    MonitorReplica { report_on_a: Some(report_on_a), ..MonitorReplica::new() }
}

/// The fencer switches a machine that hangs off after 300 s.
fn with_a_hung_machine() -> MonitorReplica {
    with_a_fencer(json!({"phase": "silent", "power": "on", "silentSince": time(0)}))
}

#[test]
fn a_perfect_failover_is_two_calm_messages() {
    let mut replica = with_a_fencer(json!({"phase": "released", "power": "off", "silentSince": time(0)}));
    replica.fencer_records(20, "Released", "It was silent and read Off, and is released.");
    let mut posted =
        replica.messages(&site_with(&a_is_down(), |objects| release_at_second_20(&mut objects[0])), 21);
    replica.fencer_records(29, "WorkloadsBack", "All workloads are back.");
    posted.extend(replica.messages(
        &site_with(&site("Unknown", 29, "b", "True"), |objects| release_at_second_20(&mut objects[0])),
        35,
    ));
    assert!(!posted.iter().any(HookMessage::is_urgent), "{posted:#?}");
    assert_eq!(
        posted.iter().map(text).collect::<Vec<_>>(),
        [
            "a lost power at 00:00 UTC.\n\
             The power device of a reads Off, and outlive released the node.\n\
             Back without help any moment: pay.example, shop.example, shop/db.\n\
             No need to get up.\n\
             Later: switch a on.",
            "The outage of a is over.\n\
             a lost power at 00:00 UTC.\n\
             The power device of a reads Off, and outlive released the node.\n\
             Both hosts answer again, after 29 s: pay.example, shop.example.\n\
             The node itself is still down.\n\
             No need to get up.\n\
             Later: switch a on."
        ]
    );
}

#[test]
fn a_release_that_works_at_once_is_one_message_and_counts_from_the_silence() {
    // The report was written before the node had been silent for `suspectAfter`, which is 20 s.
    let mut replica = with_a_fencer(json!({"phase": "heard", "power": "off"}));
    let released = |dump: &str| site_with(dump, |objects| release_at_second_20(&mut objects[0]));
    replica.is_too_early_to_tell = true;
    assert_eq!(replica.round(&released(&a_is_down()), 21), NOTHING);
    replica.is_too_early_to_tell = false;
    assert_eq!(
        replica.round(&released(&site("Unknown", 29, "b", "True")), 35),
        ["a lost power at 00:00 UTC.\n\
          The power device of a reads Off, and outlive released the node.\n\
          Both hosts answer again, after 29 s: pay.example, shop.example.\n\
          No need to get up.\n\
          Later: switch a on."]
    );
}

#[test]
fn a_first_message_that_waited_for_the_release_is_posted_once_if_the_workloads_take_longer() {
    let mut replica = with_a_fencer(json!({"phase": "released", "power": "off", "silentSince": time(0)}));
    let dump = site_with(&a_is_down(), |objects| release_at_second_20(&mut objects[0]));
    let posted = [(21, true), (30, false), (40, false)].map(|(second, is_too_early)| {
        replica.is_too_early_to_tell = is_too_early;
        replica.messages(&dump, second).len()
    });
    assert_eq!(posted, [0, 1, 0]);
}

#[test]
fn a_host_does_not_get_the_time_of_a_slower_workload() {
    let with_a_queue = |dump: String, since| {
        site_with(&dump, |objects| {
            let (mut queue, mut pod) = (objects[2].clone(), objects[3].clone());
            queue["metadata"]["name"] = "queue".into();
            pod["metadata"]["name"] = "queue-0".into();
            pod["metadata"]["labels"] = json!({});
            pod["metadata"]["ownerReferences"][0]["name"] = "queue".into();
            pod["status"]["conditions"][0]["lastTransitionTime"] = json!(time(since));
            objects.extend([queue, pod]);
        })
    };
    let mut replica = MonitorReplica::new();
    replica.round(&with_a_queue(a_is_down(), 0), 50);
    let end = replica.round(&with_a_queue(site("True", 81, "b", "True"), 109), 120).concat();
    let expected =
        "Both hosts answer again: pay.example, shop.example.\n2 workloads came back, the last after 109 s.";
    assert!(end.contains(expected), "{end}");
}

#[test]
fn a_person_is_called_once_if_the_fencer_does_not_do_what_it_was_about_to() {
    let mut replica = with_a_hung_machine();
    let dump = site_with(&a_is_down(), |_| {});
    let [first] = &replica.messages(&dump, 60)[..] else { panic!("expected one message") };
    let calm = text(first);
    assert!(
        calm.contains("If a stays silent, outlive switches it off and releases it in about 24")
            && calm.contains("No need to get up.")
            && !calm.contains("outlive release a")
            && !first.is_urgent(),
        "{calm}"
    );
    assert_eq!(replica.round(&dump, 310), NOTHING);
    let later: Vec<_> = (320..2000).step_by(30).flat_map(|second| replica.messages(&dump, second)).collect();
    let [call] = &later[..] else { panic!("{later:#?}") };
    assert!(call.is_urgent() && call.at <= time(440), "{call:#?}");
    assert!(
        text(call).contains("The fencer should have released a by now, and has not.")
            && text(call).ends_with("Run: outlive release a --powered-off"),
        "{call:#?}"
    );
}

#[test]
fn a_new_pod_that_waits_for_its_volume_counts_on_the_fencer_until_that_is_overdue() {
    let volume = "
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop},
 spec: {accessModes: [ReadWriteOnce], volumeName: disk}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk},
 spec: {accessModes: [ReadWriteOnce], csi: {driver: disk.example, volumeHandle: disk}}}
---
{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: disk},
 spec: {nodeName: a, source: {persistentVolumeName: disk}}}
";
    let dump = site_with(&site("Unknown", 50, "b", "False"), |objects| {
        objects[3]["spec"]["volumes"] =
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    }) + volume;
    let mut replica = with_a_hung_machine();
    let calm = replica.round(&dump, 60).concat();
    assert!(calm.contains("Back without help in about") && calm.contains("No need to get up."), "{calm}");
    let call = replica.round(&dump, 420).concat();
    assert!(call.ends_with("Run: outlive release a --powered-off"), "{call}");
}

#[test]
fn a_call_names_the_hosts_and_ends_with_the_one_command() {
    let posted = MonitorReplica::new().messages(&site_with(&a_is_down(), |_| {}), 50);
    let [call] = &posted[..] else { panic!("{posted:#?}") };
    assert_eq!(
        (call.is_urgent(), call.event.as_str(), call.node.as_deref()),
        (true, "needs-a-person", Some("a"))
    );
    assert_eq!(
        text(call),
        "a needs a person for pay.example, shop.example, shop/db.\n\
         a is down since 00:00 UTC.\n\
         Down until someone acts: pay.example, shop.example, shop/db.\n\
         You must act now. Make sure that a is off, and then release it.\n\
         Run: outlive release a --powered-off"
    );
}

#[test]
fn a_workload_that_needs_a_device_is_named_with_what_helps_tonight() {
    let dump = site_with(&a_is_down(), |objects| {
        objects[3]["spec"]["volumes"] = json!([{"name": "stick", "hostPath": {"path": "/dev/ttyUSB0"}}]);
        objects[3]["spec"]["containers"] =
            json!([{"name": "db", "volumeMounts": [{"name": "stick", "mountPath": "/dev/ttyUSB0"}]}]);
    });
    let mut replica = with_a_hung_machine();
    let posted: Vec<_> = (60..600).step_by(30).flat_map(|second| replica.messages(&dump, second)).collect();
    let call = text(posted.iter().find(|message| message.is_urgent()).unwrap());
    assert!(
        call.contains("shop/db: the Pod needs the device at") && call.contains("Bring a back."),
        "{posted:#?}"
    );
    assert!(text(&posted[0]).contains("too early to tell"), "{posted:#?}");
}

#[test]
fn a_lost_replica_wakes_nobody_until_the_last_one_stops_serving() {
    let with_a_second_replica = |is_ready: &str| {
        site_with(&a_is_down(), |objects| {
            objects[2]["spec"] = json!({"replicas": 2});
            let mut second = objects[3].clone();
            second["metadata"]["name"] = "db-1".into();
            second["spec"]["nodeName"] = "b".into();
            second["status"]["conditions"][0]["status"] = is_ready.into();
            objects.push(second);
        })
    };
    let mut replica = MonitorReplica::new();
    let serving = with_a_second_replica("True");
    let posted: Vec<_> =
        (50..2000).step_by(100).flat_map(|second| replica.messages(&serving, second)).collect();
    assert!(!posted.iter().any(HookMessage::is_urgent), "{posted:#?}");
    assert!(text(&posted[0]).contains("Still working, with fewer replicas: shop/db."), "{posted:#?}");
    let posted = replica.messages(&with_a_second_replica("False"), 2000);
    assert!(posted.len() == 1 && posted[0].is_urgent(), "{posted:#?}");
}

#[test]
fn what_is_accepted_wakes_nobody() {
    let dump = site_with(&a_is_down(), |objects| {
        objects[3]["metadata"]["annotations"] = json!({"outlive.dev/on-node-loss": "accept"});
    });
    let posted = MonitorReplica::new().messages(&dump, 50);
    let [message] = &posted[..] else { panic!("{posted:#?}") };
    assert!(
        !message.is_urgent() && text(message).contains("Only what you have accepted is down."),
        "{message:#?}"
    );
}

#[test]
fn a_harmless_outage_is_no_all_clear_while_a_workload_waits_for_a_deleted_node() {
    let beginning = |db_on| MonitorReplica::new().round(&site("Unknown", 50, db_on, "True"), 50).concat();
    assert!(beginning("b").contains("No need to get up."));
    assert!(beginning("deleted").contains("but another node does."));
}

#[test]
fn a_cluster_without_a_ready_node_is_down_even_if_it_has_no_pods() {
    let dump = site_with(&a_is_down(), |objects| {
        objects[1]["status"] = objects[0]["status"].clone();
        objects.truncate(2);
    });
    let posted = MonitorReplica::new().messages(&dump, 50);
    assert!(!posted.is_empty() && posted.iter().all(HookMessage::is_urgent), "{posted:#?}");
    assert!(text(&posted[0]).contains("Down until someone acts: the whole cluster."), "{posted:#?}");
}

#[test]
fn the_title_is_the_first_sentence() {
    assert_eq!(title("a.example is down. Run: outlive why\nMore."), "a.example is down.");
    assert_eq!(title("a is down.\nMore. And more."), "a is down.");
}

/// Returns the seconds at which an urgent message is posted.
fn calls(replica: &mut MonitorReplica, dump: &str, seconds: &[i64]) -> Vec<i64> {
    let is_a_call = |second: &i64| replica.messages(dump, *second).iter().any(HookMessage::is_urgent);
    seconds.iter().copied().filter(is_a_call).collect()
}

#[test]
fn a_stuck_replica_that_woke_nobody_does_not_use_up_the_call_after_15_minutes() {
    let with_a_second_replica = |dump: String| {
        site_with(&dump, |objects| {
            objects[2]["spec"] = json!({"replicas": 2});
            let mut second = objects[3].clone();
            second["metadata"]["name"] = "db-1".into();
            second["spec"]["nodeName"] = "b".into();
            second["status"]["conditions"][0]["status"] = "True".into();
            objects.push(second);
        })
    };
    // A node that comes back late gets five minutes to start its Pods.
    for (back_at, call_at) in [(200, 910), (1000, 1300)] {
        let mut replica = MonitorReplica::new();
        let down = with_a_second_replica(a_is_down());
        assert_eq!(calls(&mut replica, &down, &[50, back_at - 10]), [0; 0]);
        let back = with_a_second_replica(site("True", back_at, "a", "False"));
        assert_eq!(calls(&mut replica, &back, &[back_at, call_at - 20, call_at, 2000]), [call_at]);
    }
}

#[test]
fn a_host_that_stays_down_after_the_workloads_are_back_calls_once() {
    for (host_at_the_end, expected) in [(None, 200), (Some("shop.example"), 100)] {
        let mut replica = with_a_hung_machine();
        assert_eq!(calls(&mut replica, &a_is_down(), &[60]), [0; 0]);
        let moved = site("Unknown", 50, "b", "True");
        replica.lost_host = host_at_the_end;
        let mut called = calls(&mut replica, &moved, &[100]);
        replica.lost_host = Some("shop.example");
        called.extend(calls(&mut replica, &moved, &[200, 300, 2000]));
        assert_eq!(called, [expected]);
    }
}
