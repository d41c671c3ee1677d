//! Sends HTTP requests to one power device, and decides when a request may use a new connection.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail};
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_LENGTH, HOST, LOCATION};
use http::{HeaderValue, Method, Request};
use outlive_recover::fence::config::values::{CertificatePin, DeviceUrl, FileName};
use rustls::ClientConfig;

use super::answer::HttpAnswer;
use super::connection::{CallError, DeviceConnection};
use super::credentials::Credentials;
use super::tls;

/// An IPv6 address may have a zone, as in `[fe80::1%eth0]`, but a URL of reqwest may not. So reqwest gets this name,
/// together with the address that it stands for.
const NAME_FOR_AN_ADDRESS_WITH_A_ZONE: &str = "device.invalid";

pub struct HttpDevice<'a> {
    url: &'a DeviceUrl,
    tls: ClientConfig,
    /// This list is empty until `resolve` is called.
    addresses: Vec<SocketAddr>,
    /// The device has answered on this connection, and may have closed it since.
    pub kept_connection: Option<DeviceConnection>,
    /// While this number stays the same, all answers come from one device.
    pub connections_opened: u32,
}

impl<'a> HttpDevice<'a> {
    pub fn new(
        url: &'a DeviceUrl,
        pins: &[CertificatePin],
        ca_file: &Option<FileName>,
        credentials: &Credentials,
    ) -> Result<Self> {
        let tls = tls::config(pins, ca_file, credentials)?;
        Ok(HttpDevice { url, tls, addresses: Vec::new(), kept_connection: None, connections_opened: 0 })
    }

    /// Resolves the device's host name. All later requests go to the addresses that this returns.
    pub async fn resolve(&mut self) -> Result<&[SocketAddr]> {
        let host = self.url.host.trim_matches(['[', ']']);
        let addresses = tokio::net::lookup_host((host, self.url.port)).await.context("cannot connect")?;
        self.addresses = addresses.collect();
        Ok(&self.addresses)
    }

    /// Sends a request on the kept connection, or else on a new one.
    ///
    /// A device may close a kept connection at any moment, so a GET that fails on it is sent once more. That
    /// includes a Shelly's command, which names a state and never toggles. A POST that may have reached the device is
    /// never sent again.
    pub async fn send(&mut self, request: &Request<String>) -> Result<HttpAnswer> {
        match self.send_on_the_kept_connection(request).await {
            Ok(Some(answer)) => return Ok(answer),
            Ok(None) => {}
            Err(error) if error.is::<CallError>() && request.method() == Method::GET => {}
            Err(error) => return Err(error),
        }
        if self.has_a_zone() {
            self.resolve().await?;
        }
        self.connections_opened += 1;
        let connection = DeviceConnection::new(self.tls.clone(), self.host_for_reqwest(), &self.addresses)?;
        self.send_on(connection, request).await
    }

    /// Returns `None`, and sends nothing, if no connection is kept or the device has closed it.
    pub async fn send_on_the_kept_connection(
        &mut self,
        request: &Request<String>,
    ) -> Result<Option<HttpAnswer>> {
        let Some(connection) = self.kept_connection.take() else { return Ok(None) };
        match self.send_on(connection, request).await {
            Ok(answer) => Ok(Some(answer)),
            Err(error) if matches!(error.downcast_ref(), Some(CallError::AlreadyClosed)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn send_on(
        &mut self,
        connection: DeviceConnection,
        request: &Request<String>,
    ) -> Result<HttpAnswer> {
        let answer = connection.call(self.addressed(request)?).await?;
        if answer.keeps_the_connection() {
            self.kept_connection = Some(connection);
        }
        if answer.status.is_redirection() && !self.url.tls && answer.header(LOCATION).starts_with("https:") {
            bail!(
                "it redirects to HTTPS; write its \"url\" with https://, and add \"pinSha256\" or \"caFile\""
            );
        }
        Ok(answer)
    }

    fn has_a_zone(&self) -> bool {
        self.url.host.contains('%')
    }

    fn host_for_reqwest(&self) -> &str {
        if self.has_a_zone() { NAME_FOR_AN_ADDRESS_WITH_A_ZONE } else { &self.url.host }
    }

    /// Takes only the path and the query from the request's URI. A BMC supplies some of these URIs, and must not be
    /// able to lead a request to another host.
    fn addressed(&self, request: &Request<String>) -> Result<reqwest::Request> {
        let origin = DeviceUrl { host: self.host_for_reqwest().into(), ..*self.url }.origin();
        let mut url = reqwest::Url::parse(&origin).context("cannot use its \"url\"")?;
        url.set_path(request.uri().path());
        url.set_query(request.uri().query());
        let mut addressed = reqwest::Request::new(request.method().clone(), url);
        let headers = addressed.headers_mut();
        headers.clone_from(request.headers());
        headers.insert(HOST, self.url.authority().try_into()?);
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        if request.method() == Method::POST {
            headers.insert(CONTENT_LENGTH, request.body().len().into());
            *addressed.body_mut() = Some(request.body().clone().into());
        }
        Ok(addressed)
    }
}
