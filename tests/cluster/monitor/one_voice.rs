//! Follows outages from the node to the receiver and the page, with the real controllers.

use std::time::Duration;

use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually, fence_config, is_serving};
use serde_json::{Value, json};

use super::hook::MockHook;
use crate::cluster::{OUTLIVE, words};
use crate::objects::{WithField, deployment, workload};

const SECOND: Duration = Duration::from_secs(1);

/// Returns a Service for the app, and an Ingress that leads `APP.example` to it.
fn route_to(app: &str) -> String {
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": app},
        "spec": {"selector": {"app": app}, "ports": [{"port": 80}]},
    });
    let backend = json!({"service": {"name": app, "port": {"number": 80}}});
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
    let ingress = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": app},
        "spec": {"rules": [{"host": format!("{app}.example"), "http": {"paths": paths}}]},
    });
    format!("{service}\n---\n{ingress}")
}

#[track_caller]
fn await_serving_pods(lab: &Lab, node: &str, number: usize) {
    eventually(&format!("{number} Pods serve on {node}"), PATIENCE, || {
        let pods = lab.pods().into_iter().filter(|pod| pod["metadata"]["namespace"] == "plant");
        pods.filter(|pod| is_serving(pod) && pod["spec"]["nodeName"] == node).count() == number
    });
}

/// Prints and returns the messages that the receiver has taken, without the first `seen` ones.
fn messages_after(hook: &MockHook, seen: usize) -> Vec<Value> {
    let messages: Vec<Value> = hook.taken()[seen..].iter().map(|body| body.parse().unwrap()).collect();
    for message in &messages {
        println!("[{}, urgent: {}]\n{}\n", message["event"], message["urgent"], text(message));
    }
    messages
}

