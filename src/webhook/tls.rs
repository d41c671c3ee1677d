//! Holds the serving certificate, and replaces it while the server runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use arc_swap::ArcSwapOption;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::sync::SetOnce;
use tokio_rustls::TlsAcceptor;

/// Polling notices the kubelet's symlink swap like any other change.
const POLL: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct ServingCertificate {
    pair: ArcSwapOption<CertifiedKey>,
    has_pair: SetOnce<()>,
    /// The last offer was broken, and the log has said so.
    failing: AtomicBool,
}

impl ServingCertificate {
    /// Reads the folder now, and again whenever its files change.
    pub fn watch(folder: PathBuf) -> Result<Arc<ServingCertificate>> {
        let first = load(&folder).context("no certificate to serve; run outlive-certs, or set --tls-dir")?;
        let certificate = Arc::new(ServingCertificate::default());
        certificate.offer(Ok(first));
        let served = certificate.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(POLL).await;
                served.offer(load(&folder));
            }
        });
        Ok(certificate)
    }

    /// Serves the pair from now on, unless it is broken.
    pub fn offer(&self, offered: Result<CertifiedKey>) {
        let was_failing = self.failing.swap(offered.is_err(), Ordering::Relaxed);
        let old = self.pair.load_full();
        match (offered, old) {
            (Ok(pair), None) => {
                self.pair.store(Some(Arc::new(pair)));
                let _ = self.has_pair.set(());
            }
            (Ok(pair), Some(old)) if pair.cert != old.cert => {
                self.pair.store(Some(Arc::new(pair)));
                tracing::info!("serving a new certificate");
            }
            (Err(error), old) if !was_failing => {
                let meanwhile = if old.is_some() { "keeping the old one" } else { "waiting for another" };
                tracing::error!(error = format!("{error:#}"), "the new certificate is broken; {meanwhile}");
            }
            _ => {}
        }
    }

    pub async fn first_pair(&self) {
        self.has_pair.wait().await;
    }

    /// Returns when the certificate expires, in seconds since 1970.
    pub fn expiry(&self) -> Option<i64> {
        let pair = self.pair.load_full()?;
        let (_, leaf) = x509_parser::parse_x509_certificate(pair.cert.first()?).ok()?;
        Some(leaf.validity().not_after.timestamp())
    }

    pub fn acceptor(self: Arc<Self>) -> Result<TlsAcceptor> {
        let builder = rustls::ServerConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()?;
        let mut config = builder.with_no_client_auth().with_cert_resolver(self);
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(TlsAcceptor::from(Arc::new(config)))
    }
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.pair.load_full()
    }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it cross-builds with a plain C compiler"
)]
fn provider() -> rustls::crypto::CryptoProvider {
    let mut provider = rustls::crypto::ring::default_provider();
    // rustls would pick P-384 whenever it is offered. ring computes P-384 slowly. The API server also sends no key
    // share for it, so each handshake would need a second hello. That matters after an outage, when the API server
    // opens many connections at once.
    provider.kx_groups.retain(|group| group.name() != rustls::NamedGroup::secp384r1);
    provider
}

fn load(folder: &Path) -> Result<CertifiedKey> {
    let read = |name: &str| {
        let file = folder.join(name);
        std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))
    };
    parse(&read("tls.crt")?, &read("tls.key")?).with_context(|| format!("in {}", folder.display()))
}

/// Reads a certificate chain and its key, both in PEM.
pub fn parse(chain: &[u8], key: &[u8]) -> Result<CertifiedKey> {
    let chain = CertificateDer::pem_slice_iter(chain)
        .collect::<Result<Vec<_>, _>>()
        .context("cannot read tls.crt")?;
    let key = PrivateKeyDer::from_pem_slice(key).context("cannot read tls.key")?;
    CertifiedKey::from_der(chain, key, &provider()).context("tls.crt and tls.key are not a pair")
}
