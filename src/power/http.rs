//! One HTTP call to a device, on a connection of its own. No proxy, cache or redirect stands in between.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_LENGTH, HOST};
use http::request::Builder;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::credentials::Credentials;
use super::tls;
use crate::recover::fence::device::{FileName, Pin, Url};

/// Proxmox lists all its guests in one answer.
const MAX_BODY: usize = 4 << 20;

pub struct Server<'a> {
    url: &'a Url,
    tls: Option<TlsConnector>,
}

impl<'a> Server<'a> {
    pub fn new(
        url: &'a Url,
        pins: &[Pin],
        ca_file: &Option<FileName>,
        credentials: &Credentials,
    ) -> Result<Self> {
        let tls =
            if url.tls { Some(Arc::new(tls::config(pins, ca_file, credentials)?).into()) } else { None };
        Ok(Server { url, tls })
    }

    pub async fn send(&self, request: Builder, body: String) -> Result<Response<Bytes>> {
        let mut request = request
            .header(HOST, self.url.authority())
            .header(ACCEPT, "application/json")
            .header(CACHE_CONTROL, "no-cache");
        if request.method_ref() == Some(&Method::POST) {
            request = request.header(CONTENT_LENGTH, body.len());
        }
        let request = request.body(body)?;
        let host = self.url.host.trim_matches(['[', ']']);
        let stream = TcpStream::connect((host, self.url.port)).await.context("cannot connect")?;
        let Some(tls) = &self.tls else { return exchange(stream, request).await };
        let stream = tls.connect(ServerName::try_from(host.to_owned())?, stream).await;
        let stream =
            stream.map_err(|error| match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::General(cause)) => anyhow!("{cause}"),
                _ => anyhow!("TLS fails: {error}"),
            })?;
        exchange(stream, request).await
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<String>,
) -> Result<Response<Bytes>> {
    // Small devices compare the names of headers letter by letter.
    let handshake =
        hyper::client::conn::http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await?;
    let answer = async move {
        let (head, body) =
            sender.send_request(request).await.context("it sent no answer in HTTP")?.into_parts();
        let body = Limited::new(body, MAX_BODY).collect().await;
        Ok(Response::from_parts(
            head,
            body.map_err(|error| anyhow!("its answer broke off: {error}"))?.to_bytes(),
        ))
    };
    // The connection ends once the sender is dropped, and its errors reach the answer too.
    tokio::join!(answer, connection).0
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
