//! What `outlive-certs` does to a cluster.

use std::net::TcpListener;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use k8s_openapi::ByteString;
use outlive_lab::{Lab, NAMESPACE, PATIENCE, eventually};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection};
use serde_json::Value;

use crate::{APPLY, CERTS, REGISTRATIONS, certs, installed, items, published};

fn entry(secret: &Value, key: &str) -> Vec<u8> {
    serde_json::from_value::<ByteString>(secret["data"][key].clone()).unwrap().0
}

fn authorities(secret: &Value) -> usize {
    CertificateDer::pem_slice_iter(&entry(secret, "ca.crt")).count()
}

/// Serves the Secret's pair at the Service's address until the API server completes a handshake.
fn api_server_accepts(lab: &Lab, secret: &Value) {
    let chain = vec![CertificateDer::from_pem_slice(&entry(secret, "tls.crt")).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(&entry(secret, "tls.key")).unwrap();
    #[expect(deprecated, reason = "ring is the provider that the workspace is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(config.with_no_client_auth().with_single_cert(chain, key).unwrap());
    let service = lab.get("service outlive -n outlive-system");
    let listener = TcpListener::bind((service["spec"]["clusterIP"].as_str().unwrap(), 8443)).unwrap();
    listener.set_nonblocking(true).unwrap();

    eventually("the API server trusts the certificate", PATIENCE, || {
        thread::scope(|scope| {
            let request =
                scope.spawn(|| lab.kubectl("create configmap probe -n outlive-system --dry-run=server"));
            let mut trusted = false;
            while !request.is_finished() {
                if let Ok((mut stream, _)) = listener.accept() {
                    stream.set_nonblocking(false).unwrap();
                    let mut tls = ServerConnection::new(config.clone()).unwrap();
                    trusted |= tls.complete_io(&mut stream).is_ok() && !tls.is_handshaking();
                }
                thread::sleep(Duration::from_millis(5));
            }
            trusted
        })
    });
}

#[test]
fn the_api_server_trusts_the_first_certificate_and_doing_it_all_again_changes_nothing() {
    let lab = installed();
    certs(&lab, "").ok();
    let secret = published(&lab, NAMESPACE);
    assert_eq!(secret["type"], "kubernetes.io/tls");
    api_server_accepts(&lab, &secret);

    let leaf = CertificateDer::from_pem_slice(&entry(&secret, "tls.crt")).unwrap();
    let leaf = rustls::server::ParsedCertificate::try_from(&leaf).unwrap();
    let covers = |name: &str| rustls::client::verify_server_name(&leaf, &name.try_into().unwrap()).is_ok();
    assert!(covers("outlive") && covers("outlive.outlive-system"));
    assert!(covers("outlive.outlive-system.svc.cluster.local") && !covers("outlive.default.svc"));

    let registrations = items(&lab, REGISTRATIONS);
    assert!(certs(&lab, "").ok().stderr.contains("nothing to change"));
    assert_eq!(items(&lab, REGISTRATIONS), registrations);
    lab.kubectl(APPLY).ok();
    assert_eq!(published(&lab, NAMESPACE), secret);
}

#[test]
fn after_a_renewal_or_a_repair_both_the_running_and_the_new_pair_are_trusted() {
    let lab = installed();
    certs(&lab, "").ok();
    let first = published(&lab, NAMESPACE);

    let wipe = r#"'[{"op":"remove","path":"/webhooks/1/clientConfig/caBundle"}]'"#;
    lab.kubectl(&format!("patch validatingwebhookconfiguration outlive --type json -p {wipe}")).ok();
    certs(&lab, "").ok();
    assert_eq!(published(&lab, NAMESPACE), first);

    certs(&lab, "--renew --settle 0").ok();
    let renewed = published(&lab, NAMESPACE);
    assert_ne!(renewed["data"]["tls.key"], first["data"]["tls.key"]);
    assert_eq!(renewed["data"].as_object().unwrap().len(), 3, "the staged pair is gone");

    lab.kubectl("delete secret outlive-tls -n outlive-system").ok();
    certs(&lab, "").ok();
    let repaired = published(&lab, NAMESPACE);
    assert_eq!(authorities(&repaired), 3);
    for secret in [&repaired, &renewed, &first] {
        api_server_accepts(&lab, secret);
    }
}

#[test]
fn runs_at_once_agree_on_one_certificate() {
    let lab = installed();
    let kubeconfig = lab.kubeconfig_for(NAMESPACE, "outlive-certs");
    // A longer lifetime makes the first certificate due.
    for (args, expected) in [("--valid-days 1", 1), ("--settle 1", 2)] {
        thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| {
                    lab.run(CERTS, args, &kubeconfig).ok();
                });
            }
        });
        let secret = published(&lab, NAMESPACE);
        assert_eq!(authorities(&secret), expected);
        api_server_accepts(&lab, &secret);
    }
}

#[test]
fn a_missing_registration_is_waited_for_and_never_created() {
    let lab = installed();
    lab.kubectl(&format!("delete {REGISTRATIONS} outlive")).ok();
    let refusal = certs(&lab, "--wait 0").failed();
    assert_eq!(refusal.status, Some(2));
    assert!(refusal.stderr.contains("no MutatingWebhookConfiguration named outlive"), "{refusal:?}");
    assert_eq!(items(&lab, REGISTRATIONS).len(), 0);

    lab.kubectl("delete secret outlive-tls -n outlive-system").ok();
    let mut run = lab.spawn(CERTS, "--wait 120", &lab.kubeconfig_for(NAMESPACE, "outlive-certs"));
    eventually("the Secret is issued", PATIENCE, || run.logs().contains("done: issue"));
    lab.kubectl(APPLY).ok();
    assert!(run.wait().success(), "{}", run.logs());
    published(&lab, NAMESPACE);
}

#[test]
fn the_kubeconfig_flag_wins_and_an_account_without_rights_is_told_so() {
    let lab = installed();
    let powerless = lab.kubeconfig_for(NAMESPACE, "outlive");
    let refusal = lab.run(CERTS, "", &powerless).failed();
    assert_eq!(refusal.status, Some(2));
    assert!(refusal.stderr.contains("is forbidden"), "{refusal:?}");

    let entitled = lab.kubeconfig_for(NAMESPACE, "outlive-certs");
    lab.run(CERTS, &format!("--kubeconfig '{}'", entitled.display()), &powerless).ok();
    published(&lab, NAMESPACE);
}
