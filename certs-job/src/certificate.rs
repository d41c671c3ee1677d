//! Makes and checks certificates. Every certificate and key here is PEM text.

use std::sync::Arc;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use outlive_kube::http_client::crypto_provider;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;
use time::OffsetDateTime;

/// An API server whose clock is this far behind still accepts a new certificate.
const BACKDATE: SignedDuration = SignedDuration::from_hours(24);

/// Returns the DNS names of the Service. The API server asks for the first.
pub fn service_names(namespace: &str) -> Vec<String> {
    vec![
        format!("outlive.{namespace}.svc"),
        format!("outlive.{namespace}.svc.cluster.local"),
        format!("outlive.{namespace}"),
        "outlive".to_owned(),
    ]
}

/// A certificate and its key, as they were read. Either may be empty or damaged.
#[derive(Clone, Default, PartialEq)]
pub struct CertificatePair {
    pub certificate: String,
    pub key: String,
}

impl CertificatePair {
    pub fn expiry(&self) -> Option<Timestamp> {
        expiry(&self.certificate)
    }

    /// Whether a client that trusts `authorities` would accept a server with this pair under every name.
    pub fn serves(&self, names: &[String], authorities: &str, now: Timestamp) -> bool {
        self.verify(names, authorities, now).is_ok()
    }

    fn verify(&self, names: &[String], authorities: &str, now: Timestamp) -> Result<()> {
        let provider = Arc::new(crypto_provider());
        let leaf = CertificateDer::from_pem_slice(self.certificate.as_bytes())?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())?;
        CertifiedKey::from_der(vec![leaf.clone()], key, &provider)?;

        // rustls trusts an expired root; the API server does not.
        let authorities = unexpired([authorities], now);
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authorities.as_bytes()).flatten());
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build()?;
        let now = UnixTime::since_unix_epoch(now.as_duration().try_into()?);
        for name in names {
            verifier.verify_server_cert(&leaf, &[], &ServerName::try_from(name.as_str())?, &[], now)?;
        }
        Ok(())
    }
}

/// Returns a new serving pair, and the certificate of the new CA that signed it. The CA's key is dropped, so the CA
/// can sign nothing else.
pub fn issue(
    names: &[String],
    lifetime: SignedDuration,
    now: Timestamp,
) -> Result<(CertificatePair, String)> {
    // rcgen's default, P-384, would make each handshake several times as costly for both sides.
    issue_with(&rcgen::PKCS_ECDSA_P256_SHA256, names, lifetime, now)
}

pub fn issue_with(
    algorithm: &'static rcgen::SignatureAlgorithm,
    names: &[String],
    lifetime: SignedDuration,
    now: Timestamp,
) -> Result<(CertificatePair, String)> {
    let params = |names: &[String], subject: String| -> Result<CertificateParams> {
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, subject);
        params.not_before = OffsetDateTime::from_unix_timestamp(now.checked_sub(BACKDATE)?.as_second())?;
        params.not_after = OffsetDateTime::from_unix_timestamp(now.checked_add(lifetime)?.as_second())?;
        Ok(params)
    };

    // Several CAs share a bundle, and some clients try only the first whose subject matches.
    let mut authority = params(&[], format!("outlive CA {now}"))?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate_for(algorithm)?)?;

    let mut leaf = params(names, "outlive".to_owned())?;
    leaf.is_ca = IsCa::ExplicitNoCa;
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    leaf.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate_for(algorithm)?;
    let certificate = leaf.signed_by(&key, &authority)?.pem();
    Ok((CertificatePair { certificate, key: key.serialize_pem() }, authority.pem()))
}

/// Joins the certificates in `bundles` into one bundle, in order. It leaves out those that are damaged, expired or
/// repeated.
pub fn unexpired<'a>(bundles: impl IntoIterator<Item = &'a str>, now: Timestamp) -> String {
    let mut kept = String::new();
    for piece in bundles.into_iter().flat_map(|bundle| bundle.split_inclusive("-----END CERTIFICATE-----")) {
        let Some(start) = piece.rfind("-----BEGIN CERTIFICATE-----") else { continue };
        let block = &piece[start..];
        if expiry(block).is_some_and(|expiry| now <= expiry) && !kept.contains(block) {
            kept.push_str(block);
            kept.push('\n');
        }
    }
    kept
}

fn expiry(pem: &str) -> Option<Timestamp> {
    let der = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
    let (_, certificate) = x509_parser::parse_x509_certificate(&der).ok()?;
    Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()
}
