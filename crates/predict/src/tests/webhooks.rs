//! Tests webhooks on Nodes, Leases, bindings and deletions, before and during an outage.

use serde_json::json;

use crate::testing::{ClusterBuilder, plain_nodes};
use crate::{ClusterIndex, Outcome, ReleaseSchedule, Timers, ongoing};

const NODES: &str = "operations: [UPDATE], apiGroups: [''], resources: [nodes]";
const LEASES: &str = "operations: [UPDATE], apiGroups: [coordination.k8s.io], resources: [leases]";
const DELETIONS: &str = "operations: [DELETE], apiGroups: [''], resources: [pods]";
const BINDINGS: &str = "operations: [CREATE], apiGroups: [''], resources: [pods/binding]";
const ONLY_WEB: &str = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: web}}";

/// The app `gate` runs on `nodes`, tolerates a dead node for 30 s, and serves a webhook. `web` runs on `n0`.
fn site(nodes: &[usize], web_seconds: i64, rule: &str, rest: &str) -> ClusterBuilder {
    let hook = format!(
        "name: gate.example, clientConfig: {{service: {{namespace: gate, name: gate}}}}, \
         rules: [{{apiVersions: [v1], {rule}}}], {rest}"
    );
    plain_nodes(3).app("gate", nodes, 30, "").app("web", &[0], web_seconds, "").with(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        &format!("metadata: {{name: gate}}, webhooks: [{{{hook}}}]"),
    )
}

/// Returns the outcome of `web` and its last cause. `n0` stopped at 00:00:00, and has these taints since 00:00:55.
fn why(mut builder: ClusterBuilder, taints: &[&str], time: &str) -> (Outcome, &'static str) {
    let node = builder.object("Node", "n0");
    node["status"]["conditions"] =
        json!([{"type": "Ready", "status": "Unknown", "lastTransitionTime": "2030-01-01T00:00:50Z"}]);
    let taint = |key| json!({"key": format!("node.kubernetes.io/{key}"), "effect": "NoExecute", "timeAdded": "2030-01-01T00:00:55Z"});
    node["spec"] = json!({"taints": taints.iter().map(taint).collect::<Vec<_>>()});
    let cluster = builder.cluster();
    let now = format!("2030-01-01T{time}Z").parse().unwrap();
    let forecast = ongoing::why(&ClusterIndex::new(&cluster), Timers::of_version("v1.34.3"), now, "");
    let web = &forecast.rows().find(|row| row.name == "web").unwrap().worst_pod;
    (web.outcome, web.main_cause().unwrap().code())
}

#[test]
fn a_replica_that_survives_keeps_every_kind_harmless() {
    for rule in [NODES, LEASES, DELETIONS, BINDINGS] {
        assert_eq!(site(&[0, 1], 30, rule, "").lose(1), ["85±0", "85±0"], "{rule}");
    }
}

#[test]
fn a_webhook_on_nodes_refuses_the_taint_and_the_release() {
    for rule in [NODES, "operations: ['*'], apiGroups: [''], resources: ['*/status']"] {
        let builder = site(&[0], 30, rule, ONLY_WEB);
        assert_eq!(builder.lose_under(ReleaseSchedule::After(20), 1), ["stranded", "stranded"], "{rule}");
    }
    let web = |rest| site(&[0], 30, NODES, rest).lose(1).remove(1);
    assert_eq!(web("matchConditions: [{expression: 'true'}]"), "unknown");
    assert_eq!(web("objectSelector: {matchLabels: {pool: gpu}}"), "85±0");
    assert_eq!(web("failurePolicy: Ignore"), "85±0");
}

#[test]
fn a_webhook_on_leases_stops_the_controllers_even_if_it_only_times_out() {
    let web = |rest| site(&[0], 30, LEASES, rest).lose(1).remove(1);
    assert_eq!(web(""), "stranded");
    assert_eq!(web("failurePolicy: Ignore"), "unknown");
    assert_eq!(web("failurePolicy: Ignore, timeoutSeconds: 3"), "85±0");
    assert_eq!(web(ONLY_WEB), "85±0");
}

