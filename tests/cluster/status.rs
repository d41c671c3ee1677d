//! `outlive status` distinguishes a webhook that works from one that silently fails open.

use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually};

use crate::cluster::{MODE, OUTLIVE, POLICY, TestCluster};

#[track_caller]
fn await_status(lab: &Lab, status: i32, words: &[&str]) {
    eventually(&format!("status says {words:?}"), PATIENCE, || {
        let output = lab.run(OUTLIVE, "status", &lab.kubeconfig());
        let text = output.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        let says_all = words.iter().all(|word| text.contains(word));
        if output.status == Some(status) && says_all { Ok(()) } else { Err(output) }
    });
}

#[test]
fn status_proves_that_the_webhook_is_reached_or_names_what_is_broken() {
    let lab = Lab::start();
    await_status(&lab, 1, &["the validating registration is missing"]);
    let mut cluster = TestCluster::on(lab, "");
    cluster.lab.kubectl(&format!("label namespace lab-probe {MODE}-")).ok();
    await_status(&cluster.lab, 0, &["the dry run of a ConfigMap", "no namespace here has opted in"]);

    cluster.lab.kubectl("apply -f policies/strict.yaml").ok();
    cluster.lab.kubectl(&format!("label namespace kube-system {MODE}=enforce")).ok();
    cluster.lab.namespace(
        "shop",
        &[(MODE, "audit"), (POLICY, "strict"), ("pod-security.kubernetes.io/enforce", "restricted")],
    );
    await_status(
        &cluster.lab,
        0,
        &[
            "the dry run of a Pod in shop",
            "certificate expires at 20",
            "shop audit strict",
            "kube-system tuned",
            "kube-system is tuned, and never judged",
        ],
    );
    assert_eq!(cluster.lab.kubectl("get pods,events -n shop -o name").ok().stdout, "");

    let bundle = |value: &str| {
        format!(
            r#"patch mutatingwebhookconfiguration outlive --type json -p '[{{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "{value}"}}]'"#
        )
    };
    cluster.lab.kubectl(&bundle("")).ok();
    await_status(
        &cluster.lab,
        1,
        &["does not reach the mutating webhook", "caBundle of the mutating webhook"],
    );
    let secret = cluster.lab.get(&format!("secret outlive-tls -n {NAMESPACE}"));
    cluster.lab.kubectl(&bundle(secret["data"]["ca.crt"].as_str().unwrap())).ok();

    cluster.lab.kubectl(&format!("label namespace shop --overwrite {POLICY}=strikt")).ok();
    await_status(&cluster.lab, 1, &["namespace shop: unknown policy \"strikt\""]);
    cluster.webhook.stop();
    await_status(&cluster.lab, 1, &["admitted the probe unchecked", "no replica is ready"]);
}
