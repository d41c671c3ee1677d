//! The floor is the least that a webhook can cost. It reads the body with outlive's TLS and HTTP stack, and sends a
//! fixed patch.

#[path = "../../src/webhook/body.rs"]
mod body;
#[path = "../../src/runtime/listener.rs"]
mod listener;
#[path = "../../src/runtime/threads.rs"]
mod threads;
#[path = "../../src/webhook/tls.rs"]
#[expect(dead_code, reason = "the floor has no metrics")]
mod tls;

use std::sync::LazyLock;

use axum::body::Body;
use base64::prelude::{BASE64_STANDARD, Engine};

/// outlive uses the same allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PATCH: &str = r#"[{"op":"replace","path":"/spec/tolerations/0/tolerationSeconds","value":30},{"op":"replace","path":"/spec/tolerations/1/tolerationSeconds","value":30},{"op":"add","path":"/metadata/annotations","value":{"outlive.dev/tuned":"{\"version\":1,\"notReady\":30,\"unreachable\":30}"}}]"#;

/// The API server wants its uid back, and writes it within this many bytes of the start.
const HEAD: usize = 200;
const UID_LENGTH: usize = 36;

async fn answer(body: Body) -> ([(&'static str, &'static str); 1], String) {
    static BUDGET: LazyLock<body::BodyLimiter> = LazyLock::new(body::BodyLimiter::default);
    static ENCODED: LazyLock<String> = LazyLock::new(|| BASE64_STANDARD.encode(PATCH));
    let held = BUDGET.read(body).await.unwrap();
    let head = String::from_utf8_lossy(&held.bytes()[..HEAD]);
    let uid = &head.split_once(r#""uid":""#).unwrap().1[..UID_LENGTH];
    let patch = &*ENCODED;
    let response = format!(r#"{{"uid":"{uid}","allowed":true,"patchType":"JSONPatch","patch":"{patch}"}}"#);
    (
        [("content-type", "application/json")],
        format!(r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{response}}}"#),
    )
}

pub fn serve(address: &str, tls_dir: &str) {
    threads::start().unwrap().block_on(listen(address, tls_dir));
}

async fn listen(address: &str, tls_dir: &str) {
    let acceptor = tls::ServingCertificate::watch(tls_dir.into()).unwrap().acceptor().unwrap();
    let socket = tokio::net::TcpListener::bind(address).await.unwrap();
    let routes = axum::Router::new().route("/mutate", axum::routing::post(answer));
    listener::serve(socket, Some(acceptor), routes, std::future::pending()).await;
}
