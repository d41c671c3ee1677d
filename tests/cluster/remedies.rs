//! Follows each rule's advice on a live object, and sees the finding go.

use std::sync::LazyLock;

use outlive_lab::{PATIENCE, eventually};
use serde_json::{Value, json};

use crate::cluster::{AdmissionOutput, MODE, OUTLIVE, TestCluster, TestNamespace};
use crate::objects::{
    UNREACHABLE, WithField, claim, deployment, deployment_with_claim, pod, toleration, workload,
};

const SPEC: &str = "spec/template/spec";

/// These tests have their own cluster, because they add a webhook, classes and Longhorn's kinds.
static CLUSTER: LazyLock<TestCluster> = LazyLock::new(TestCluster::start);

fn finding(namespace: &TestNamespace, rule: &str) -> Option<Value> {
    let report = namespace.outlive("scan -o json --fail-on never").json();
    report["findings"].as_array().unwrap().iter().find(|each| each["rule"] == rule).cloned()
}

#[track_caller]
fn cure(rule: &str, objects: &[Value], remedy: impl FnOnce(&TestNamespace)) {
    let namespace = CLUSTER.labelled(&[]);
    for object in objects {
        namespace.apply(object).ok();
    }
    assert!(finding(&namespace, rule).is_some(), "{rule} does not fire");
    remedy(&namespace);
    assert_eq!(finding(&namespace, rule), None);
}

/// Applies the last object again with one field changed, and asserts that the finding is gone.
#[track_caller]
fn cure_by_setting(rule: &str, objects: &[Value], path: &str, value: impl Into<Value>) {
    let changed = objects.last().unwrap().clone().with(path, value);
    cure(rule, objects, |namespace| {
        namespace.apply(&changed).ok();
    });
}

fn web_with(field: &str, value: Value) -> Value {
    deployment("web").with(&format!("{SPEC}/{field}"), value)
}

fn job() -> Value {
    let spec = pod("").with("spec/restartPolicy", "Never")["spec"].take();
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": {"template": {"spec": spec}}})
}

fn class(name: &str, copies: &str) -> Value {
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name},
        "provisioner": "driver.longhorn.io", "parameters": {"numberOfReplicas": copies}})
}

#[test]
fn advice_on_a_workloads_shape_applies_and_ends_the_finding() {
    for (rule, restart, successor) in
        [("bare-pod", "Always", deployment("web")), ("one-off-pod", "Never", job())]
    {
        cure(rule, &[pod("old").with("spec/restartPolicy", restart)], |namespace| {
            namespace.apply(&successor).ok();
            namespace.kubectl("delete pod old").ok();
        });
    }
    cure_by_setting("single-replica", &[deployment("web")], "spec/replicas", 2);
    let spread = json!([{"topologyKey": "kubernetes.io/hostname", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {"app": "web"}}}]);
    let two = deployment("web").with("spec/replicas", 2);
    cure_by_setting("unspread-replicas", &[two], &format!("{SPEC}/topologySpreadConstraints"), spread);
    let pinned = web_with("nodeSelector", json!({"kubernetes.io/hostname": "a"}));
    cure_by_setting("pinned-to-node", &[pinned], &format!("{SPEC}/nodeSelector"), json!({"disk": "fast"}));
    let tolerant = web_with("tolerations", json!([{"operator": "Exists"}]));
    cure_by_setting(
        "never-evicted",
        &[tolerant],
        &format!("{SPEC}/tolerations"),
        [toleration(UNREACHABLE, 30)],
    );
    cure("slow-eviction", &[deployment("web")], |namespace| {
        namespace.kubectl(&format!("label namespace {} {MODE}=enforce", namespace.name)).ok();
    });
    let recreate = deployment("web").with("spec/strategy/type", "Recreate");
    cure_by_setting("recreate-rollout", &[recreate], "spec/strategy", one_at_a_time());
    cure_by_setting("job-not-retried", &[job().with("spec/backoffLimit", 0)], "spec/backoffLimit", 2);
    let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "cron"},
        "spec": {"schedule": "@daily", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job()["spec"]}}});
    cure_by_setting("cronjob-forbid", &[cron_job], "spec/concurrencyPolicy", "Replace");
    let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"},
        "spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "web"}}}});
    cure_by_setting("budget-blocks-drain", &[deployment("web"), budget], "spec/maxUnavailable", 1);

    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
        "spec": {"selector": {"app": "web"}, "ports": [{"port": 443}]}});
    let namespace = CLUSTER.labelled(&[]);
    // No Pod has that label, so the webhook blocks no other test.
    let gate = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
    "metadata": {"name": "gate"}, "webhooks": [{
        "name": "pods.gate.example", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Fail",
        "clientConfig": {"service": {"namespace": namespace.name, "name": "web"}},
        "objectSelector": {"matchLabels": {"gated": "true"}},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
    }]});
    for object in [&deployment("web"), &service, &gate] {
        namespace.apply(object).ok();
    }
    assert!(finding(&namespace, "webhook-blocks-recovery").is_some());
    namespace.lab.apply("default", &gate.to_string().replace("Fail", "Ignore")).ok();
    assert_eq!(finding(&namespace, "webhook-blocks-recovery"), None);
}

