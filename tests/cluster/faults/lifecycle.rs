//! No request goes unchecked while certificates rotate or the server shuts down.

use std::sync::atomic::{AtomicBool, Ordering};

use outlive_lab::{Lab, NAMESPACE, PATIENCE, Signal, Webhook, eventually};
use serde_json::{Value, json};

use super::{Raw, denies_directly};
use crate::bad_input::review;
use crate::cluster::{OUTLIVE, TestCluster, TestNamespace};
use crate::objects::pod;

/// With this, a call that fails shows as an error in place of an admitted Pod.
fn fail_closed(cluster: &TestCluster) {
    for phase in ["mutating", "validating"] {
        let patch =
            r#"{"webhooks": [{"name": "pods.outlive.dev", "failurePolicy": "Fail", "timeoutSeconds": 20}]}"#;
        cluster.lab.kubectl(&format!("patch {phase}webhookconfiguration outlive -p '{patch}'")).ok();
    }
}

/// Runs `fault` while bare Pods are sent without pause. Each of them must be denied.
fn under_load(namespace: &TestNamespace, fault: impl FnOnce()) {
    let done = AtomicBool::new(false);
    let client = || {
        let mut judged = 0;
        while !done.load(Ordering::Relaxed) {
            assert!(namespace.denies_bare_pods());
            judged += 1;
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        assert!(judged > 0);
    };
    std::thread::scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(client)));
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(fault));
        done.store(true, Ordering::Relaxed);
        result.unwrap();
    });
}

fn write_secret(lab: &Lab, files: Value) {
    let path = format!("/api/v1/namespaces/{NAMESPACE}/secrets/outlive-tls");
    lab.api().patch(&path, &json!({"stringData": files})).unwrap().text().unwrap();
}

fn served(lab: &Lab, webhook: &Webhook) -> Vec<u8> {
    Raw::trusting(&lab.webhook_ca(), webhook).0.conn.peer_certificates().unwrap()[0].to_vec()
}

/// Renews the certificate twice, and calls `deliver` after each. `damage` then breaks the pair, which must not be taken.
fn rotate_and_damage(lab: &Lab, webhook: &Webhook, deliver: impl Fn(), damage: impl FnOnce()) {
    let certs = std::path::Path::new(OUTLIVE).with_file_name("outlive-certs");
    for _ in 0..2 {
        let before = served(lab, webhook);
        lab.run(&certs, "--renew --settle 2", &lab.kubeconfig_for(NAMESPACE, "outlive-certs")).ok();
        deliver();
        eventually("the new certificate is served", PATIENCE, || served(lab, webhook) != before);
    }
    let good = served(lab, webhook);
    damage();
    eventually("the damage is noticed", PATIENCE, || webhook.logs().contains("keeping the old one"));
    assert_eq!(served(lab, webhook), good);
}

#[test]
fn leaf_and_ca_rotate_under_load_in_a_folder_and_in_the_secret_and_a_broken_pair_is_not_taken() {
    let mut cluster = TestCluster::start();
    cluster.webhook.stop();
    let lab = &cluster.lab;
    let namespace = cluster.namespace("enforce");
    let folder = lab.folder().join("tls");
    let webhook = lab.serve_from_folder(OUTLIVE, &folder);
    fail_closed(&cluster);
    let write_half = || {
        let whole = std::fs::read(folder.join("tls.crt")).unwrap();
        std::fs::write(folder.join("tls.crt"), &whole[..whole.len() / 2]).unwrap();
    };
    under_load(&namespace, || {
        rotate_and_damage(lab, &webhook, || lab.mount_certificate(&folder), write_half)
    });
    drop(webhook);

    let webhook = lab.serve(OUTLIVE, "");
    under_load(&namespace, || {
        rotate_and_damage(lab, &webhook, || (), || write_secret(lab, json!({"tls.key": ""})))
    });
    // A restarted API server has no connection left, so it has to trust the newest certificate.
    lab.restart_api_server();
    eventually("the API server calls the webhook again", PATIENCE, || {
        namespace.dry_run(&pod("p")).stderr.contains("bare-pod: ")
    });
}

