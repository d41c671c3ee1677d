//! Tests what the webhook does about `outlive.dev/on-node-loss`.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::dispatch::{TestWebhook, bare_pod, create};
use super::{pod, review};
use crate::admission::preview::NamespacePreview;
use crate::admission::*;
use crate::testing::{RuleFixture, json as yaml, workload};

fn annotated(mut object: Value, choice: &str) -> Value {
    object["metadata"]["annotations"] = json!({"outlive.dev/on-node-loss": choice});
    object
}

fn namespace(choice: &str) -> Value {
    let metadata = json!({"name": "shop", "labels": {"outlive.dev/mode": "enforce"}});
    annotated(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}), choice)
}

fn in_namespace(policy: &str, choice: &str) -> TestWebhook {
    let mut webhook = TestWebhook::with_policy(policy);
    let meta = serde_json::from_value(namespace(choice)["metadata"].take()).unwrap();
    webhook.cached.set_namespace("shop", CachedNamespace::of(&meta, None).as_ref());
    webhook
}

fn pod_with_a_stick(api_version: &str, owner: &str) -> Value {
    let mut pod = pod(json!([]), false);
    pod["metadata"]["labels"] = json!({});
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": api_version, "kind": owner, "name": "web", "controller": true}]);
    pod["spec"]["containers"][0]["resources"] = json!({"limits": {"squat.ai/zigbee": 1}});
    pod
}

fn tunes(webhook: &TestWebhook, pod: &Value, needs: NeededLookups) -> bool {
    !webhook.answer(WebhookKind::Mutate, &create(pod), needs).into_reply().patch.is_empty()
}

#[test]
fn the_pod_overrules_its_cached_workload_which_overrules_the_namespace_with_no_look_up() {
    for (on_pod, on_workload, on_namespace, is_tuned) in [
        ("", "", "", false),
        ("", "", "move", true),
        ("", "accept", "move", false),
        ("", "move", "accept", true),
        ("accept", "move", "move", false),
        ("move", "accept", "accept", true),
        ("mvoe", "", "", false),
        ("acept", "move", "", true),
    ] {
        let mut webhook = in_namespace("{}", on_namespace);
        let set = annotated(json!({"apiVersion": "apps/v1", "kind": "StatefulSet"}), on_workload);
        webhook.cached.stateful_sets.set("shop", "web", Some(Box::new(workload(&set))));
        let pod = annotated(pod_with_a_stick("apps/v1", "StatefulSet"), on_pod);
        assert_eq!(
            tunes(&webhook, &pod, NeededLookups::default()),
            is_tuned,
            "{on_pod}, {on_workload}, {on_namespace}"
        );
    }
}

#[test]
fn a_workload_of_another_kind_is_looked_up_only_if_its_choice_matters_and_a_failed_look_up_tunes_nothing() {
    let mut webhook = in_namespace("{}", "move");
    let mut pod = pod_with_a_stick("apps/v1", "ReplicaSet");
    let rollout = |choice| {
        let rollout = annotated(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}), choice);
        LookedUpWorkload::Found(Box::new(workload(&rollout)))
    };
    for (found, is_tuned) in
        [(rollout(""), true), (rollout("accept"), false), (LookedUpWorkload::Unknown, false)]
    {
        webhook.found.workload = found;
        let controller = Some((outlive_model::ObjectKind::ReplicaSet, "web"));
        assert_eq!(tunes(&webhook, &pod, NeededLookups { controller, ..NeededLookups::default() }), is_tuned);
    }
    pod["spec"]["containers"][0]["resources"] = json!({});
    assert!(tunes(&in_namespace("{}", ""), &pod, NeededLookups::default()));
}

#[test]
fn a_workload_that_the_watch_has_not_brought_is_looked_up_before_its_namespace_lets_it_move() {
    let pod = pod_with_a_stick("apps/v1", "StatefulSet");
    for (on_workload, is_tuned) in [("accept", false), ("", true)] {
        let mut webhook = in_namespace("{}", "move");
        let set = annotated(json!({"apiVersion": "apps/v1", "kind": "StatefulSet"}), on_workload);
        webhook.found.workload = LookedUpWorkload::Found(Box::new(workload(&set)));
        let controller = Some((outlive_model::ObjectKind::StatefulSet, "web"));
        assert_eq!(tunes(&webhook, &pod, NeededLookups { controller, ..NeededLookups::default() }), is_tuned);
    }
    assert!(!tunes(&in_namespace("{}", ""), &pod, NeededLookups::default()));
}

