//! HTTP calls to a device. No proxy, cache or redirect stands in between.
//!
//! A client with a pool would not do: the drivers must know which answers came over one connection.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_LENGTH, HOST, LOCATION};
use http::request::Builder;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use outlive_recover::fence::config::device::{CertificatePin, DeviceUrl, FileName};
use rustls::pki_types::ServerName;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;

use super::credentials::Credentials;
use super::tls;

/// Proxmox lists all its guests in one answer.
const MAX_BODY: usize = 4 << 20;

pub struct Server<'a> {
    url: &'a DeviceUrl,
    tls: Option<TlsConnector>,
    /// The next call uses it, if it is still open.
    pub connection: Option<Connection>,
    /// While this number stays the same, all answers come from one device.
    pub connections_opened: u32,
}

/// Dropping it closes it, also in the middle of a call.
pub struct Connection {
    sender: SendRequest<String>,
    task: JoinHandle<hyper::Result<()>>,
    peer: IpAddr,
    has_answered: bool,
}

impl<'a> Server<'a> {
    pub fn new(
        url: &'a DeviceUrl,
        pins: &[CertificatePin],
        ca_file: &Option<FileName>,
        credentials: &Credentials,
    ) -> Result<Self> {
        let tls =
            if url.tls { Some(Arc::new(tls::config(pins, ca_file, credentials)?).into()) } else { None };
        Ok(Server { url, tls, connection: None, connections_opened: 0 })
    }

    pub async fn is_connected(&mut self) -> bool {
        let Some(connection) = &mut self.connection else { return false };
        connection.sender.ready().await.is_ok()
    }

    /// The address that the next call goes to.
    pub async fn address(&mut self) -> Result<IpAddr> {
        let connection = self.take_connection().await?;
        Ok(self.connection.insert(connection).peer)
    }

    pub async fn send(&mut self, request: Builder, body: String) -> Result<Response<Bytes>> {
        let mut request = request
            .header(HOST, self.url.authority())
            .header(ACCEPT, "application/json")
            .header(CACHE_CONTROL, "no-cache");
        if request.method_ref() == Some(&Method::POST) {
            request = request.header(CONTENT_LENGTH, body.len());
        }
        let request = request.body(body)?;
        let mut connection = self.take_connection().await?;
        // A device may close a connection that it has answered on at any moment.
        let may_repeat = connection.has_answered && request.method() == Method::GET;
        let mut answer = connection.exchange(request.clone()).await;
        if answer.is_err() && may_repeat {
            connection = self.connect().await?;
            answer = connection.exchange(request).await;
        }
        let answer = answer?;
        self.connection = Some(connection);
        let location = answer.headers().get(LOCATION).map(|value| value.as_bytes()).unwrap_or_default();
        if answer.status().is_redirection() && !self.url.tls && location.starts_with(b"https:") {
            bail!(
                "it redirects to HTTPS; write its \"url\" with https://, and add \"pinSha256\" or \"caFile\""
            );
        }
        Ok(answer)
    }

    async fn take_connection(&mut self) -> Result<Connection> {
        let is_connected = self.is_connected().await;
        match self.connection.take() {
            Some(connection) if is_connected => Ok(connection),
            _ => self.connect().await,
        }
    }

    async fn connect(&mut self) -> Result<Connection> {
        self.connections_opened += 1;
        let host = self.url.host.trim_matches(['[', ']']);
        let stream = TcpStream::connect((host, self.url.port)).await.context("cannot connect")?;
        let peer = stream.peer_addr().context("cannot connect")?.ip();
        let Some(tls) = &self.tls else { return Connection::over(stream, peer).await };
        let stream = tls.connect(ServerName::try_from(host.to_owned())?, stream).await;
        Connection::over(stream.map_err(|error| tls::explain(&error))?, peer).await
    }
}

impl Connection {
    async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: IpAddr,
    ) -> Result<Connection> {
        // Small devices compare the names of headers letter by letter.
        let handshake = http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream));
        let (sender, connection) = handshake.await?;
        // The task's errors reach the answer too.
        Ok(Connection { sender, task: tokio::spawn(connection), peer, has_answered: false })
    }

    async fn exchange(&mut self, request: Request<String>) -> Result<Response<Bytes>> {
        let (head, body) =
            self.sender.send_request(request).await.context("it sent no answer in HTTP")?.into_parts();
        let body = Limited::new(body, MAX_BODY).collect().await;
        let body = body.map_err(|error| anyhow!("its answer broke off: {error}"))?;
        self.has_answered = true;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub fn check_status(answer: &Response<Bytes>) -> Result<()> {
    match answer.status() {
        status if status.is_success() => Ok(()),
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            bail!("it answers HTTP {}; check its credentials and their rights", status.as_u16())
        }
        status => bail!("it answers HTTP {}", status.as_u16()),
    }
}

pub fn json(answer: &Response<Bytes>) -> Result<Value> {
    check_status(answer)?;
    serde_json::from_slice(answer.body()).ok().context("its answer is not JSON")
}
