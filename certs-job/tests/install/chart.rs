//! The chart's life under real helm, and its agreement with `install.yaml`.

use std::fs;

use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually, repository};
use serde_json::json;

use crate::{APPLY, CERTS, REGISTRATIONS, certs, items, published};

#[test]
fn the_shipped_manifests_are_what_the_chart_renders() {
    let lab = Lab::start();
    let mut render = lab.command(repository().join("manifests/render"), &lab.kubeconfig());
    render.arg(lab.folder()).env("HELM", lab.programs().join("helm"));
    assert!(render.status().unwrap().success());

    // Helm's versions order the kinds differently.
    let documents = |path| {
        let text = fs::read_to_string(path).unwrap();
        let mut documents: Vec<String> = text.split("\n---\n").map(|text| text.trim().to_owned()).collect();
        documents.sort();
        documents
    };
    for file in
        ["install.yaml", "rewrite.yaml", "fence.yaml", "watchdog.yaml", "monitor.yaml", "monitor-tune.yaml"]
    {
        let shipped = documents(repository().join("manifests").join(file));
        assert!(shipped == documents(lab.folder().join(file)), "{file} is stale: run manifests/render");
        assert!(!shipped.concat().contains("caBundle"));
    }
}

#[test]
fn the_chart_has_the_version_of_the_binaries() {
    let chart = fs::read_to_string(repository().join("manifests/chart/Chart.yaml")).unwrap();
    assert!(chart.contains(concat!("\nappVersion: ", env!("CARGO_PKG_VERSION"), "\n")));
}

#[test]
fn our_own_pods_pass_restricted_pod_security_and_spread_over_the_nodes() {
    let lab = Lab::builder().nodes(&["a", "b"]).start();
    lab.kubectl(APPLY).ok();
    let nodes_of = |component: &str| -> Vec<String> {
        let pods = items(&lab, &format!("pods -n {NAMESPACE} -l app.kubernetes.io/component={component}"));
        pods.iter().filter_map(|pod| Some(pod["spec"]["nodeName"].as_str()?.to_owned())).collect()
    };
    eventually("the Pods are scheduled", PATIENCE, || {
        nodes_of("webhook").len() == 2 && !nodes_of("certs").is_empty()
    });
    let mut nodes = nodes_of("webhook");
    nodes.sort();
    assert_eq!(nodes, ["a", "b"]);
}

#[test]
fn a_cluster_of_one_node_runs_both_replicas() {
    let lab = Lab::builder().nodes(&["only"]).start();
    lab.kubectl(APPLY).ok();
    eventually("both replicas are ready", PATIENCE, || {
        lab.get("deployment outlive -n outlive-system")["status"]["readyReplicas"] == 2
    });
}

#[test]
fn two_renders_are_identical_and_hold_no_ca_bundle() {
    let lab = Lab::start();
    let options = "failClosed=true,monitoring.enabled=true,rewriter.enabled=true,policies.a.version=1";
    for cert_manager in [false, true] {
        let args =
            format!("template outlive manifests/chart --set {options},certManager.enabled={cert_manager}");
        let first = lab.helm(&args).ok().stdout.clone();
        assert_eq!(first, lab.helm(&args).ok().stdout);
        assert!(first.contains("bare-pods.outlive.dev") && !first.contains("caBundle"));
    }
}

#[test]
fn helm_installs_upgrades_and_uninstalls_without_leaving_anything() {
    let lab = Lab::builder().controllers().start();
    lab.helm("install outlive manifests/chart -n outlive-system --create-namespace").ok();
    certs(&lab, "").ok();
    let secret = published(&lab, NAMESPACE);

    lab.helm("upgrade outlive manifests/chart -n outlive-system --set image.tag=next --set timeoutSeconds=2")
        .ok();
    assert_eq!(published(&lab, NAMESPACE), secret);
    let jobs = items(&lab, "jobs -n outlive-system");
    let jobs = jobs.iter().filter(|job| job["metadata"]["ownerReferences"].is_null());
    let images: Vec<_> = jobs.map(|job| &job["spec"]["template"]["spec"]["containers"][0]["image"]).collect();
    assert_eq!(images, ["outlive:next"]);

    lab.helm("uninstall outlive -n outlive-system").ok();
    let kinds =
        "all,secrets,serviceaccounts,pdb,roles,rolebindings,clusterroles,clusterrolebindings,priorityclasses";
    eventually("nothing is left", PATIENCE, || {
        items(&lab, &format!("{kinds},{REGISTRATIONS} -A -l app.kubernetes.io/name=outlive")).is_empty()
    });
}

#[test]
fn values_reach_their_objects_in_any_namespace_and_a_misspelt_one_is_refused() {
    let lab = Lab::start();
    let install = "install guard manifests/chart -n guard --create-namespace -f -";
    assert!(lab.helm_stdin(install, "replica: 1").failed().stderr.contains("replica"));

    let values = json!({
        "replicas": 1,
        "audit": true,
        "logFormat": "json",
        "excludedNamespaces": ["storage"],
        "policies": {"default": {"version": 1}, "edge": {"rules": {"bare-pod": "warn"}, "version": 1}},
        "podSecurityContext": {"runAsUser": null},
    });
    lab.helm_stdin(install, &values.to_string()).ok();
    lab.run(CERTS, "-n guard", &lab.kubeconfig_for("guard", "outlive-certs")).ok();
    published(&lab, "guard");

    let deployment = lab.get("deployment outlive -n guard");
    let pod = &deployment["spec"]["template"]["spec"];
    let args = pod["containers"][0]["args"].as_array().unwrap();
    assert_eq!(deployment["spec"]["replicas"], 1);
    assert!(args.contains(&json!("--audit")) && args.contains(&json!("--log-format=json")));
    assert_eq!(pod["containers"][0]["env"][0], json!({"name": "OUTLIVE_NAMESPACE", "value": "guard"}));
    assert!(pod["securityContext"]["runAsUser"].is_null());

    let policy = lab.get("configmap edge -n guard");
    assert_eq!(policy["data"]["policy.yaml"], "rules:\n  bare-pod: warn\nversion: 1\n");
    let selector = &lab.get("mutatingwebhookconfiguration outlive")["webhooks"][0]["namespaceSelector"];
    assert_eq!(
        selector["matchExpressions"][1]["values"],
        json!(["kube-system", "guard", "outlive-fence", "outlive-fence-watchdog", "storage"])
    );
}
