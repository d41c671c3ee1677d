//! The policies and the certificate that users stored with the first release, or with version 0.1.0.

use std::time::{Duration, SystemTime};

use outlive_lab::{Lab, NAMESPACE};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, date_time_ymd,
};
use serde_json::{Value, json};

use super::{leaves, released};
use crate::cluster::{AdmissionOutput, MODE, OUTLIVE, TestCluster, shared};
use crate::objects::{WithField, deployment, deployment_with_claim, pod, pod_of, seconds, workload};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[test]
fn the_ready_made_policies_are_found_at_the_start_and_mean_what_they_did() {
    let policies = include_str!("policies.yaml");
    let lab = Lab::start();
    lab.kubectl("apply -f manifests/install.yaml").ok();
    // Stored before any webhook runs, as an upgrade finds them.
    lab.apply(NAMESPACE, policies).ok();
    let cluster = TestCluster::on(lab, "");
    assert_eq!(cluster.webhook.metrics().sum("outlive_policy_errors", &[]), 0.0);
    cluster.lab.kubectl_stdin("replace -f -", policies).assert_silent();

    let label: String = released("/metadata/policyLabel");
    let under = |policy| cluster.labelled(&[(MODE, "enforce"), (&label, policy)]);
    for (policy, expected) in [("default", [30, 30]), ("edge", [60, 600]), ("fast-failover", [10, 10])] {
        assert_eq!(seconds(&under(policy).dry_run(&pod_of("ReplicaSet")).json()), expected, "{policy}");
    }
    let pinned = deployment("web").with("spec/template/spec/nodeName", "a");
    under("edge").dry_run(&pinned).assert_silent();
    under("strict").dry_run(&pinned).assert_denied("pinned-to-node");
    let not_rewritten = under("rewrite").dry_run(&pod("p")).failed();
    assert!(not_rewritten.stderr.contains("add-on"), "{not_rewritten}");
}

#[test]
fn a_policy_with_every_key_means_what_it_did() {
    let namespace = shared().namespace_under(&released::<Value>("/policy").to_string());
    for (owner, expected) in
        [("Job", [11, 12]), ("StatefulSet", [13, 14]), ("ReplicationController", [300, 300])]
    {
        assert_eq!(seconds(&namespace.dry_run(&pod_of(owner)).json()), expected, "{owner}");
    }
    // Dead nodes are released, so these are only notes.
    namespace.dry_run(&workload("StatefulSet", "db")).assert_silent();
    namespace.dry_run(&deployment_with_claim("files", "Recreate", "data")).assert_silent();

    let one_off = |metadata: &str, value: Value| {
        namespace.dry_run(&pod("p").with("spec/restartPolicy", "Never").with(metadata, value))
    };
    one_off("metadata/labels", json!({"team": "billing"})).assert_silent();
    one_off("metadata/labels", json!({"team": "billing", "tier": "web"})).assert_denied("one-off-pod");
    one_off("metadata/annotations", json!({"helm.sh/hook": "test"})).assert_denied("one-off-pod");
    one_off("metadata/annotations", json!({"outlive.dev/ignore": "one-off-pod"}))
        .assert_denied("one-off-pod");
    one_off("metadata", json!({"name": "backup", "labels": {"team": "storage"}})).assert_silent();
    one_off("metadata", json!({"name": "other", "labels": {"team": "storage"}})).assert_denied("one-off-pod");
}

#[test]
fn no_key_of_a_policy_is_passed_over() {
    let lab = &shared().lab;
    let file = tempfile::NamedTempFile::new().unwrap();
    let check = |policy: &Value| {
        std::fs::write(file.path(), policy.to_string()).unwrap();
        let args =
            format!("check tests/fixtures/site/deploy/storage.yaml --policy '{}'", file.path().display());
        lab.run(OUTLIVE, &args, &lab.kubeconfig())
    };
    let policy: Value = released("/policy");
    check(&policy).ok();
    for pointer in leaves(&policy, "") {
        let mut spoilt = policy.clone();
        *spoilt.pointer_mut(&pointer).unwrap() = json!({"not": "a plain value"});
        assert_eq!(check(&spoilt).status, Some(2), "{pointer} is not read");
    }
}

/// The Secret as the release writes it. It is made anew, because a recorded one would expire.
fn secret_of_the_release(owner: &Value) -> Value {
    let now = date_time_ymd(1970, 1, 1) + SystemTime::UNIX_EPOCH.elapsed().unwrap();
    let params = |names: &[&str], subject: &str| {
        let names: Vec<String> = names.iter().map(|name| name.to_string()).collect();
        let mut params = CertificateParams::new(names).unwrap();
        params.distinguished_name.push(DnType::CommonName, subject);
        params.not_before = now - DAY;
        params.not_after = now + 365 * DAY;
        params
    };
    let new_key = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap();

    let mut authority = params(&[], &format!("outlive CA {}", jiff::Timestamp::now()));
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, new_key()).unwrap();

    let names = [
        "outlive.outlive-system.svc",
        "outlive.outlive-system.svc.cluster.local",
        "outlive.outlive-system",
        "outlive",
    ];
    let mut leaf = params(&names, "outlive");
    leaf.is_ca = IsCa::ExplicitNoCa;
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    leaf.use_authority_key_identifier_extension = true;
    let key = new_key();
    let certificate = leaf.signed_by(&key, &authority).unwrap();

    json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
        "metadata": {
            "name": "outlive-tls",
            "labels": {"app.kubernetes.io/name": "outlive", "app.kubernetes.io/component": "certs"},
            "ownerReferences": [{
                "apiVersion": "v1", "kind": "ServiceAccount", "name": "outlive-certs",
                "uid": owner["metadata"]["uid"],
            }],
        },
        "stringData": {"tls.crt": certificate.pem(), "tls.key": key.serialize_pem(), "ca.crt": authority.pem()},
    })
}

#[test]
fn the_certificate_secret_is_left_as_it_is_and_served() {
    let lab = Lab::start();
    lab.kubectl("apply -f manifests/install.yaml").ok();
    let secret = secret_of_the_release(&lab.get("serviceaccount outlive-certs -n outlive-system"));
    lab.kubectl_stdin("create -n outlive-system --field-manager outlive-certs -f -", &secret.to_string())
        .ok();
    let before = lab.get("secret outlive-tls -n outlive-system");

    // This runs outlive-certs, and then the server.
    let cluster = TestCluster::on(lab, "");
    assert_eq!(cluster.lab.get("secret outlive-tls -n outlive-system"), before);
    // The API server trusts that CA alone, which has signed nothing else.
    let registration = cluster.lab.get("validatingwebhookconfiguration outlive");
    for webhook in registration["webhooks"].as_array().unwrap() {
        assert_eq!(webhook["clientConfig"]["caBundle"], before["data"]["ca.crt"]);
    }
    assert!(cluster.namespace("enforce").denies_bare_pods());
}
