//! The webhook keeps room to fail over, on a real API server and scheduler.

use outlive_lab::{CommandOutput, Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::cluster::{AdmissionOutput, MODE, OUTLIVE, POLICY, TestCluster, TestNamespace, unique};
use crate::objects::{WithField, deployment, workload};

const RULE: &str = "no-failover-capacity";
const AUTOSCALER: &str = "system:serviceaccount:kube-system:horizontal-pod-autoscaler";

/// Each of the two nodes has 8 GiB, so the site can lose a node while its Pods request at most that in all.
fn two_nodes() -> TestCluster {
    let cluster = TestCluster::on(Lab::builder().controllers().nodes(&["srv-1", "srv-2"]).start(), "");
    // The webhook's own Pods would take a part of the room.
    cluster.lab.kubectl("delete deployment outlive -n outlive-system").ok();
    wait_for_view(&cluster, true);
    cluster
}

fn wait_for_view(cluster: &TestCluster, is_current: bool) {
    eventually("the view's state changes", PATIENCE, || {
        (cluster.webhook.metrics().sum("outlive_capacity_view_current", &[]) == 1.0) == is_current
    });
}

fn requesting(workload: Value, replicas: u32, memory: &str) -> Value {
    let container = json!({"name": "app", "image": "app:1", "resources": {"requests": {"memory": memory}}});
    workload.with("spec/replicas", replicas).with("spec/template/spec/containers", [container])
}

fn web(replicas: u32, memory: &str) -> Value {
    requesting(deployment("web"), replicas, memory)
}

/// Four such Pods run on the two nodes, and one node holds only two of them.
fn too_large() -> Value {
    requesting(deployment("large"), 4, "3Gi")
}

fn fires(output: &CommandOutput) -> bool {
    output.ok().rules().contains(RULE)
}

fn wait_for_pods(namespace: &TestNamespace, count: usize) {
    eventually("the Pods run", PATIENCE, || {
        let pods = namespace.list("pods");
        pods.len() == count && pods.iter().all(|pod| pod["status"]["phase"] == "Running")
    });
}

fn what_if_finds_no_room(namespace: &TestNamespace) -> bool {
    let output = namespace.lab.run(OUTLIVE, "what-if -o json", &namespace.lab.kubeconfig());
    let forecast: Value = serde_json::from_str(&output.stdout).expect("what-if prints JSON");
    forecast["workloads"].to_string().contains("\"no-room\"")
}

#[test]
fn a_creation_an_update_and_a_scale_get_a_warning_that_the_forecast_confirms() {
    let cluster = two_nodes();
    let shop = cluster.namespace("enforce");
    let warning = shop.dry_run(&too_large()).assert_warned(RULE);
    assert!(warning.contains("srv-") && warning.contains("GiB"), "{warning}");
    assert!(fires(&shop.dry_run(&requesting(workload("StatefulSet", "db"), 4, "3Gi"))));
    shop.dry_run(&too_large().with("metadata/annotations", json!({"outlive.dev/ignore": RULE})))
        .assert_silent();
    let accepted = json!({"outlive.dev/on-node-loss": "accept"});
    shop.dry_run(&too_large().with("metadata/annotations", accepted)).assert_silent();

    shop.apply(&web(2, "3Gi")).assert_silent();
    wait_for_pods(&shop, 2);
    assert!(!what_if_finds_no_room(&shop));
    eventually("the update gets a warning", PATIENCE, || {
        fires(&shop.send("apply --dry-run=server", &web(2, "6Gi")))
    });

    let silent_with_a_cordon = || !fires(&shop.dry_run(&too_large()));
    shop.kubectl("cordon srv-1").ok();
    eventually("a cordon silences the rule", PATIENCE, silent_with_a_cordon);
    shop.kubectl("uncordon srv-1").ok();
    eventually("the rule is back", PATIENCE, || !silent_with_a_cordon());

    shop.kubectl("scale deployment web --replicas 4").assert_warned(RULE);
    wait_for_pods(&shop, 4);
    assert!(what_if_finds_no_room(&shop));
    assert!(cluster.webhook.metrics().sum("outlive_findings_total", &[("rule", RULE)]) >= 4.0);

    let audited = cluster.namespace("audit");
    eventually("an Event records the finding", PATIENCE, || {
        audited.send("create", &requesting(deployment(&unique("more")), 1, "1Gi")).assert_silent();
        audited.list("events").iter().any(|event| event["message"].to_string().contains(RULE))
    });
}

#[test]
fn a_person_is_denied_but_no_autoscaler_no_scale_down_and_no_unrelated_update() {
    let cluster = two_nodes();
    cluster.lab.kubectl("apply -f policies/strict.yaml").ok();
    let shop = cluster.labelled(&[(MODE, "enforce"), (POLICY, "strict")]);
    eventually("the policy is loaded", PATIENCE, || !shop.dry_run(&too_large()).success());
    shop.dry_run(&too_large()).assert_denied(RULE);
    let operator = json!({
        "apiVersion": "operators.example/v1", "kind": "Shop", "name": "shop", "uid": "1", "controller": true,
    });
    assert!(fires(&shop.dry_run(&too_large().with("metadata/ownerReferences", [operator]))));
    shop.apply(&web(2, "3Gi")).ok();
    wait_for_pods(&shop, 2);
    shop.kubectl("scale deployment web --replicas 4").assert_denied(RULE);

    let by_autoscaler =
        format!("scale deployment web --replicas 4 --as {AUTOSCALER} --as-group system:masters");
    assert!(fires(&shop.kubectl(&by_autoscaler)));
    wait_for_pods(&shop, 4);

    assert!(!fires(&shop.kubectl("annotate deployment web team=shop")));
    assert!(!fires(&shop.kubectl("set image deployment/web app=app:2 --dry-run=server")));
    // Three larger Pods make the shortfall worse, but a request for fewer replicas is never denied.
    assert!(fires(&shop.send("apply --dry-run=server", &web(3, "5Gi"))));
    let calls = cluster.reviews(&[("webhook", "validate")]);
    shop.kubectl("scale deployment web --replicas 3").assert_silent();
    assert_eq!(cluster.reviews(&[("webhook", "validate")]), calls);
}

#[test]
fn a_namespace_that_has_not_opted_in_can_accept_the_loss_of_its_pods() {
    let cluster = two_nodes();
    let (shop, batch) = (cluster.namespace("enforce"), cluster.labelled(&[]));
    batch.apply(&too_large()).ok();
    wait_for_pods(&batch, 4);
    // Each node keeps 2 GiB. The new Pod fits there, but the other node's 6 GiB do not.
    let is_short = || fires(&shop.dry_run(&web(1, "1Gi")));
    eventually("the other namespace's Pods count", PATIENCE, is_short);
    let annotate = format!("annotate namespace {} outlive.dev/on-node-loss=accept", batch.name);
    cluster.lab.kubectl(&annotate).ok();
    eventually("its choice counts too", PATIENCE, || !is_short());
}

#[test]
fn the_pods_of_the_previous_workload_count_before_they_exist() {
    // Without controllers no Pod ever appears, as in the moment between two documents of one `kubectl apply`.
    let cluster = TestCluster::on(Lab::builder().start(), "");
    for name in ["srv-1", "srv-2"] {
        let room = json!({"cpu": "4", "memory": "8Gi", "pods": "110"});
        let status = json!({"capacity": room, "conditions": [{"type": "Ready", "status": "True"}]});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status});
        cluster.lab.kubectl_stdin("create -f -", &node.to_string()).ok();
        cluster.lab.kubectl(&format!("taint node {name} node.kubernetes.io/not-ready-")).ok();
    }
    wait_for_view(&cluster, true);
    let shop = cluster.namespace("enforce");
    let second = requesting(deployment("second"), 2, "3Gi");
    assert!(!fires(&shop.dry_run(&second)));
    assert!(!fires(&shop.apply(&web(2, "2Gi"))));
    eventually("the first workload counts", PATIENCE, || fires(&shop.dry_run(&second)));
    assert!(shop.list("pods").is_empty());
}

