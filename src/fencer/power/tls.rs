//! Verifies a device's certificate, by a CA file or by its fingerprint.

use std::io::{self, ErrorKind};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use outlive_kube::http_client;
use outlive_model::text::quoted;
use outlive_recover::fence::config::values::{CertificatePin, DeviceUrl, FileName};
use rustls::AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use sha2::{Digest, Sha256};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::credentials::Credentials;
use super::driver::{TIME_TO_READ_A_SLOW_DEVICE, no_answer_within};

/// With no CA file and no pin, the settings trust no certificate.
pub fn config(
    pins: &[CertificatePin],
    ca_file: &Option<FileName>,
    credentials: &Credentials,
) -> Result<ClientConfig> {
    if let Some(name) = ca_file {
        return http_client::tls_trusting(authorities(name, credentials)?);
    }
    config_with(Arc::new(PinVerifier::new(pins)))
}

fn config_with(verifier: Arc<PinVerifier>) -> Result<ClientConfig> {
    Ok(http_client::tls_builder()?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth())
}

/// Returns the pin of the certificate that a device shows. The handshake trusts no certificate, so it never ends, and
/// the device gets no request.
pub async fn shown_pin(url: &DeviceUrl) -> Result<CertificatePin> {
    let host = url.host.trim_matches(['[', ']']);
    // The zone of an IPv6 address is no part of its name.
    let name = host.split_once('%').map_or(host, |(address, _)| address);
    let name = ServerName::try_from(name.to_owned()).context("cannot use its host name")?;
    let verifier = Arc::new(PinVerifier::new(&[]));
    let connector = TlsConnector::from(Arc::new(config_with(verifier.clone())?));
    let handshake = async {
        let stream = TcpStream::connect((host, url.port)).await.context("cannot connect")?;
        anyhow::Ok(connector.connect(name, stream).await.err())
    };
    let failure = tokio::time::timeout(TIME_TO_READ_A_SLOW_DEVICE, handshake).await;
    let failure = failure.map_err(|_| anyhow!(no_answer_within(TIME_TO_READ_A_SLOW_DEVICE)))??;
    match (verifier.refused.get(), failure) {
        (Some(pin), _) => Ok(pin.clone()),
        (None, Some(failure)) => bail!(explain_failed_handshake(&failure)),
        (None, None) => bail!("it shows no certificate"),
    }
}

pub fn explain_failed_handshake(error: &io::Error) -> String {
    let may_be_too_old = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        // `PinVerifier` wrote this message.
        Some(Error::General(message)) => return message.clone(),
        Some(Error::AlertReceived(HandshakeFailure | ProtocolVersion | InsufficientSecurity)) => true,
        // A key under 2048 bits gives `BadSignature` too.
        Some(Error::PeerIncompatible(_) | Error::InvalidCertificate(CertificateError::BadSignature)) => true,
        Some(_) => false,
        // Some servers close the connection and send no alert.
        None => matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset),
    };
    if !may_be_too_old {
        return format!("TLS fails: {error}");
    }
    format!(
        "TLS fails: {error}; if the device is old, update its firmware and its certificate: it needs TLS 1.2 with \
        ECDHE and AES-GCM or ChaCha20, and an RSA key needs 2048 bits"
    )
}

fn authorities(name: &FileName, credentials: &Credentials) -> Result<RootCertStore> {
    let unusable = || format!("the CA file {} must hold certificates in PEM", quoted(&name.0));
    let mut store = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(credentials.text(name)?.as_bytes()) {
        store.add(certificate.ok().with_context(unusable)?).with_context(unusable)?;
    }
    ensure!(!store.is_empty(), unusable());
    Ok(store)
}

/// Accepts exactly the pinned certificates, and ignores their names, dates and versions. On a BMC those are seldom right.
#[derive(Debug)]
struct PinVerifier {
    pins: Vec<CertificatePin>,
    algorithms: WebPkiSupportedAlgorithms,
    /// This is the pin of the first certificate that was refused.
    refused: OnceLock<CertificatePin>,
}

impl PinVerifier {
    fn new(pins: &[CertificatePin]) -> PinVerifier {
        let algorithms = http_client::crypto_provider().signature_verification_algorithms;
        PinVerifier { pins: pins.into(), algorithms, refused: OnceLock::new() }
    }

    /// rustls' own check refuses to take the key from a version 1 certificate.
    fn check_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let (_, parsed) =
            x509_parser::parse_x509_certificate(certificate).map_err(|_| CertificateError::BadEncoding)?;
        let key = &parsed.public_key().subject_public_key.data;
        let for_the_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        for algorithm in for_the_scheme.flat_map(|(_, algorithms)| *algorithms) {
            if algorithm.verify_signature(key, message, signed.signature()).is_ok() {
                return Ok(HandshakeSignatureValid::assertion());
            }
        }
        Err(CertificateError::BadSignature.into())
    }
}

impl ServerCertVerifier for PinVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _intermediates: &[CertificateDer],
        _name: &ServerName,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let shown = CertificatePin(format!("{:x}", Sha256::digest(certificate)));
        if !self.pins.contains(&shown) {
            self.refused.get_or_init(|| shown.clone());
            return Err(Error::General(format!(
                "its certificate has the SHA-256 {}, which is not pinned",
                shown.0
            )));
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
