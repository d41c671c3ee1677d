//! The serving certificate, read again whenever its files change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use arc_swap::ArcSwap;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

/// Polling sees the kubelet's symlink swap as it sees any other change.
const POLL: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Certificate(ArcSwap<CertifiedKey>);

impl Certificate {
    pub fn watch(folder: PathBuf) -> Result<Arc<Certificate>> {
        let first = load(&folder).context("no certificate to serve; run outlive-certs, or set --tls-dir")?;
        let certificate = Arc::new(Certificate(ArcSwap::from_pointee(first)));
        tokio::spawn(certificate.clone().reload(folder));
        Ok(certificate)
    }

    async fn reload(self: Arc<Self>, folder: PathBuf) {
        let mut failing = false;
        loop {
            tokio::time::sleep(POLL).await;
            let loaded = load(&folder);
            let was_failing = std::mem::replace(&mut failing, loaded.is_err());
            match loaded {
                Ok(pair) if pair.cert != self.0.load().cert => {
                    self.0.store(Arc::new(pair));
                    tracing::info!("serving a new certificate");
                }
                Err(error) if !was_failing => {
                    tracing::error!(
                        error = format!("{error:#}"),
                        "the new certificate is broken; keeping the old one"
                    );
                }
                _ => {}
            }
        }
    }

    /// In seconds since 1970.
    pub fn expiry(&self) -> Option<i64> {
        let pair = self.0.load();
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

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.0.load_full())
    }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it cross-builds with a plain C compiler"
)]
fn provider() -> rustls::crypto::CryptoProvider {
    let mut provider = rustls::crypto::ring::default_provider();
    // rustls would pick P-384 whenever it is offered. ring computes it slowly, and the API server, which sends
    // no key share for it, would have to say hello twice. After an outage it opens many connections at once.
    provider.kx_groups.retain(|group| group.name() != rustls::NamedGroup::secp384r1);
    provider
}

fn load(folder: &Path) -> Result<CertifiedKey> {
    let chain_file = folder.join("tls.crt");
    let key_file = folder.join("tls.key");
    let chain = CertificateDer::pem_file_iter(&chain_file)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .with_context(|| format!("cannot read {}", chain_file.display()))?;
    let key = PrivateKeyDer::from_pem_file(&key_file)
        .with_context(|| format!("cannot read {}", key_file.display()))?;
    CertifiedKey::from_der(chain, key, &provider())
        .with_context(|| format!("{} and {} are not a pair", chain_file.display(), key_file.display()))
}
