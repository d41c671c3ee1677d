//! No Pod is lost, whatever happens to the rewriter.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use outlive_lab::{Lab, Metrics, NAMESPACE, PATIENCE, Signal, eventually};
use serde_json::json;

use super::{
    await_failure_event, bare_pods, deployments, namespace, settled, shared, start_rewriter, with_add_on,
};
use crate::cluster::OUTLIVE;
use crate::objects::{deployment, pod};

#[test]
fn a_pod_whose_deployment_cannot_be_made_waits_with_an_event_and_is_retried() {
    let namespace = namespace(shared(), "enforce");
    namespace.kubectl("create quota none --hard count/deployments.apps=0").ok();
    eventually("the quota holds", PATIENCE, || {
        namespace.dry_run(&deployment("d")).stderr.contains("exceeded quota")
    });
    namespace.apply(&pod("p")).ok();
    await_failure_event(&namespace, "exceeded quota");
    let waiting = bare_pods(&namespace).remove(0);
    assert_eq!(waiting["spec"]["schedulingGates"], json!([{"name": "outlive.dev/rewrite"}]));
    assert!(waiting["spec"]["nodeName"].is_null());
    namespace.kubectl("delete quota none").ok();
    assert_eq!(settled(&namespace).len(), 1);
}

fn http_get(address: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn the_rewriter_is_ready_once_it_has_listed_pods_counts_its_work_and_ends_on_sigterm() {
    let cluster = with_add_on(Lab::builder().controllers().start());
    let lab = &cluster.lab;
    lab.kubectl("delete clusterrolebinding outlive-rewriter").ok();
    let account = lab.kubeconfig_for(NAMESPACE, "outlive-rewriter");
    let mut rewriter = lab.spawn(OUTLIVE, "rewriter --probe-listen 127.0.0.1:0 --log-format json", &account);
    let address = eventually("it logs its port", PATIENCE, || {
        let line: serde_json::Value = serde_json::from_str(rewriter.logs().lines().next()?).ok()?;
        line["address"].as_str().map(String::from)
    });
    assert!(http_get(&address, "/healthz").contains("200 OK"));
    assert!(http_get(&address, "/readyz").contains("503 Service Unavailable"));

    lab.kubectl("apply -f manifests/rewrite.yaml").ok();
    eventually("it is ready", PATIENCE, || http_get(&address, "/readyz").contains("200 OK"));
    namespace(&cluster, "enforce").apply(&pod("p")).ok();
    eventually("it counts the rewrite", PATIENCE, || {
        Metrics(http_get(&address, "/metrics")).sum("outlive_rewrites_total", &[("result", "ok")]) == 1.0
    });
    rewriter.signal(Signal::TERM);
    assert!(rewriter.wait().success());
}

#[test]
fn a_rewriter_that_is_killed_or_runs_twice_makes_one_deployment_that_survives_an_uninstall() {
    let cluster = with_add_on(Lab::builder().controllers().start());
    let lab = &cluster.lab;
    let namespace = namespace(&cluster, "enforce");

    // Without the permission to delete, the rewriter stops exactly between its two writes.
    let no_delete = r#"[{"op": "replace", "path": "/rules/0/verbs", "value": ["get", "list", "watch"]}]"#;
    lab.kubectl(&format!("patch clusterrole outlive-rewriter --type json -p '{no_delete}'")).ok();
    let mut first = start_rewriter(lab);
    namespace.apply(&pod("halfway")).ok();
    await_failure_event(&namespace, "cannot delete");
    first.stop();
    let made = deployments(&namespace).remove(0);
    namespace.kubectl("set image pod/halfway app=app:2").ok();
    lab.kubectl("apply -f manifests/rewrite.yaml").ok();

    let mut rewriters = [start_rewriter(lab), start_rewriter(lab)];
    for round in 0..24 {
        lab.api()
            .post(&format!("/api/v1/namespaces/{}/pods", namespace.name), &pod(&format!("p{round}")))
            .unwrap()
            .text()
            .unwrap();
        std::thread::sleep(Duration::from_millis(3 * round as u64));
        if round % 3 == 0 {
            rewriters[round % 2].restart();
        }
    }
    let all = settled(&namespace);
    assert_eq!((all.len(), &all[0]["metadata"]["uid"]), (25, &made["metadata"]["uid"]));
    assert_eq!(all[0]["spec"]["template"]["spec"]["containers"][0]["image"], "app:2");

    lab.kubectl("delete -f manifests/rewrite.yaml").ok();
    eventually("rewrite acts as deny again", PATIENCE, || namespace.denies_bare_pods());
    lab.kubectl("delete -f manifests/install.yaml").ok();
    assert_eq!(deployments(&namespace).len(), 25);
}
