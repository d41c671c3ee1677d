//! An HTTP server on loopback that plays a device.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use http::Request;
use http::request::Parts;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

/// The server puts this into the extensions of each request.
#[derive(Clone)]
pub struct MockCall {
    /// Connections are counted from 1.
    pub connection: u32,
    pub body: String,
}

/// A test puts this into the extensions of an answer.
#[derive(Clone)]
enum MockFault {
    Late(Duration),
    HangUp,
}

/// Returns the server's URL. The server ends with the test's runtime.
pub async fn serve(answer: impl FnMut(&Parts) -> Response + Send + 'static) -> String {
    serve_over(None, answer).await
}

pub async fn serve_over(
    tls: Option<TlsAcceptor>,
    answer: impl FnMut(&Parts) -> Response + Send + 'static,
) -> String {
    let answer = Arc::new(Mutex::new(answer));
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, port.local_addr().unwrap());
    tokio::spawn(async move {
        for connection in 1..=u32::MAX {
            let stream = port.accept().await.unwrap().0;
            let (answer, tls) = (answer.clone(), tls.clone());
            let service =
                hyper::service::service_fn(move |request| respond(request, connection, answer.clone()));
            let http = hyper::server::conn::http1::Builder::new();
            tokio::spawn(async move {
                match tls {
                    Some(tls) => {
                        let Ok(stream) = tls.accept(stream).await else { return };
                        drop(http.serve_connection(TokioIo::new(stream), service).await);
                    }
                    None => drop(http.serve_connection(TokioIo::new(stream), service).await),
                }
            });
        }
    });
    url
}

async fn respond(
    request: Request<Incoming>,
    connection: u32,
    answer: Arc<Mutex<impl FnMut(&Parts) -> Response>>,
) -> io::Result<Response> {
    let (mut head, body) = request.into_parts();
    let body = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
    head.extensions.insert(MockCall { connection, body });
    let mut response = answer.lock()(&head);
    match response.extensions_mut().remove() {
        Some(MockFault::HangUp) => return Err(io::ErrorKind::ConnectionAborted.into()),
        Some(MockFault::Late(delay)) => tokio::time::sleep(delay).await,
        None => {}
    }
    Ok(response)
}

pub fn ok(body: Value) -> Response {
    body.to_string().into_response()
}

pub fn late(delay: Duration, mut response: Response) -> Response {
    response.extensions_mut().insert(MockFault::Late(delay));
    response
}

/// Closes the connection with no answer.
pub fn hang_up() -> Response {
    let mut response = ().into_response();
    response.extensions_mut().insert(MockFault::HangUp);
    response
}

pub fn then_close(response: Response) -> Response {
    ([("connection", "close")], response).into_response()
}

pub fn header<'a>(request: &'a Parts, name: &str) -> &'a str {
    request.headers.get(name).map_or("", |value| value.to_str().unwrap())
}

pub fn call(request: &Parts) -> &MockCall {
    request.extensions.get().unwrap()
}

/// A mock's state, which its test can read and change.
#[derive(Default)]
pub struct MockState<T>(Arc<Mutex<T>>);

impl<T: Send + 'static> MockState<T> {
    pub fn new(state: T) -> MockState<T> {
        MockState(Arc::new(Mutex::new(state)))
    }

    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        action(&mut self.0.lock())
    }

    pub async fn serve(&self, tls: Option<TlsAcceptor>, answer: fn(&mut T, &Parts) -> Response) -> String {
        let state = self.0.clone();
        serve_over(tls, move |request| answer(&mut state.lock(), request)).await
    }
}