fn text(message: &Value) -> &str {
    message["message"].as_str().unwrap()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

#[test]
#[ignore = "slow"]
fn slow_a_perfect_failover_wakes_nobody_and_a_node_that_nothing_can_release_does() {
    let lab = &Lab::builder().nodes(&["a", "b", "c", "unplugged"]).node_monitor(SECOND, 15 * SECOND).start();
    lab.namespace("plant", &[]);
    let plugs = ["a", "b", "c"].map(|node| (node, lab.plug(node)));
    let devices: Vec<_> = plugs.iter().map(|(node, plug)| (*node, plug)).collect();
    lab.install_fencer(&fence_config(
        "mode: enforce\nsuspectAfter: 6\nforceAfter: 10\nreturnAfter: 2",
        &devices,
    ));
    lab.install_monitor("monitor.yaml");
    lab.steer_to("a", || {
        lab.kubectl("apply -n plant -f tests/lab/demo/outage.yaml").ok();
        await_serving_pods(lab, "a", 3);
    });
    for app in ["web", "db"] {
        lab.apply("plant", &route_to(app)).ok();
    }
    let _fencer = lab.fencer(OUTLIVE, "--node-name b");
    eventually("the fencer would release a", PATIENCE, || {
        std::thread::sleep(SECOND);
        let forecast = lab.run(OUTLIVE, "what-if a -n plant", &lab.kubeconfig());
        if forecast.success() { Ok(()) } else { Err(forecast) }
    });
    let hook = MockHook::start();
    let flags = "--interval 1 --grace-period 15 --monitor-period 1 --notify-format json";
    let _monitor = lab.monitor(OUTLIVE, &format!("{flags} --notify {}", hook.url));

    let plug_of_a = &plugs[0].1;
    plug_of_a.set(false);
    hook.await_message("outage-ended");
    let failover = messages_after(&hook, 0);
    plug_of_a.set(true);
    hook.await_message("\"event\":\"fencer\"");
    let back = messages_after(&hook, failover.len());

    lab.steer_to("unplugged", || {
        lab.apply("plant", &workload("StatefulSet", "ledger").to_string()).ok();
        await_serving_pods(lab, "unplugged", 1);
    });
    lab.apply("plant", &route_to("ledger")).ok();
    lab.silence("unplugged");
    hook.await_message("needs-a-person");
    let calls = messages_after(&hook, failover.len() + back.len());

    assert!(failover.len() <= 2 && failover.iter().chain(&back).all(|message| message["urgent"] == false));
    for message in &failover {
        assert_has(text(message), &["a lost power at", "db.example", "No need to get up."]);
        assert!(!text(message).contains("until someone acts"));
    }
    assert_has(
        text(failover.last().unwrap()),
        &["reads Off, and outlive released", "Both hosts answer again", "web.example", "Later: switch a on."],
    );
    let after = text(failover.last().unwrap()).split_once("after ").unwrap().1;
    let seconds: u32 = after.split_once(' ').unwrap().0.parse().unwrap();
    assert!(seconds >= 6, "the fencer waits for 6 s, so nothing can be back after {seconds} s");
    let [call] = &calls[..] else { panic!("expected one call") };
    assert_eq!((&call["urgent"], &call["node"]), (&json!(true), &json!("unplugged")));
    assert_has(text(call), &["ledger.example", "The fencer does not release unplugged", "You must act now."]);
    assert!(text(call).ends_with("\nRun: outlive release unplugged --powered-off"));
}

#[test]
#[ignore = "slow"]
fn slow_the_page_shows_a_silent_node_as_why_does_and_nobody_is_called_before_kubernetes_marks_it() {
    let lab = &Lab::builder().nodes(&["a", "b"]).node_monitor(SECOND, 600 * SECOND).start();
    lab.namespace("plant", &[]);
    lab.install_monitor("monitor.yaml");
    let on_a = json!({"kubernetes.io/hostname": "a"});
    lab.apply("plant", &deployment("pinned").with("spec/template/spec/nodeSelector", on_a).to_string()).ok();
    await_serving_pods(lab, "a", 1);
    let hook = MockHook::start();
    let monitor = lab.monitor(OUTLIVE, &format!("--interval 1 --notify {}", hook.url));
    let await_the_outage_box = |is_there: bool| {
        eventually(&format!("the page has an outage box: {is_there}"), PATIENCE, || {
            let page = monitor.page();
            if page.contains("id=\"outage\"") == is_there { Ok(page) } else { Err(page) }
        })
    };

    lab.silence("a");
    let page = await_the_outage_box(true);
    let why = words(&lab.run(OUTLIVE, "why", &lab.kubeconfig()).stdout);
    for account in [page, why] {
        assert_has(&account, &["a has stopped sending heartbeats", "still shows Ready", "You must act now"]);
    }
    lab.revive("a");
    await_the_outage_box(false);
    assert_eq!(hook.taken(), [""; 0]);
}

#[test]
#[ignore = "slow"]
fn slow_two_replicas_post_an_outage_of_the_api_server_once() {
    let lab = &Lab::builder().nodes(&["a", "b"]).start();
    lab.namespace("plant", &[]);
    lab.install_monitor("monitor.yaml");
    let kubeconfig = lab.kubeconfig_for(NAMESPACE, "outlive-monitor");
    lab.apply(NAMESPACE, &deployment("watch").with("spec/replicas", 2).to_string()).ok();
    let pods = eventually("both Pods serve", PATIENCE, || {
        let pods = lab.pods().into_iter().filter(|pod| pod["metadata"]["labels"]["app"] == "watch");
        Some(pods.filter(is_serving).collect::<Vec<_>>()).filter(|pods| pods.len() == 2)
    });
    let hook = MockHook::start();
    let start_in = |pod: &Value| {
        let name = pod["metadata"]["name"].as_str().unwrap();
        let args =
            format!("HOSTNAME={name} {OUTLIVE} monitor --page-listen 127.0.0.1:0 --notify {}", hook.url);
        lab.spawn("/usr/bin/env", &args, &kubeconfig)
    };
    let replicas = [start_in(&pods[0]), start_in(&pods[1])];
    // A replica that has not read the Pods cannot know of the other. Only its page would show that it has.
    std::thread::sleep(10 * SECOND);

    lab.stop_api_server();
    hook.await_message("outlive has not heard from the API server");
    // The replicas' rounds, in which they notice the outage, are up to 15 s apart.
    std::thread::sleep(20 * SECOND);
    lab.restart_api_server();
    hook.await_message("outlive hears from the API server again");
    let about_the_api_server = hook.taken().into_iter().filter(|text| text.contains("from the API server"));
    assert_eq!(about_the_api_server.count(), 2, "{:#?}", replicas.map(|replica| replica.logs()));
}
