//! Tests an outage of the API server, and a blackout. No controller runs, so a Node stays as the test writes it.

use std::time::Duration;

use jiff::Timestamp;
use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually};
use serde_json::{Value, json};

use super::hook::MockHook;
use super::{outages, stored};
use crate::cluster::OUTLIVE;

const NODES: [&str; 3] = ["a", "b", "c"];

fn start_site() -> Lab {
    let lab = Lab::start();
    lab.install_monitor("monitor.yaml");
    for node in NODES {
        lab.api().post("/api/v1/nodes", &json!({"metadata": {"name": node}})).unwrap().text().unwrap();
        report(&lab, node, "True", "first");
    }
    lab
}

fn report(lab: &Lab, node: &str, ready: &str, boot: &str) {
    let ready = json!({"type": "Ready", "status": ready, "lastTransitionTime": Timestamp::now()});
    let status = json!({"status": {"conditions": [ready], "nodeInfo": {"bootID": format!("{boot}-{node}")}}});
    lab.api().patch(&format!("/api/v1/nodes/{node}/status"), &status).unwrap().text().unwrap();
}

fn site_record(lab: &Lab) -> Value {
    stored(lab, NAMESPACE, "site.json")
}

fn kinds_of_site_outages(lab: &Lab) -> Vec<Value> {
    site_record(lab)["outages"].as_array().unwrap().iter().map(|outage| outage["kind"].clone()).collect()
}

#[test]
fn a_blackout_is_recorded_and_posted_once_when_power_is_back() {
    let (lab, hook) = (&start_site(), MockHook::start());
    let start = || lab.monitor(OUTLIVE, &format!("--interval 1 --notify {}", hook.url));
    let before = start();
    eventually("the boots are stored", PATIENCE, || site_record(lab)["boots"]["c"].is_object());
    drop(before);
    for node in NODES {
        report(lab, node, "True", "second");
    }
    let replicas = [start(), start()];
    hook.await_message("power cut");
    eventually("the message is recorded as taken", PATIENCE, || {
        stored(lab, NAMESPACE, "messages.json")["waiting"] == json!([])
    });
    drop(replicas);
    assert!(start().page().contains("blackout"));
    assert_eq!(hook.taken().len(), 1, "{:#?}", hook.taken());
    assert_eq!(kinds_of_site_outages(lab), ["blackout"]);
}

#[test]
fn after_an_outage_of_the_api_server_only_the_node_that_stays_down_is_posted() {
    let (lab, hook) = (&start_site(), MockHook::start());
    let monitor = lab.monitor(OUTLIVE, &format!("--interval 1 --notify {}", hook.url));
    lab.stop_api_server();
    // The monitor ignores a silence of under 20 s.
    std::thread::sleep(Duration::from_secs(25));
    lab.restart_api_server();
    for node in NODES {
        report(lab, node, "Unknown", "first");
    }
    let page = eventually("the monitor sees that no node is Ready", PATIENCE, || {
        let page = monitor.page();
        if page.contains("Now: a, b, c down") { Ok(page) } else { Err(page + &monitor.process.logs()) }
    });
    assert!(!page.contains("is over") && !page.contains("No need to get up"), "{page}");
    for node in ["a", "b"] {
        report(lab, node, "True", "first");
    }
    hook.await_message("c is down since");
    let recorded = outages(lab);
    let nodes: Vec<_> =
        recorded["outages"].as_array().unwrap().iter().map(|outage| &outage["node"]).collect();
    assert_eq!(nodes, ["c"]);
    assert_eq!(kinds_of_site_outages(lab), ["apiServer"]);
}
