//! Tests that a drill or a planned reboot wakes nobody, and that no alarm is lost behind one.

use outlive_predict::ongoing;
use serde_json::Value;

use super::*;
use crate::report::page::ForecastPage;

const REAL_NOW: &str = "\nThis began as a drill, but it is a real outage now.";

/// The drill starts at second 0.
fn annotation(until: i64) -> String {
    json!({"version": 1, "started": time(0), "until": time(until), "by": "ann", "byHand": false}).to_string()
}

/// The objects are the nodes `a` and `b`, the StatefulSet and its Pod.
fn edited(dump: &str, edit: impl Fn(&mut [Value])) -> String {
    let mut objects: Vec<Value> = dump.split("---\n").skip(1).map(|each| each.parse().unwrap()).collect();
    edit(&mut objects);
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

fn annotated(dump: &str, annotation: &str) -> String {
    edited(dump, |objects| objects[0]["metadata"]["annotations"]["outlive.dev/drill"] = annotation.into())
}

fn in_a_drill(dump: &str) -> String {
    annotated(dump, &annotation(600))
}

/// Nothing releases `a`, so outside a drill this calls a person at once.
fn a_is_down() -> String {
    site("Unknown", 60, "a", "True")
}

fn released(dump: &str, boot: &str) -> String {
    edited(dump, |objects| {
        objects[0]["metadata"]["annotations"]["outlive.dev/released-boot"] = boot.into();
        objects[0]["spec"]["taints"] =
            json!([{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}]);
    })
}

fn calls(messages: &[HookMessage]) -> Vec<String> {
    messages.iter().filter(|message| message.is_urgent()).map(text).collect()
}

fn page(dump: &str, replica: &MonitorReplica, second: i64) -> String {
    let (cluster, timers, now) = (testing::cluster(dump), Timers::of_version(""), time(second));
    let mut index = ClusterIndex::new(&cluster);
    index.releases = replica.releases.clone();
    let (losses, outage) = (crate::doctor::losses(&index, timers), ongoing::why(&index, timers, now, ""));
    let accounts = OutageAccount::all(&index, &outage, None, timers, now);
    ForecastPage { accounts: &accounts, ..ForecastPage::new(&losses, &outage, &replica.record.history, now) }
        .html()
}

#[test]
fn every_message_of_a_drill_says_so_and_none_is_urgent() {
    let mut replica = MonitorReplica::new();
    replica.fencer_records(2, "SwitchingOff", "");
    let mut posted = replica.messages(&in_a_drill(&healthy_site()), 3);
    posted.extend(replica.messages(&in_a_drill(&a_is_down()), 60));
    let during = page(&in_a_drill(&a_is_down()), &replica, 60);
    assert!(during.contains("<h1>A drill is running") && during.contains("This is a drill."), "{during}");
    replica.fencer_records(200, "WorkloadsNotBack", "");
    replica.fencer_records(210, "SwitchingOn", "");
    posted.extend(replica.messages(&in_a_drill(&a_is_down()), 215));
    // The command has removed its annotation before the monitor reads the last entry.
    replica.fencer_records(290, "Returned", "");
    let back = site("True", 250, "b", "True");
    posted.extend(replica.messages(&back, 300));

    assert_eq!(calls(&posted), NOTHING);
    assert_eq!(
        posted.iter().map(|message| title(&text(message)).to_owned()).collect::<Vec<_>>(),
        [
            "Drill: The fencer is switching a off.",
            "Drill: a is down since 00:00 UTC.",
            "Drill: The fencer is switching a on.",
            "Drill: a is no longer released.",
            "Drill: The outage of a is over.",
        ]
    );
    assert!(!replica.record.history.outages[0].needed_a_person);
    assert!(page(&back, &replica, 300).contains("a: a drill, 1 workload"));

    replica.fencer_records(400, "SwitchingOff", "");
    assert_eq!(
        replica.headlines(&site("Unknown", 400, "a", "True"), 400),
        [NEEDS_A_PERSON, "The fencer is switching a off."],
        "a failure just after a drill is no drill"
    );
}

#[test]
fn what_is_still_down_when_the_time_is_over_calls_once_and_not_before() {
    // The forecast needs a person in the first case, and still expects a recovery in the second.
    for (releases, until) in [(ReleaseSchedule::Never, 1800), (ReleaseSchedule::After(800), 300)] {
        let mut replica = MonitorReplica { releases, ..MonitorReplica::new() };
        let dump = annotated(&a_is_down(), &annotation(until));
        let posted: Vec<_> =
            (60..2400).step_by(60).flat_map(|second| replica.messages(&dump, second)).collect();
        let [first, call] = &posted[..] else { panic!("{posted:#?}") };
        assert!(!first.is_urgent() && call.is_urgent() && call.at == time(until), "{posted:#?}");
        assert!(text(call).starts_with("a needs a person") && text(call).ends_with(REAL_NOW), "{call:#?}");
        assert!(replica.record.history.outages[0].needed_a_person);
    }
}

#[test]
fn a_node_that_a_drill_leaves_off_is_posted_although_its_workloads_are_back() {
    let mut replica = MonitorReplica::new();
    replica.round(&in_a_drill(&a_is_down()), 60);
    let moved = in_a_drill(&site("Unknown", 60, "b", "True"));
    assert_eq!(replica.headlines(&moved, 100), ["Drill: The outage of a is over."]);
    assert_eq!(replica.round(&moved, 599), NOTHING);
    assert_eq!(replica.headlines(&moved, 600), ["a is still down, although the time of its drill is over."]);
    assert_eq!(replica.round(&moved, 700), NOTHING);
}

#[test]
fn a_drill_that_goes_wrong_calls_at_once() {
    let calls_after = |dump: &str, entry: Option<&str>| {
        let report =
            json!({"phase": "silent", "noRelease": {"code": "device-unreadable", "text": "timed out"}});
        let mut replica = MonitorReplica { report_on_a: Some(report), ..MonitorReplica::new() };
        assert_eq!(calls(&replica.messages(&in_a_drill(&a_is_down()), 60)), NOTHING);
        entry.into_iter().for_each(|reason| replica.fencer_records(90, reason, ""));
        calls(&replica.messages(&in_a_drill(dump), 100)).concat()
    };
    assert_eq!(calls_after(&a_is_down(), None), "");
    let stays_off = calls_after(&a_is_down(), Some("SwitchOnFailed"));
    assert!(
        stays_off.contains("does not power on again") && stays_off.contains(NEEDS_A_PERSON),
        "{stays_off}"
    );
    let never_off = released(&site("True", 90, "b", "True"), "first");
    assert!(calls_after(&never_off, None).starts_with("DANGER: a was released while it still ran"));
    let b_too = edited(&a_is_down(), |objects| objects[1]["status"] = objects[0]["status"].clone());
    assert!(calls_after(&b_too, None).contains("a needs a person"));
    // The node has died again after its return, while an interrupted command's annotation is still there.
    assert!(calls_after(&a_is_down(), Some("Returned")).contains(NEEDS_A_PERSON));
}

#[test]
fn an_annotation_that_is_not_that_of_a_running_drill_silences_nothing() {
    let later_version = annotation(600).replace("\"version\":1", "\"version\":2");
    let mut dumps = Vec::new();
    for annotation in ["yes".into(), later_version, annotation(86_400), annotation(30)] {
        dumps.push(annotated(&a_is_down(), &annotation));
    }
    dumps.push(in_a_drill(&site("Unknown", -100, "a", "True")));
    for dump in dumps {
        let mut replica = MonitorReplica::new();
        let called = calls(&replica.messages(&dump, 60)).concat();
        assert!(called.starts_with(NEEDS_A_PERSON) && !called.contains("drill"), "{dump}{called}");
        assert_eq!(replica.record.history.outages[0].drill, None);
    }
}

#[test]
fn a_planned_reboot_posts_nothing_while_a_pod_moves_or_an_accepted_one_waits() {
    for is_pinned in [false, true] {
        let drained = |a_is, since| {
            edited(&site(a_is, since, "b", "False"), |objects| {
                objects[0]["spec"]["unschedulable"] = true.into();
                objects[0]["metadata"]["labels"] = json!({"kubernetes.io/hostname": "a"});
                if is_pinned {
                    objects[2]["metadata"]["annotations"] = json!({"outlive.dev/on-node-loss": "accept"});
                    objects[3]["spec"] = json!({"nodeSelector": {"kubernetes.io/hostname": "a"}});
                    let unschedulable =
                        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
                    objects[3]["status"] = json!({"phase": "Pending", "conditions": [unschedulable]});
                }
            })
        };
        let mut replica = MonitorReplica::new();
        for (a_is, second) in [("True", 10), ("False", 30), ("Unknown", 90), ("False", 300), ("True", 310)] {
            assert_eq!(replica.round(&drained(a_is, second), second), NOTHING);
        }
        assert_eq!(replica.record.history.outages, []);
    }
}

#[test]
fn a_node_that_is_back_and_awaits_its_undo_gets_one_calm_reminder() {
    let mut replica = MonitorReplica::new();
    let back = released(&site("True", 100, "b", "True"), "an earlier boot");
    assert_eq!(replica.round(&back, 399), NOTHING);
    let [reminder] = &replica.messages(&back, 400)[..] else { panic!("expected one message") };
    assert!(!reminder.is_urgent() && text(reminder).ends_with("outlive release a --undo"), "{reminder:?}");
    assert_eq!(replica.round(&back, 9000), NOTHING);
}

#[test]
fn the_page_gives_the_undo_once_and_says_from_when_a_time_counts() {
    let dump = released(&site("Unknown", 60, "b", "True"), "first");
    let html = page(&dump, &MonitorReplica::new(), 100);
    assert_eq!(html.matches("outlive release a --undo").count(), 1, "{html}");
    assert!(html.contains("any bare Pod that it ran is lost"), "{html}");

    let replica = MonitorReplica { releases: ReleaseSchedule::After(200), ..MonitorReplica::new() };
    let html = page(&a_is_down(), &replica, 100);
    assert!(html.contains("in about") && html.contains(" s after the last heartbeat"), "{html}");
}