#[test]
fn on_sigterm_readiness_drops_and_every_request_is_answered() {
    let mut cluster = TestCluster::on(Lab::start(), "--shutdown-delay 8 --keep-connections");
    fail_closed(&cluster);
    let name = cluster.namespace("enforce").name;
    let namespace = TestNamespace { lab: &cluster.lab, name };
    let webhook = &mut cluster.webhook;
    under_load(&namespace, || {
        webhook.signal(Signal::TERM);
        eventually("readiness drops", PATIENCE, || webhook.probes.get("/readyz").unwrap().status == 503);
        assert!(denies_directly(webhook, &namespace.name));
        std::thread::sleep(std::time::Duration::from_secs(1));
    });
    let mut in_flight = Raw::open(webhook);
    let body = review(&namespace.name, pod("p")).to_string();
    in_flight.announce(body.len());
    eventually("the port closes", PATIENCE, || std::net::TcpStream::connect(webhook.address).is_err());
    in_flight.send(body);
    let reply = in_flight.until_closed();
    assert!(
        reply.starts_with("HTTP/1.1 200")
            && reply.contains("connection: close")
            && reply.contains("bare-pod: "),
        "{reply}"
    );
    assert!(webhook.wait().success());
}

#[test]
fn a_handshake_uses_x25519_and_a_p384_certificate_is_still_served() {
    let mut cluster = TestCluster::start();
    let group = Raw::open(&cluster.webhook).0.conn.negotiated_key_exchange_group().unwrap();
    assert_eq!(group.name(), rustls::NamedGroup::X25519);

    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    let names = [format!("outlive.{NAMESPACE}.svc")];
    let certificate = rcgen::CertificateParams::new(names).unwrap().self_signed(&key).unwrap();
    write_secret(
        &cluster.lab,
        json!({"tls.key": key.serialize_pem(), "tls.crt": certificate.pem(), "ca.crt": certificate.pem()}),
    );
    let bundle = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, certificate.pem());
    for phase in ["mutating", "validating"] {
        let mut registration = cluster.lab.get(&format!("{phase}webhookconfiguration outlive"));
        for entry in registration["webhooks"].as_array_mut().unwrap() {
            entry["clientConfig"]["caBundle"] = bundle.clone().into();
        }
        cluster.lab.kubectl_stdin("replace -f -", &registration.to_string()).ok();
    }
    // It returns once the API server has called the new process.
    cluster.webhook.restart();
    assert_eq!(served(&cluster.lab, &cluster.webhook), certificate.der().to_vec());
}

#[test]
fn it_waits_for_its_secret_and_serves_it_at_once() {
    let lab = Lab::start();
    lab.kubectl("apply -f manifests/install.yaml").ok();
    let address = lab.get(&format!("service outlive -n {NAMESPACE}"))["spec"]["clusterIP"].take();
    let address = address.as_str().unwrap();
    let args =
        format!("serve --listen {address}:8443 --probe-listen {address}:8080 --tls-secret outlive-tls");
    let mut server = lab.spawn(OUTLIVE, &args, &lab.kubeconfig_for(NAMESPACE, "outlive"));
    eventually("it has read the cluster", PATIENCE, || server.logs().contains("probes are listening"));
    assert!(std::net::TcpStream::connect((address, 8443)).is_err() && server.is_running());

    let certs = std::path::Path::new(OUTLIVE).with_file_name("outlive-certs");
    let is_reached = || lab.run(OUTLIVE, "status", &lab.kubeconfig()).success();
    lab.run(&certs, "", &lab.kubeconfig_for(NAMESPACE, "outlive-certs")).ok();
    eventually("the API server reaches it", PATIENCE, is_reached);
}

#[test]
fn the_api_server_is_left_no_connection_that_a_dead_node_could_not_close() {
    // The kernel lists a connection's local address in hex, with 01 for established.
    let is_connected = |webhook: &Webhook| {
        let std::net::SocketAddr::V4(address) = webhook.address else { panic!("the lab uses IPv4") };
        let local = format!("{:08X}:{:04X}", u32::from_ne_bytes(address.ip().octets()), address.port());
        let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
        table
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>())
            .any(|row| row[1] == local && row[3] == "01")
    };
    let cluster = TestCluster::on(Lab::start(), "--keep-connections --node-name edge-1");
    assert!(is_connected(&cluster.webhook));
    assert_eq!(cluster.webhook.metrics().sum("outlive_replica_info", &[("node", "edge-1")]), 1.0);
    drop(cluster.webhook);
    let webhook = cluster.lab.serve(OUTLIVE, "");
    eventually("no connection is left", std::time::Duration::from_secs(20), || !is_connected(&webhook));
}
