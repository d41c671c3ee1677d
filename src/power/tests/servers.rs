//! The answers of Redfish and Proxmox that their emulators do not give, and TLS.

use std::sync::Arc;

use axum::response::IntoResponse;
use http::StatusCode;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, SupportedProtocolVersion, version};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::Bench;
use super::mock::{ok, serve};
use crate::recover::fence::device::Power;

#[tokio::test]
async fn of_redfishs_states_only_off_counts() {
    for (state, expected) in [
        (json!("Off"), Some(Power::Off)),
        (json!("PoweringOff"), Some(Power::On)),
        (json!("Paused"), Some(Power::On)),
        (json!("off"), None),
        (Value::Null, None),
    ] {
        let url = serve(move |_| ok(json!({"PowerState": state}))).await;
        assert_eq!(Bench::new().read(&format!("redfish: {{url: '{url}', system: 1}}")).await.ok(), expected);
    }
}

async fn proxmox(quorate: u8, status: Result<Value, u16>) -> String {
    serve(move |request| match (request.uri.path(), &status) {
        ("/api2/json/cluster/status", _) => ok(json!({"data": [{"type": "cluster", "quorate": quorate}]})),
        ("/api2/json/cluster/resources", _) => {
            ok(json!({"data": [{"type": "qemu", "vmid": 100, "node": "b", "status": "stopped"}]}))
        }
        ("/api2/json/nodes/b/qemu/100/status/current", Ok(status)) => ok(json!({"data": status})),
        (_, status) => StatusCode::from_u16(status.clone().unwrap_err()).unwrap().into_response(),
    })
    .await
}

#[tokio::test]
async fn a_vm_is_off_only_on_the_word_of_its_own_host_in_a_quorum() {
    let bench = Bench::new();
    bench.file("token", "root@pam!fence=hunter2");
    let entry = |urls: &str| format!("proxmox: {{url: [{urls}], vmid: 100, credentials: token}}");
    let stopped = || Ok(json!({"status": "stopped"}));
    for (quorate, status, cause) in [
        (0, stopped(), "no quorum"),
        (1, Ok(json!({"status": "unknown"})), "\"unknown\""),
        (1, Err(500), "HTTP 500"),
        (1, Err(595), "HTTP 595"),
    ] {
        bench.assert_no_proof(&entry(&format!("'{}'", proxmox(quorate, status).await)), cause).await;
    }
    let hung = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let urls = format!("'http://{}', '{}'", hung.local_addr().unwrap(), proxmox(1, stopped()).await);
    assert_eq!(bench.read(&entry(&urls)).await, Ok(Power::Off));
}

/// Shows `bmc.crt`, signs with `KEY.key`, and says that it is off.
#[expect(deprecated, reason = "the product uses ring")]
async fn bmc_with_tls(bench: &Bench, key: &str, version: &'static SupportedProtocolVersion) -> String {
    let provider = rustls::crypto::ring::default_provider();
    let certificate = CertificateDer::from_pem_file(bench.0.path().join("bmc.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(bench.0.path().join(format!("{key}.key"))).unwrap();
    let pair = CertifiedKey::new(vec![certificate], provider.key_provider.load_private_key(key).unwrap());
    let builder =
        ServerConfig::builder_with_provider(provider.into()).with_protocol_versions(&[version]).unwrap();
    let config = builder.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(pair)));
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", port.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let Ok(mut stream) = acceptor.accept(port.accept().await.unwrap().0).await else { continue };
            assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
            stream.write_all(b"HTTP/1.0 200 OK\r\n\r\n{\"PowerState\": \"Off\"}").await.unwrap();
            stream.shutdown().await.unwrap();
        }
    });
    url
}

#[tokio::test]
async fn tls_needs_the_pinned_or_issued_certificate_and_its_key() {
    let bench = Bench::new();
    let pin = bench.certificate("bmc");
    let other = bench.certificate("other");
    let entry = |url: &str, trust: &str| format!("redfish: {{url: '{url}', system: 1, {trust}}}");
    for version in [&version::TLS12, &version::TLS13] {
        let url = bmc_with_tls(&bench, "bmc", version).await;
        for trust in [&format!("pinSha256: ['{other}', '{}']", pin.to_uppercase()), "caFile: bmc.crt"] {
            assert_eq!(bench.read(&entry(&url, trust)).await, Ok(Power::Off));
        }
        bench.assert_no_proof(&entry(&url, &format!("pinSha256: '{other}'")), &pin).await;
        bench.assert_no_proof(&entry(&url, "caFile: other.crt"), "TLS fails").await;
        bench.assert_no_proof(&entry(&url, "caFile: login"), "certificates in PEM").await;

        let impostor = bmc_with_tls(&bench, "other", version).await;
        bench.assert_no_proof(&entry(&impostor, &format!("pinSha256: '{pin}'")), "BadSignature").await;
    }
}