#[test]
fn without_the_permission_to_watch_pods_only_this_rule_is_silent() {
    let mut cluster = two_nodes();
    assert!(fires(&cluster.namespace("enforce").dry_run(&too_large())));
    let mut role = cluster.lab.get("clusterrole outlive");
    for rule in role["rules"].as_array_mut().unwrap() {
        if rule["resources"] == json!(["pods"]) {
            rule["verbs"] = json!(["list"]);
        }
    }
    cluster.lab.kubectl_stdin("replace -f -", &role.to_string()).ok();
    eventually("the permission is gone", PATIENCE, || {
        !cluster
            .lab
            .kubectl("auth can-i watch pods -A --as system:serviceaccount:outlive-system:outlive")
            .success()
    });

    cluster.webhook.restart();
    eventually("the log names the rule", PATIENCE, || !cluster.log_lines(&[RULE, "permission"]).is_empty());
    wait_for_view(&cluster, false);
    let shop = cluster.namespace("enforce");
    shop.dry_run(&too_large()).assert_silent();
    assert!(shop.denies_bare_pods());
    assert_eq!(cluster.webhook.probes.get("/readyz").unwrap().status, 200);
}

#[test]
#[ignore = "slow"]
fn slow_a_view_that_has_gone_stale_is_not_used() {
    let cluster = two_nodes();
    let shop = cluster.namespace("enforce");
    assert!(fires(&shop.dry_run(&too_large())));
    // The running watch ends within 20 s, and the API server refuses the next one.
    let mut role = cluster.lab.get("clusterrole outlive");
    role["rules"].as_array_mut().unwrap().retain(|rule| rule["resources"] != json!(["pods"]));
    cluster.lab.kubectl_stdin("replace -f -", &role.to_string()).ok();
    wait_for_view(&cluster, false);
    shop.dry_run(&too_large()).assert_silent();

    cluster.lab.kubectl("apply -f manifests/install.yaml").ok();
    wait_for_view(&cluster, true);
    assert!(fires(&shop.dry_run(&too_large())));
}