#[test]
fn an_eviction_is_lost_only_if_it_comes_while_the_webhook_is_down() {
    let lose = |seconds| site(&[0], seconds, DELETIONS, ONLY_WEB).lose(1);
    assert_eq!([lose(30), lose(40), lose(300)], [["85±0", "stuck"], ["85±0", "unknown"], ["85±0", "355±0"]]);
    assert_eq!(site(&[0], 300, DELETIONS, "").lose(1), ["stranded", "stranded"]);

    let released =
        |at| site(&[0], 30, DELETIONS, ONLY_WEB).lose_under(ReleaseSchedule::After(at), 1).remove(1);
    assert_eq!([released(20), released(200)], ["stranded", "200±0"]);
}

#[test]
fn why_calls_nothing_due_that_a_webhook_refused() {
    assert_eq!(why(site(&[0], 30, NODES, ""), &[], "00:01:30"), (Outcome::Stranded, "webhook-refuses-taint"));

    let returned = |seconds| {
        let mut builder = site(&[1], seconds, DELETIONS, ONLY_WEB);
        builder.object("Pod", "gate-0")["metadata"]["creationTimestamp"] = "2030-01-01T00:01:25Z".into();
        builder
    };
    let refused = "webhook-refuses-deletion";
    assert_eq!(why(returned(30), &["unreachable"], "00:01:30"), (Outcome::Stuck, refused));
    assert_eq!(why(returned(300), &["unreachable"], "00:01:30").0, Outcome::Recovers);
    assert_eq!(
        why(returned(300), &["unreachable", "out-of-service"], "00:01:30"),
        (Outcome::Stranded, refused)
    );
}

#[test]
fn why_sees_an_eviction_that_did_not_happen() {
    let at = |time| why(plain_nodes(2).app("web", &[0], 30, ""), &["unreachable"], time);
    assert_eq!(at("00:01:26").0, Outcome::Recovers);
    assert_eq!(at("00:01:45"), (Outcome::Unknown, "eviction-overdue"));
}

#[test]
fn why_believes_the_scheduler_over_its_own_forecast() {
    let mut builder = plain_nodes(2).app("web", &[0], 30, "");
    let mut pending = builder.object("Pod", "web-0").clone();
    builder.object("Pod", "web-0")["metadata"]["deletionTimestamp"] = "2030-01-01T00:01:55Z".into();
    pending["metadata"]["name"] = "web-1".into();
    pending["spec"]["nodeName"] = "".into();
    pending["status"] =
        json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
    builder.0.push(pending);
    assert_eq!(why(builder, &["unreachable"], "00:01:30"), (Outcome::Unknown, "not-scheduled"));
}

#[test]
fn why_believes_a_controller_that_is_refused_its_pod() {
    let refused = |message: &str, has_its_old_pod: bool| {
        let mut builder = plain_nodes(2).app("web", &[0], 30, "");
        builder.object("Pod", "web-0")["metadata"]["deletionTimestamp"] = "2030-01-01T00:01:55Z".into();
        let failure = json!({"type": "ReplicaFailure", "status": "True", "message": message});
        builder.object("Deployment", "web")["status"] = json!({"conditions": [failure]});
        builder.0.retain(|object| has_its_old_pod || object["kind"] != "Pod");
        why(builder, &["unreachable"], "00:01:30").0
    };
    for has_its_old_pod in [true, false] {
        assert_eq!(refused("serviceaccount \"web\" not found", has_its_old_pod), Outcome::Stranded);
        assert_eq!(refused("failed calling webhook \"elsewhere\"", has_its_old_pod), Outcome::Unknown);
    }
}

#[test]
fn a_webhook_on_bindings_delays_new_pods_or_keeps_out_its_own() {
    assert_eq!(site(&[0], 30, BINDINGS, "").lose(1), ["stranded", "stranded"]);
    let web = site(&[0], 10, BINDINGS, ONLY_WEB).lose(1).remove(1);
    let seconds: i64 = web.split('±').next().unwrap().parse().unwrap();
    assert!((85..=100).contains(&seconds), "alone it takes 65 s, and the webhook 85 s: {web}");
}
