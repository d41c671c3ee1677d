//! An HTTP server on loopback that plays a device.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use serde_json::Value;
use tokio::net::TcpListener;

/// Returns its URL. It ends with the test's runtime.
pub async fn serve(answer: impl FnMut(&Parts) -> Response + Send + 'static) -> String {
    let answer = Arc::new(Mutex::new(answer));
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", port.local_addr().unwrap());
    let routes =
        Router::new().fallback(move |request: Parts| async move { answer.lock().unwrap()(&request) });
    tokio::spawn(async { axum::serve(port, routes).await });
    url
}

pub fn ok(body: Value) -> Response {
    body.to_string().into_response()
}

pub fn header<'a>(request: &'a Parts, name: &str) -> &'a str {
    request.headers.get(name).map_or("", |value| value.to_str().unwrap())
}