#[test]
fn advice_on_volumes_applies_and_ends_the_finding() {
    let volumes = format!("{SPEC}/volumes");
    let mounting = |claim| deployment_with_claim("web", "Recreate", claim);
    let with_source = |source: Value| mounting("").with(&volumes, [source.with("name", "data")]);
    let host = with_source(json!({"hostPath": {"path": "/srv"}}));
    cure_by_setting("host-path", &[host], &volumes, json!([{"name": "data", "emptyDir": {}}]));
    let device = with_source(json!({"hostPath": {"path": "/dev/ttyUSB0"}}));
    cure_by_setting(
        "host-device",
        &[device],
        &format!("{SPEC}/nodeSelector"),
        json!({"kubernetes.io/hostname": "a"}),
    );

    let switch = |rule, old: Vec<Value>, new: Vec<Value>| {
        cure(rule, &old, |namespace| {
            for object in new.iter().chain([&mounting("new")]) {
                namespace.apply(object).ok();
            }
        });
    };
    let fc = json!({"fc": {"wwids": ["35000000000000001"]}});
    let disk = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "fc"},
        "spec": fc.clone().with("accessModes", ["ReadWriteOncePod"]).with("capacity/storage", "1Gi")});
    switch(
        "unfenced-volume",
        vec![with_source(fc)],
        vec![disk, claim("new", "ReadWriteOncePod").with("spec/volumeName", "fc")],
    );
    switch(
        "rwo-recreate",
        vec![claim("old", "ReadWriteOnce"), mounting("old")],
        vec![claim("new", "ReadWriteMany")],
    );
    let shares = class("shares", "1").with("provisioner", "cluster.local/nfs-subdir");
    let on_a_share = |name, mode| claim(name, mode).with("spec/storageClassName", "shares");
    for mode in ["ReadWriteOncePod", "ReadWriteMany"] {
        let old = vec![shares.clone(), on_a_share("old", "ReadWriteOnce"), mounting("old")];
        switch("second-writer", old, vec![on_a_share("new", mode)]);
    }
    let of_class = |name, class| claim(name, "ReadWriteMany").with("spec/storageClassName", class);
    let one_copy = vec![class("one", "1"), of_class("old", "one"), mounting("old")];
    switch("single-copy-volume", one_copy, vec![class("two", "2"), of_class("new", "two")]);
}

fn one_at_a_time() -> Value {
    json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}})
}

