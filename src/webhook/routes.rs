//! Defines the HTTP routes that take reviews.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use http::header::{CONNECTION, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use outlive_prevent::admission::{ReviewOutcome, WebhookKind};

use super::WebhookServer;

type ServerState = State<Arc<WebhookServer>>;

pub fn reviews(server: Arc<WebhookServer>) -> Router {
    let only_post = (StatusCode::METHOD_NOT_ALLOWED, "send an AdmissionReview with POST\n");
    Router::new()
        .route("/mutate", post(|State(server): ServerState, body| review(server, WebhookKind::Mutate, body)))
        .route(
            "/validate",
            post(|State(server): ServerState, body| review(server, WebhookKind::Validate, body)),
        )
        .method_not_allowed_fallback(async move || only_post)
        .fallback((StatusCode::NOT_FOUND, "this port serves /mutate and /validate\n"))
        .with_state(server)
}

async fn review(server: Arc<WebhookServer>, hook: WebhookKind, body: Body) -> Response {
    let mut response = respond(&server, hook, body).await;
    if response.status() != StatusCode::OK {
        server.metrics.review(hook, None, ReviewOutcome::Refused);
    }
    // The API server would keep the connection for 90 s, and a dead node cannot close it. The next call on that
    // connection would time out and fail open. That call is likely to be for a Pod that replaces one of the dead
    // node's.
    if !server.keeps_connections || !server.readiness.is_ready() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn respond(server: &WebhookServer, hook: WebhookKind, body: Body) -> Response {
    let body = match server.body_limiter.read(body).await {
        Ok(body) => body,
        Err(rejection) => return rejection.into_response(),
    };
    match server.answer(hook, body.bytes()).await {
        Ok(json) => ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], json).into_response(),
        Err(cause) => (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {cause}\n")).into_response(),
    }
}
