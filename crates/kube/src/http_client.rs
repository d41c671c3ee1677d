//! Builds the HTTP client for each server that is not the API server: power devices, the monitor's hook, and an
//! OIDC issuer.

use anyhow::{Result, anyhow, ensure};
use reqwest::{ClientBuilder, Response, redirect, retry};
use rustls::crypto::CryptoProvider;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};

/// Starts a client that sends each request once, and only to the server that the request names.
///
/// reqwest would otherwise take a proxy from the environment, follow redirects, and repeat some requests. Below
/// reqwest, hyper still moves a request to another connection, but only if no byte of it was written.
///
/// The client has no time limit. Each caller limits its whole call, and a dropped call closes its connection.
pub fn builder(tls: ClientConfig) -> ClientBuilder {
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .http1_only()
        .no_proxy()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but the whole workspace is built with it"
)]
pub fn crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Starts the TLS settings of a client. The caller adds which certificates to trust.
pub fn tls_builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    Ok(ClientConfig::builder_with_provider(crypto_provider().into()).with_safe_default_protocol_versions()?)
}

pub fn tls_trusting(authorities: RootCertStore) -> Result<ClientConfig> {
    Ok(tls_builder()?.with_root_certificates(authorities).with_no_client_auth())
}

/// Reads a whole body, and fails as soon as it is longer than `max_bytes`.
pub async fn read_body(response: &mut Response, max_bytes: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(root_cause)? {
        ensure!(body.len() + chunk.len() <= max_bytes, "the body is longer than {max_bytes} bytes");
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Returns only the cause of a failed call. reqwest's own message quotes the URL, which may hold a secret.
pub fn root_cause(error: reqwest::Error) -> anyhow::Error {
    anyhow!("{}", anyhow::Error::from(error.without_url()).root_cause())
}
