//! One HTTP connection to a power device.
//!
//! The drivers must know which answers came over the same connection, because a new connection may lead to another
//! device. reqwest's pool replaces a closed connection without saying so. So each connection has a client of its own,
//! and that client may connect only once.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::Result;
use futures::future::BoxFuture;
use outlive_kube::http_client;
use rustls::ClientConfig;
use tower::{BoxError, Service};

use super::answer::HttpAnswer;
use super::tls;

/// Proxmox lists all its guests in one answer.
const MAX_BODY_BYTES: usize = 4 << 20;
/// A connection returns to its client's pool a moment after its last answer. The next request waits this long for it.
const TIME_TO_RETURN_TO_THE_POOL: Duration = Duration::from_millis(50);

/// The first request opens the connection. Dropping this value closes it.
pub struct DeviceConnection(reqwest::Client);

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// Nothing was sent.
    #[error("it closed the connection")]
    AlreadyClosed,
    #[error("cannot connect: {0}")]
    CannotConnect(anyhow::Error),
    #[error("{0}")]
    Handshake(String),
    #[error("it sent no answer in HTTP: {0}")]
    NoAnswer(anyhow::Error),
    #[error("its answer broke off: {0}")]
    BrokenAnswer(anyhow::Error),
}

impl DeviceConnection {
    /// If `addresses` is empty, the client resolves the host itself.
    pub fn new(tls: ClientConfig, host: &str, addresses: &[SocketAddr]) -> Result<DeviceConnection> {
        let has_connected = Arc::new(AtomicBool::new(false));
        let connect_once = move |connector| ConnectOnce { connector, has_connected: has_connected.clone() };
        let mut builder = http_client::builder(tls)
            .connector_layer(tower::layer::layer_fn(connect_once))
            // Small devices compare the names of headers letter by letter.
            .http1_title_case_headers();
        if !addresses.is_empty() {
            builder = builder.resolve_to_addrs(host, addresses);
        }
        Ok(DeviceConnection(builder.build()?))
    }

    pub async fn call(&self, request: reqwest::Request) -> Result<HttpAnswer, CallError> {
        let mut response = self.0.execute(request).await.map_err(classify)?;
        let body = http_client::read_body(&mut response, MAX_BODY_BYTES).await;
        Ok(HttpAnswer {
            body: body.map_err(CallError::BrokenAnswer)?,
            status: response.status(),
            version: response.version(),
            headers: std::mem::take(response.headers_mut()),
        })
    }
}

fn classify(error: reqwest::Error) -> CallError {
    if !error.is_connect() {
        return CallError::NoAnswer(http_client::root_cause(error));
    }
    for cause in anyhow::Chain::new(&error) {
        if let Some(CallError::AlreadyClosed) = cause.downcast_ref() {
            return CallError::AlreadyClosed;
        }
        // The TLS connector wraps the I/O error of a failed handshake in a second I/O error.
        if let Some(wrapped) = cause.downcast_ref().and_then(io::Error::get_ref)
            && let Some(handshake) = wrapped.downcast_ref::<io::Error>()
        {
            return CallError::Handshake(tls::explain_failed_handshake(handshake));
        }
    }
    CallError::CannotConnect(http_client::root_cause(error))
}

/// Wraps a client's connector, and refuses each connection after the first.
#[derive(Clone)]
struct ConnectOnce<C> {
    connector: C,
    has_connected: Arc<AtomicBool>,
}

impl<C, Address> Service<Address> for ConnectOnce<C>
where
    C: Service<Address, Error = BoxError>,
    C::Future: Send + 'static,
{
    type Response = C::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<C::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.connector.poll_ready(context)
    }

    fn call(&mut self, address: Address) -> Self::Future {
        let is_the_first = !self.has_connected.swap(true, Ordering::SeqCst);
        if is_the_first {
            return Box::pin(self.connector.call(address));
        }
        // The client waits for this call and for its pool at once, and takes whichever is ready first.
        Box::pin(async {
            tokio::time::sleep(TIME_TO_RETURN_TO_THE_POOL).await;
            Err(CallError::AlreadyClosed.into())
        })
    }
}
