//! The life of the rendered manifests under real kubectl. No webhook runs here.

use std::fs;

use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually, repository};
use serde_json::Value;

use crate::fail_closed::refuses_bare_pods;
use crate::{APPLY, CERTS, REGISTRATIONS, certs, items, published};

const OURS: &str = "-l app.kubernetes.io/name=outlive";

/// The images of the Jobs that a manifest made, as opposed to the CronJob.
fn job_images(lab: &Lab) -> Vec<Value> {
    let jobs = items(lab, "jobs -n outlive-system");
    let jobs = jobs.iter().filter(|job| job["metadata"]["ownerReferences"].is_null());
    jobs.map(|job| job["spec"]["template"]["spec"]["containers"][0]["image"].clone()).collect()
}

fn render(lab: &Lab, values: &str) -> String {
    let args = format!("template outlive manifests/chart -n {NAMESPACE} --set createNamespace=true,{values}");
    lab.helm(&args).ok().stdout.clone()
}

#[track_caller]
fn uninstall(lab: &Lab, manifest: &str) {
    lab.kubectl_stdin("delete --timeout=120s -f -", manifest).ok();
    let cluster_wide = format!("namespaces,clusterroles,clusterrolebindings,priorityclasses,{REGISTRATIONS}");
    let left = || {
        let names = lab.kubectl(&format!("get {cluster_wide} -o name")).ok().stdout.clone();
        names.lines().filter(|name| name.contains("outlive")).map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(left(), [""; 0]);
    assert!(items(lab, &format!("all,secrets,serviceaccounts,pdb,roles,rolebindings -A {OURS}")).is_empty());

    // Even with every right, a run that comes late registers nothing.
    assert_eq!(lab.run(CERTS, "--wait 0", &lab.kubeconfig()).status, Some(2));
    assert_eq!(left(), [""; 0]);
}

#[test]
fn kubectl_installs_applies_again_upgrades_and_uninstalls_without_leaving_anything() {
    let lab = Lab::builder().controllers().start();
    lab.kubectl(APPLY).ok();
    certs(&lab, "").ok();
    let (secret, registrations) = (published(&lab, NAMESPACE), items(&lab, REGISTRATIONS));

    lab.kubectl(APPLY).ok();
    assert_eq!(items(&lab, REGISTRATIONS), registrations);
    lab.kubectl("diff -f manifests/install.yaml").ok();

    let prune = format!("apply --prune {OURS} --prune-allowlist=batch/v1/Job -f -");
    lab.kubectl_stdin(&prune, &render(&lab, "image.tag=next")).ok();
    assert_eq!(published(&lab, NAMESPACE), secret);
    assert_eq!(job_images(&lab), ["outlive:next"]);
    let deployment = lab.get("deployment outlive -n outlive-system");
    assert_eq!(deployment["spec"]["template"]["spec"]["containers"][0]["image"], "outlive:next");

    // Without --prune the older Job stays, and the uninstall has to take it along.
    let shipped = fs::read_to_string(repository().join("manifests/install.yaml")).unwrap();
    lab.kubectl(APPLY).ok();
    assert_eq!(job_images(&lab).len(), 2);
    uninstall(&lab, &shipped);
}

#[test]
fn kubectl_switches_off_and_uninstalls_a_dead_webhook_that_fails_closed() {
    let lab = Lab::builder().controllers().start();
    let manifest = render(&lab, "failClosed=true");
    let switch_on = || {
        lab.kubectl_stdin("apply -f -", &manifest).ok();
        certs(&lab, "").ok();
        published(&lab, NAMESPACE);
        eventually("bare Pods are refused", PATIENCE, || refuses_bare_pods(&lab));
    };
    let admitted = || lab.kubectl("run sensor -n shop --image app:1 --dry-run=server").success();
    lab.namespace("shop", &[("outlive.dev/mode", "enforce")]);
    switch_on();

    lab.kubectl(&format!("delete {REGISTRATIONS} outlive")).ok();
    assert_eq!(certs(&lab, "--wait 0").status, Some(2));
    assert!(items(&lab, REGISTRATIONS).is_empty());
    eventually("bare Pods are admitted", PATIENCE, admitted);

    switch_on();
    uninstall(&lab, &manifest);
    eventually("bare Pods are admitted", PATIENCE, admitted);
}
