//! An install of 0.1.0 takes today's manifests, though some fields of its objects cannot change.

use std::fs;

use outlive_lab::{Lab, NAMESPACE};
use serde_json::json;

use crate::{APPLY, REGISTRATIONS, certs, items, published};

const RELEASE: &str = include_str!("release-0.1.0.yaml");

#[track_caller]
fn upgrades(lab: &Lab, upgrade: impl FnOnce()) {
    certs(lab, "").ok();
    let secret = published(lab, NAMESPACE);
    upgrade();
    assert_eq!(published(lab, NAMESPACE), secret);

    let cron_job = lab.get("cronjob outlive-certs -n outlive-system");
    assert_eq!(cron_job["spec"]["concurrencyPolicy"], "Replace");
    let class = cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["priorityClassName"].as_str();
    assert_eq!(lab.get(&format!("priorityclass {}", class.unwrap()))["preemptionPolicy"], "Never");
    for registration in items(lab, REGISTRATIONS) {
        assert_eq!(registration["metadata"]["annotations"]["admissions.enforcer/disabled"], "true");
    }
}

#[test]
fn kubectl_upgrades_the_release_and_keeps_its_certificate() {
    let lab = Lab::start();
    lab.kubectl_stdin("apply -f -", RELEASE).ok();
    upgrades(&lab, || assert_eq!(lab.kubectl(APPLY).ok().warnings(), [""; 0]));
}

#[test]
fn helm_upgrades_the_release_and_keeps_its_certificate() {
    let lab = Lab::start();
    let chart = lab.folder().join("release");
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: outlive, version: 0.1.0}").unwrap();
    let objects: Vec<_> =
        RELEASE.split("\n---\n").filter(|text| !text.contains("\nkind: Namespace\n")).collect();
    fs::write(chart.join("templates/all.yaml"), objects.join("\n---\n")).unwrap();
    lab.helm(&format!("install outlive '{}' -n {NAMESPACE} --create-namespace", chart.display())).ok();

    // As with --reuse-values, the values that the release did not have are missing.
    let values = json!({
        "port": null, "metricsPort": null, "hostNetwork": null, "certificates": {"priorityClassName": null},
    });
    upgrades(&lab, || {
        lab.helm_stdin("upgrade outlive manifests/chart -n outlive-system -f -", &values.to_string()).ok();
    });
}
