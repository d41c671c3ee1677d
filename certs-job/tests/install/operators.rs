//! The objects for cert-manager and the Prometheus Operator.
//!
//! Neither operator runs here, and the CRDs take any fields: these tests follow the references.

use outlive_lab::Lab;
use serde_json::{Value, json};

use crate::{REGISTRATIONS, items};

const CHART: &str = "outlive manifests/chart -n guard";

fn lab_with(group: &str, kinds: [&str; 2]) -> Lab {
    let lab = Lab::start();
    for kind in kinds {
        let plural = format!("{}s", kind.to_lowercase());
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        });
        lab.apply("default", &definition.to_string()).ok();
    }
    lab.kubectl("wait --for=condition=Established crd --all").ok();
    lab
}

fn spec(lab: &Lab, kind: &str, name: &Value) -> Value {
    lab.get(&format!("{kind} {} -n guard", name.as_str().unwrap()))["spec"].take()
}

#[test]
fn cert_manager_takes_the_place_of_the_job_and_its_rights() {
    let lab = lab_with("cert-manager.io", ["Certificate", "Issuer"]);
    lab.helm(&format!("install {CHART} --create-namespace --set certManager.enabled=true")).ok();
    let kinds = "jobs,cronjobs,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings";
    assert!(!lab.kubectl(&format!("get {kinds} -A -o name")).ok().stdout.contains("outlive-certs"));

    let sources = items(&lab, REGISTRATIONS);
    let sources =
        sources.iter().map(|found| &found["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]);
    assert_eq!(sources.collect::<Vec<_>>(), ["guard/outlive"; 2]);
    let name = json!("outlive");
    let leaf = spec(&lab, "certificate", &name);
    let args = spec(&lab, "deployment", &name)["template"]["spec"]["containers"][0]["args"].take();
    let flag = format!("--tls-secret={}", leaf["secretName"].as_str().unwrap());
    assert!(args.as_array().unwrap().contains(&flag.into()), "{args}");
    assert_eq!(leaf["dnsNames"][0], "outlive.guard.svc");
    assert_eq!(leaf["duration"], "8760h0m0s");

    let ca = spec(&lab, "certificate", &json!("outlive-ca"));
    assert_eq!(ca["isCA"], true);
    assert_eq!(spec(&lab, "issuer", &leaf["issuerRef"]["name"])["ca"]["secretName"], ca["secretName"]);
    assert!(spec(&lab, "issuer", &ca["issuerRef"]["name"])["selfSigned"].is_object());

    let upgrade =
        format!("upgrade {CHART} --set certManager.enabled=true,certManager.issuerRef.kind=ClusterIssuer");
    assert!(lab.helm(&upgrade).failed().stderr.contains("issuerRef"));
    lab.helm(&format!("{upgrade},certManager.issuerRef.name=ours")).ok();
    let left = items(&lab, "certificates,issuers -n guard");
    assert_eq!(left.len(), 1);
    assert_eq!(left[0]["spec"]["issuerRef"], json!({"kind": "ClusterIssuer", "name": "ours"}));
}

#[test]
fn the_service_monitor_finds_the_metrics_port_and_the_rule_holds_the_alerts() {
    let lab = lab_with("monitoring.coreos.com", ["ServiceMonitor", "PrometheusRule"]);
    let values = "--set monitoring.enabled=true,monitoring.labels.release=watch";
    lab.helm(&format!("install {CHART} --create-namespace {values}")).ok();
    let selected = "servicemonitors,prometheusrules -n guard -l release=watch";
    let [monitor, rule] = &items(&lab, selected)[..] else { panic!("expected one of each") };

    let service = lab.get("service outlive -n guard");
    let labels = &service["metadata"]["labels"];
    for (key, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(&labels[key], value);
    }
    assert_eq!(labels[monitor["spec"]["jobLabel"].as_str().unwrap()], "outlive");
    let ports = service["spec"]["ports"].as_array().unwrap();
    let port = ports.iter().find(|port| port["name"] == monitor["spec"]["endpoints"][0]["port"]).unwrap();
    assert_eq!(port["port"], 8080);

    let alerts = rule["spec"]["groups"][0]["rules"].as_array().unwrap();
    let unreachable = alerts.iter().find(|rule| rule["alert"] == "OutliveWebhookUnreachable").unwrap();
    // Prometheus expands this, so Helm must not.
    assert!(unreachable["annotations"]["summary"].as_str().unwrap().contains("{{ $labels.name }}"));

    lab.helm(&format!("upgrade {CHART} {values},monitoring.alerts=false")).ok();
    assert_eq!(items(&lab, selected).len(), 1);
}
