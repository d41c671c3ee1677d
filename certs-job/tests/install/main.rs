//! The chart, `install.yaml` and `outlive-certs`, on a real control plane.

mod certificates;
mod chart;
mod fail_closed;
mod kubectl;
mod network;
mod operators;
mod registrations;
mod rights;
mod schedule;
mod upgrade;
mod values;
mod watchdog;

use outlive_lab::{CommandOutput, Lab, NAMESPACE};
use serde_json::Value;

const CERTS: &str = env!("CARGO_BIN_EXE_outlive-certs");
const APPLY: &str = "apply -f manifests/install.yaml";
const REGISTRATIONS: &str = "mutatingwebhookconfigurations,validatingwebhookconfigurations";

fn installed() -> Lab {
    let lab = Lab::start();
    assert_eq!(lab.kubectl(APPLY).ok().warnings(), [""; 0]);
    lab
}

/// Runs `outlive-certs` under its own ServiceAccount.
fn certs(lab: &Lab, args: &str) -> CommandOutput {
    lab.run(CERTS, args, &lab.kubeconfig_for(NAMESPACE, "outlive-certs"))
}

/// Installs the chart, or upgrades it, with exactly these values.
fn helm_upgrade(lab: &Lab, values: &Value) -> CommandOutput {
    let args = "upgrade --install outlive manifests/chart -n outlive-system --create-namespace -f -";
    lab.helm_stdin(args, &values.to_string())
}

fn items(lab: &Lab, args: &str) -> Vec<Value> {
    lab.get(args)["items"].as_array().unwrap().clone()
}

/// Asserts that every registered webhook holds the Secret's `ca.crt`, and returns the Secret.
#[track_caller]
fn published(lab: &Lab, namespace: &str) -> Value {
    let secret = lab.get(&format!("secret outlive-tls -n {namespace}"));
    assert!(secret["data"]["ca.crt"].is_string());
    let registrations = items(lab, REGISTRATIONS);
    assert_eq!(registrations.len(), 2);
    for webhook in registrations.iter().flat_map(|found| found["webhooks"].as_array().unwrap()) {
        assert_eq!(webhook["clientConfig"]["caBundle"], secret["data"]["ca.crt"], "{}", webhook["name"]);
    }
    secret
}
