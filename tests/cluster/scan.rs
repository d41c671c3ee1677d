//! Tests `outlive scan` on a live cluster.

use outlive_lab::{CommandOutput, Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::cluster::{AdmissionOutput, OUTLIVE, TestCluster, shared};
use crate::objects::{WithField, claim, deployment, deployment_with_claim, pod, workload};

fn report(output: &CommandOutput) -> Value {
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON from {output}"))
}

fn column(report: &Value, field: &str) -> Vec<String> {
    let mut all: Vec<_> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|each| each[field].as_str().unwrap().to_owned())
        .collect();
    all.sort();
    all
}

/// Returns the ids that `outlive explain` lists, in alphabetical order.
fn listed_rules() -> Vec<String> {
    let lab = &shared().lab;
    let listing = lab.run(OUTLIVE, "explain", &lab.kubeconfig()).ok().stdout.clone();
    let table = listing.lines().take_while(|line| !line.is_empty());
    let mut rules: Vec<_> = table.map(|line| line.split(' ').next().unwrap().to_owned()).collect();
    rules.sort();
    rules
}

#[test]
fn the_webhook_check_and_scan_give_the_same_words_for_every_rule() {
    let mut rules = listed_rules();
    let page =
        |rule: &str| shared().lab.run(OUTLIVE, &format!("explain {rule}"), &shared().lab.kubeconfig()).stdout;
    rules.retain(|rule| !page(rule).contains("Only the webhook runs this rule"));
    // This rule needs nodes that are full, which `room.rs` has.
    rules.retain(|rule| rule != "no-failover-capacity");
    let not_at_admission: Vec<_> =
        rules.iter().filter(|rule| page(rule).contains("Only `check` and `scan` run this rule")).collect();
    let levels: Vec<_> = rules.iter().map(|rule| format!("{rule}: warn")).collect();
    let policy = format!("rules: {{{}}}", levels.join(", "));
    let namespace = shared().namespace_under(&policy);
    let scaler = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "h"},
        "spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "scaled"}, "minReplicas": 2, "maxReplicas": 3}});
    let once = pod("once").with("spec/restartPolicy", "Never");
    let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"},
        "spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "scaled"}}}});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "gate"},
        "spec": {"selector": {"app": "scaled"}, "ports": [{"port": 443}]}});
    // No Pod has that label, so the webhook blocks no other test.
    let gate = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
    "metadata": {"name": namespace.name}, "webhooks": [{
        "name": "pods.gate.example", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": namespace.name, "name": "gate"}},
        "objectSelector": {"matchLabels": {"gated": "true"}},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
    }]});
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "one-copy"},
        "provisioner": "driver.longhorn.io", "parameters": {"numberOfReplicas": "1"}});
    let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "cron"}, "spec": {
        "schedule": "@daily", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": {"template": {"spec": once["spec"]}}}}});
    let shares =
        class.clone().with("metadata/name", "shares").with("provisioner", "cluster.local/nfs-subdir");
    let objects = [
        class,
        shares,
        claim("share", "ReadWriteOnce").with("spec/storageClassName", "shares"),
        deployment_with_claim("share", "Recreate", "share"),
        claim("lone", "ReadWriteMany").with("spec/storageClassName", "one-copy"),
        budget,
        service,
        gate,
        cron_job,
        scaler,
        claim("data", "ReadWriteOnce"),
        pod("bare"),
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": {"backoffLimit": 0, "template": {"spec": once["spec"]}}}),
        once,
        deployment_with_claim("recreate", "Recreate", "data"),
        deployment_with_claim("rolling", "RollingUpdate", "data"),
        deployment_with_claim("host", "Recreate", "")
            .with("spec/template/spec/volumes", json!([{"name": "data", "hostPath": {"path": "/srv"}}])),
        deployment_with_claim("device", "Recreate", "").with(
            "spec/template/spec/volumes",
            json!([{"name": "data", "hostPath": {"path": "/dev/ttyUSB0"}}]),
        ),
        deployment_with_claim("unfenced", "Recreate", "").with(
            "spec/template/spec/volumes",
            json!([{"name": "data", "fc": {"wwids": ["35000000000000001"]}}]),
        ),
        workload("StatefulSet", "set")
            .with("spec/template/spec/nodeName", "a")
            .with("spec/template/spec/tolerations", json!([{"operator": "Exists"}])),
        deployment("scaled"),
        deployment("diskless").with("spec/strategy/type", "Recreate"),
        deployment_with_claim("lone", "Recreate", "lone"),
    ];
    let mut warned: Vec<_> =
        objects.iter().flat_map(|object| namespace.apply(object).ok().warnings()).collect();
    warned.sort();

    let (manifest, policy_file) =
        (namespace.lab.folder().join("all.json"), namespace.lab.folder().join("policy.yaml"));
    std::fs::write(&manifest, objects.map(|object| object.to_string()).concat()).unwrap();
    std::fs::write(&policy_file, policy).unwrap();
    let checked = report(&namespace.outlive(&format!(
        "check -o json --policy '{}' '{}'",
        policy_file.display(),
        manifest.display()
    )));
    let mut messages = column(&checked, "message");
    assert_eq!(column(&report(&namespace.outlive("scan -o json")), "message"), messages);
    messages.retain(|message| !not_at_admission.iter().any(|rule| message.starts_with(*rule)));
    assert_eq!(messages, warned);
    let mut seen = column(&checked, "rule");
    seen.dedup();
    assert_eq!(seen, rules, "each rule needs an object here that it fires on");
}

