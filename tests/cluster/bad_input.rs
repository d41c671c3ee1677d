//! Whatever is sent to the webhook gets a reply that says what was wrong.

use serde_json::{Value, json};

use crate::cluster::{TestCluster, shared};
use crate::objects::{WithField, pod};

const PATHS: [&str; 2] = ["/mutate", "/validate"];

pub fn review(namespace: &str, object: Value) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "the-uid", "operation": "CREATE", "namespace": namespace, "userInfo": {"username": "ada"},
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "object": object,
    }})
}

/// Returns the response, which must have come with HTTP 200 and the review's uid.
#[track_caller]
fn answer(cluster: &TestCluster, path: &str, review: &Value) -> Value {
    let reply = cluster.webhook.https().post(path, review).unwrap();
    assert_eq!(reply.status, 200, "{reply:?}");
    let response = reply.json().unwrap()["response"].take();
    assert_eq!(response["uid"], "the-uid");
    response
}

#[test]
fn a_body_without_a_uid_gets_a_400_that_says_why() {
    let client = shared().webhook.https();
    let deep = "[".repeat(100_000);
    let bodies: [&[u8]; 7] =
        [b"", b"\xff\xfe", b"{\"request\":", b"[]", b"{}", b"{\"request\": {\"uid\": 7}}", deep.as_bytes()];
    for (path, body) in PATHS.into_iter().flat_map(|path| bodies.map(|body| (path, body))) {
        let reply = client.send("POST", path, "application/json", body.to_vec()).unwrap();
        assert!(reply.status == 400 && !reply.body.is_empty(), "{reply:?}");
    }
}

#[test]
fn a_wrong_method_or_path_gets_a_4xx_that_says_why() {
    let client = shared().webhook.https();
    for (reply, status) in [(client.get("/validate"), 405), (client.post("/other", &json!({})), 404)] {
        let reply = reply.unwrap();
        assert!(reply.status == status && !reply.body.is_empty(), "{reply:?}");
    }
}

#[test]
fn a_review_with_nothing_but_a_uid_is_admitted() {
    for request in [json!({"uid": "the-uid"}), json!({"uid": "the-uid", "operation": 7, "kind": []})] {
        for path in PATHS {
            assert_eq!(answer(shared(), path, &json!({"request": request}))["allowed"], true);
        }
    }
}

#[test]
fn an_object_that_cannot_be_understood_is_admitted_with_a_warning_counted_and_not_logged() {
    let namespace = shared().namespace("enforce");
    for object in [
        json!("hunter2"),
        pod("sensor").with("spec", "hunter2"),
        pod("sensor").with("spec/tolerations", json!([{"tolerationSeconds": "hunter2"}])),
    ] {
        let before = shared().reviews(&[("result", "unreadable")]);
        let response = answer(shared(), "/validate", &review(&namespace.name, object));
        assert!(response["allowed"] == true && response["warnings"][0].is_string(), "{response}");
        assert!(shared().reviews(&[("result", "unreadable")]) > before);
    }
    let logs = shared().webhook.logs();
    assert!(!logs.contains("hunter2") && !logs.contains("panicked"), "{logs}");
}

#[test]
fn a_review_of_17_megabytes_is_checked() {
    let namespace = shared().namespace("enforce");
    let large = pod("sensor").with("metadata/annotations/note", "x".repeat(17 << 20));
    let response = answer(shared(), "/validate", &review(&namespace.name, large));
    assert_eq!((&response["allowed"], &response["status"]["code"]), (&json!(false), &json!(403)));
}
