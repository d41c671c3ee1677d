//! The tests of the power drivers, and the fixture that they share.

mod agents;
mod emulators;
mod home_assistant;
mod http;
mod mock;
mod proxmox;
mod redfish;
mod shelly;
mod tasmota;
mod tls;

use std::path::PathBuf;
use std::sync::Arc;

use outlive_recover::fence::config::FenceConfig;
use outlive_recover::fence::config::device::{DeviceReading, Power, PowerDevice};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, SupportedProtocolVersion};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio_rustls::TlsAcceptor;

use super::PowerClient;

const PASSWORD: &str = "hunter2 &é";

/// Holds a folder of credentials, and calls the drivers through entries of a configuration.
struct Fixture {
    folder: TempDir,
    client: PowerClient,
}

impl Fixture {
    fn new() -> Fixture {
        let folder = TempDir::new().unwrap();
        let client = PowerClient::new(Some(folder.path().into()));
        let fixture = Fixture { folder, client };
        fixture.file("login", &format!("admin:{PASSWORD}\r\n"));
        fixture.file("wrong", "admin:hunter2");
        fixture
    }

    fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    /// Writes `NAME.crt` and `NAME.key`, for loopback, and returns the pin.
    fn certificate(&self, name: &str) -> String {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        self.file(&format!("{name}.crt"), &made.cert.pem());
        self.file(&format!("{name}.key"), &made.signing_key.serialize_pem());
        format!("{:x}", Sha256::digest(made.cert.der()))
    }

    /// Returns a server's side of TLS, which shows `CERTIFICATE.crt` and signs with `KEY.key`.
    fn acceptor(
        &self,
        certificate: &str,
        key: &str,
        version: &'static SupportedProtocolVersion,
    ) -> TlsAcceptor {
        let provider = outlive_kube::http_client::crypto_provider();
        let certificate =
            CertificateDer::from_pem_file(self.folder.path().join(format!("{certificate}.crt"))).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.folder.path().join(format!("{key}.key"))).unwrap();
        let pair = CertifiedKey::new(vec![certificate], provider.key_provider.load_private_key(key).unwrap());
        let builder =
            ServerConfig::builder_with_provider(provider.into()).with_protocol_versions(&[version]).unwrap();
        let config = builder.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(pair)));
        Arc::new(config).into()
    }

    async fn measure(&self, entry: &str) -> DeviceReading {
        let reading = self.client.read(&device(entry)).await;
        assert!(!format!("{reading:?}").contains("hunter2"), "{reading:?}");
        reading
    }

    async fn read(&self, entry: &str) -> Result<Power, String> {
        self.measure(entry).await.map(|measured| measured.power)
    }

    async fn switch(&self, entry: &str, to: Power) -> Result<(), String> {
        self.client.switch(&device(entry), to).await
    }

    async fn assert_no_proof(&self, entry: &str, cause: &str) {
        let reading = self.read(entry).await;
        assert!(
            reading.as_ref().is_err_and(|error| error.contains(cause)),
            "{entry}: {reading:?}, not {cause:?}"
        );
    }

    /// The device must be on, and must follow each command at once.
    async fn assert_goes_off_and_on(&self, entry: &str) {
        assert_eq!(self.read(entry).await, Ok(Power::On), "{entry}");
        for to in [Power::Off, Power::On] {
            assert_eq!(self.switch(entry, to).await, Ok(()), "{entry}");
            assert_eq!(self.read(entry).await, Ok(to), "{entry}");
        }
    }
}

fn device(entry: &str) -> PowerDevice {
    let mut config =
        FenceConfig::parse(&format!("{{version: 1, nodes: {{a: {{power: [{entry}]}}}}}}")).unwrap();
    config.nodes.remove("a").unwrap().power.remove(0)
}