#[test]
fn scan_reports_on_owners_includes_kube_system_lists_untuned_pods_and_only_reads() {
    let cluster = TestCluster::on(Lab::builder().nodes(&["a"]).start(), "");
    let (lab, namespace) = (&cluster.lab, cluster.labelled(&[]));
    let running = |count| {
        eventually("the Pods run", PATIENCE, || {
            namespace.list("pods").iter().filter(|pod| pod["status"]["phase"] == "Running").count() == count
        })
    };
    lab.apply("kube-system", &pod("system").to_string()).ok();
    namespace.apply(&deployment("old")).ok();
    running(1);
    namespace.relabel("enforce");
    namespace.apply(&deployment("new")).assert_silent();
    running(2);

    lab.kubectl("create serviceaccount reader").ok();
    lab.kubectl("create clusterrole reader --verb list --resource *.*").ok();
    lab.kubectl("create clusterrolebinding reader --clusterrole reader --serviceaccount default:reader").ok();
    let output = lab.run(OUTLIVE, "scan -A -o json", &lab.kubeconfig_for("default", "reader"));
    let found = report(&output);
    let findings = found["findings"].as_array().unwrap();
    assert!(
        findings.iter().any(|each| each["namespace"] == "kube-system" && each["rule"] == "bare-pod"),
        "{output}"
    );
    assert!(
        findings
            .iter()
            .all(|each| each["kind"] != "ReplicaSet" && (each["kind"] != "Pod" || each["name"] == "system"))
    );
    let untuned: Vec<_> =
        found["untuned"].as_array().unwrap().iter().map(|each| (&each["kind"], &each["name"])).collect();
    assert_eq!(
        (untuned, &found["unchecked"], output.status),
        (vec![(&json!("Deployment"), &json!("old"))], &json!([]), Some(1))
    );
    let text = namespace.outlive("scan --notes");
    assert!(
        text.ok().stdout.starts_with(&format!("namespace {}\n  Deployment/new\n", namespace.name)),
        "{text}"
    );
}

#[test]
fn scan_pages_and_with_partial_permissions_names_what_it_could_not_read() {
    let namespace = shared().labelled(&[]);
    for number in 0..510 {
        let path = format!("/api/v1/namespaces/{}/pods", namespace.name);
        namespace.lab.api().post(&path, &pod(&format!("p{number}"))).unwrap().text().unwrap();
    }
    namespace.kubectl("create serviceaccount few").ok();
    let scan =
        || namespace.lab.run(OUTLIVE, "scan -o json", &namespace.lab.kubeconfig_for(&namespace.name, "few"));
    assert_eq!(scan().status, Some(2));
    namespace.kubectl("create role few --verb list --resource pods").ok();
    namespace
        .kubectl(&format!("create rolebinding few --role few --serviceaccount {}:few", namespace.name))
        .ok();
    let found = report(&scan());
    let unchecked = found["unchecked"].to_string();
    assert_eq!(column(&found, "name").len(), 510);
    assert!(
        unchecked.contains("deployments could not be read") && !unchecked.contains("rollouts"),
        "{unchecked}"
    );
}