#[test]
fn move_is_advised_only_if_no_volume_can_get_a_second_writer() {
    for host_path in ["/srv/data", "/dev/ttyUSB0"] {
        for (disk, advises_move) in [("emptyDir", true), ("iscsi", false)] {
            let deployment = format!(
                "{{apiVersion: apps/v1, kind: Deployment, spec: {{template: {{spec: {{
                  containers: [{{volumeMounts: [{{name: h}}, {{name: d}}]}}],
                  volumes: [{{name: h, hostPath: {{path: {host_path}}}}}, {{name: d, {disk}: {{}}}}]}}}}}}}}"
            );
            let findings = RuleFixture::new("", &yaml(&deployment).to_string()).findings();
            assert!(findings.iter().any(|found| found.rule.id.starts_with("host-")));
            let says_move = findings.iter().any(|found| found.finding.remedy.contains("on-node-loss: move"));
            assert_eq!(says_move, advises_move, "{host_path}, {disk}");
        }
    }
}

#[test]
fn move_on_a_namespace_tunes_an_operators_pods_but_no_job_and_no_pod_that_belongs_to_its_node() {
    for (api_version, owner, is_tuned) in [
        ("operators.example/v1", "BrokerSet", true),
        ("batch/v1", "Job", false),
        ("apps/v1", "DaemonSet", false),
        ("longhorn.io/v1beta2", "InstanceManager", false),
    ] {
        let pod = pod_with_a_stick(api_version, owner);
        assert_eq!(tunes(&in_namespace("{}", "move"), &pod, NeededLookups::default()), is_tuned, "{owner}");
    }
}

#[test]
fn accept_lifts_the_denial_of_a_bare_pod_unless_the_policy_ignores_annotations() {
    for (policy, on_pod, on_namespace, is_denied) in [
        ("{}", "accept", "move", false),
        ("{}", "", "accept", false),
        ("{}", "move", "accept", true),
        ("annotationExemptions: false", "accept", "accept", true),
    ] {
        let body = create(&annotated(bare_pod("p"), on_pod));
        let answer =
            in_namespace(policy, on_namespace).answer(WebhookKind::Validate, &body, NeededLookups::default());
        assert_eq!(answer.into_reply().denial.is_some(), is_denied, "{policy}, {on_pod}, {on_namespace}");
    }
}

#[test]
fn accept_leaves_the_findings_that_go_beyond_downtime_and_move_ends_only_those_about_moving() {
    let rules = |policy: &str, kind: &str, spec: &str, choice: &str| {
        let object =
            yaml(&format!("{{apiVersion: apps/v1, kind: {kind}, spec: {{template: {{spec: {{{spec}}}}}}}}}"));
        let findings = RuleFixture::new(policy, &annotated(object, choice).to_string()).findings();
        findings.iter().map(|found| found.rule.id).collect::<Vec<_>>().join(" ")
    };
    let lun = "volumes: [{name: v, iscsi: {}}]";
    assert_eq!(rules("", "Deployment", lun, "accept"), "unfenced-volume");
    assert_eq!(rules("", "Deployment", lun, "move"), "slow-eviction single-replica");
    assert_eq!(
        rules("annotationExemptions: false", "Deployment", lun, "move"),
        "unfenced-volume single-replica"
    );
    assert_eq!(rules("", "Deployment", "volumes: [{name: v, rbd: {}}]", "accept"), "rwo-rolling");
    assert_eq!(rules("", "StatefulSet", "terminationGracePeriodSeconds: 0", "accept"), "statefulset-stuck");
    assert_eq!(rules("", "StatefulSet", "nodeName: a", "accept"), "");
}

#[test]
fn an_unknown_value_is_named_on_a_workload_and_on_its_namespace() {
    let body = create(&annotated(json!({"apiVersion": "apps/v1", "kind": "DaemonSet"}), "Move"));
    let answer = in_namespace("{}", "yes").answer(WebhookKind::Validate, &body, NeededLookups::default());
    let warnings = answer.into_reply().warnings;
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert!(warnings[0].contains("unknown value \"Move\""), "{warnings:?}");
    assert!(warnings[1].contains("namespace shop: ") && warnings[1].contains("\"yes\""), "{warnings:?}");
}

#[test]
fn a_preview_follows_the_choice_in_the_request() {
    let preview = |choice| {
        let body = review("UPDATE", &namespace(choice), &json!({}));
        let meta = serde_json::from_value(namespace(choice)["metadata"].take()).unwrap();
        let request = AdmissionRequest::parse(&body).unwrap();
        let mut preview = NamespacePreview::of(&request, &meta, None, Timestamp::UNIX_EPOCH).unwrap();
        let mut pod = workload(&bare_pod("p"));
        pod.meta.namespace = "shop".into();
        preview.add(&CachedCluster::default(), &pod);
        preview.reply(&CachedCluster::default(), &[]).warnings.join("\n")
    };
    assert_eq!(preview("accept"), "");
    assert!(preview("acept").contains("1 of 1 existing") && preview("acept").contains("unknown value"));
}