#[test]
fn both_cures_of_a_stalled_rollout_apply_over_a_live_deployment_with_each_tool() {
    let page = CLUSTER.lab.run(OUTLIVE, "explain rwo-rolling", &CLUSTER.lab.kubeconfig()).ok().stdout.clone();
    let first_step =
        page.lines().find_map(|line| line.strip_prefix("kubectl ")).unwrap().replace("NAME", "web");
    let mut plain = deployment_with_claim("web", "", "data");
    plain["spec"].as_object_mut().unwrap().remove("strategy");
    let recreate = plain.clone().with("spec/strategy/type", "Recreate");

    for tool in ["apply", "apply --server-side", "patch", "helm"] {
        for cured in [&plain.clone().with("spec/strategy", one_at_a_time()), &recreate] {
            let namespace = CLUSTER.labelled(&[]);
            let chart = CLUSTER.lab.folder().join(&namespace.name);
            let send = |object: &Value| match tool {
                "helm" => {
                    std::fs::create_dir_all(chart.join("templates")).unwrap();
                    std::fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}")
                        .unwrap();
                    std::fs::write(chart.join("templates/web.yaml"), format!("{object:#}")).unwrap();
                    CLUSTER.lab.helm(&format!(
                        "upgrade --install -n {} web '{}'",
                        namespace.name,
                        chart.display()
                    ))
                }
                "patch" if *object == plain => namespace.send("create", object),
                "patch" => namespace.kubectl(&format!("patch deployment web -p '{object}'")),
                _ => namespace.send(tool, object),
            };
            let stalls = || {
                let found = finding(&namespace, "rwo-rolling");
                found.is_some_and(|found| found["message"].as_str().unwrap().contains("Set maxSurge: 0"))
            };
            namespace.apply(&claim("data", "ReadWriteOnce")).ok();
            send(&plain).ok();
            assert!(stalls(), "{tool}");
            if *cured == recreate {
                if tool == "apply --server-side" || tool == "patch" {
                    assert!(send(cured).stderr.contains("rollingUpdate: Forbidden"), "{tool}");
                }
                namespace.kubectl(&first_step).ok();
            }
            send(cured).ok();
            assert!(!stalls(), "{tool}");
        }
    }
}

#[test]
fn longhorns_setting_ends_the_warnings_on_its_own_volumes_alone() {
    let lab = &CLUSTER.lab;
    let definition = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "settings.longhorn.io"},
        "spec": {"group": "longhorn.io", "scope": "Namespaced", "names": {"plural": "settings", "kind": "Setting"},
            "versions": [{"name": "v1beta2", "served": true, "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}});
    lab.apply("default", &definition.to_string()).ok();
    lab.namespace("longhorn-system", &[]);
    let set = |value: &str| {
        let setting = json!({"apiVersion": "longhorn.io/v1beta2", "kind": "Setting",
            "metadata": {"name": "node-down-pod-deletion-policy"}, "value": value});
        eventually("the kind is served", PATIENCE, || {
            lab.apply("longhorn-system", &setting.to_string()).success()
        });
    };
    let namespace = CLUSTER.namespace("warn");
    let on_longhorn = deployment_with_claim("a-longhorn", "Recreate", "longhorn");
    let set_on_longhorn = workload("StatefulSet", "c-set")
        .with("spec/template/spec", on_longhorn["spec"]["template"]["spec"].clone());
    for object in [
        &class("longhorn", "3"),
        &claim("longhorn", "ReadWriteOnce").with("spec/storageClassName", "longhorn"),
        &claim("other", "ReadWriteOnce"),
        &on_longhorn,
        &deployment_with_claim("b-other", "Recreate", "other"),
        &set_on_longhorn,
        &workload("StatefulSet", "d-diskless"),
    ] {
        namespace.apply(object).ok();
    }
    let warned = || {
        let report = namespace.outlive("scan -o json --fail-on never").json();
        let findings = report["findings"].as_array().unwrap().iter().filter(|each| each["level"] == "warn");
        findings.map(|each| &each["name"].as_str().unwrap()[..1]).collect::<String>()
    };
    set("do-nothing");
    assert_eq!(warned(), "abcd");
    assert!(
        namespace
            .dry_run(&on_longhorn.clone().with("metadata/name", "new"))
            .assert_warned("rwo-recreate")
            .contains("node-down-pod-deletion-policy")
    );
    set("delete-deployment-pod");
    assert_eq!(warned(), "bcd");
    set("delete-both-statefulset-and-deployment-pod");
    assert_eq!(warned(), "bd");
}
