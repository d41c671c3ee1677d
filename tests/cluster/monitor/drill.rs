//! Follows the messages of a drill to a receiver. The test writes the annotation as `outlive drill` does.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use outlive_lab::{Lab, PATIENCE, eventually, is_serving};
use serde_json::{Value, json};

use super::hook::MockHook;
use super::{FLAGS, outages};
use crate::cluster::OUTLIVE;
use crate::objects::workload;

fn set_the_drill(lab: &Lab, started: Timestamp, until: Timestamp) {
    let drill = json!({"version": 1, "started": started, "until": until, "by": "ann", "byHand": true});
    lab.kubectl(&format!("annotate node a --overwrite 'outlive.dev/drill={drill}'")).ok();
}

#[test]
#[ignore = "slow"]
fn slow_a_drill_wakes_nobody_until_its_time_is_over() {
    let second = Duration::from_secs(1);
    let lab = &Lab::builder().nodes(&["a", "b"]).node_monitor(second, 8 * second).start();
    lab.install_monitor("monitor.yaml");
    lab.steer_to("a", || {
        lab.apply("default", &workload("StatefulSet", "db").to_string()).ok();
        eventually("db runs", PATIENCE, || lab.pods().iter().any(is_serving));
    });
    let hook = MockHook::start();
    let monitor = lab.monitor(OUTLIVE, &format!("{FLAGS} --notify-format json --notify {}", hook.url));

    // Nothing releases the node, so outside a drill the first message would be urgent.
    let started = Timestamp::now();
    set_the_drill(lab, started, started + SignedDuration::from_mins(20));
    lab.silence("a");
    hook.await_message("outage-began");
    eventually("the page shows a drill", PATIENCE, || monitor.page().contains("A drill is running"));
    let why = lab.run(OUTLIVE, "why --grace-period 8 --monitor-period 1", &lab.kubeconfig());
    assert!(why.stdout.split_whitespace().collect::<Vec<_>>().join(" ").contains("This is a drill"), "{why}");
    eventually("the record has the drill", PATIENCE, || outages(lab)["outages"][0]["drill"].is_object());
    assert_eq!(hook.taken().len(), 1, "{:#?}", hook.taken());

    set_the_drill(lab, started, Timestamp::now() + SignedDuration::from_secs(3));
    hook.await_message("needs-a-person");
    let posted: Vec<Value> = hook.taken().iter().map(|body| body.parse().unwrap()).collect();
    let [calm, call] = &posted[..] else { panic!("{posted:#?}") };
    assert_eq!((&calm["urgent"], &call["urgent"]), (&json!(false), &json!(true)));
    assert!(calm["title"].as_str().unwrap().starts_with("Drill: a is down"), "{calm}");
    assert!(call["message"].as_str().unwrap().ends_with("it is a real outage now."), "{call}");
    println!("{posted:#?}");
}
