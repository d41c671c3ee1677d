//! Tests the driver for Shelly against mocks that follow Shelly's documentation.

use std::time::{Duration, Instant};

use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use http::request::Parts;
use outlive_recover::fence::config::device::{Measurement, Power};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::mock::{MockState, header, ok, serve, then_close};
use super::{Fixture, PASSWORD};

const MAC: &str = "C45BBE78A8A4";

fn entry(url: &str, more: &str) -> String {
    format!("shelly: {{url: '{url}', {more}}}")
}

fn on_and_drawing(watts: Option<f64>) -> Measurement {
    let uptime = Some(Duration::from_secs(2268));
    Measurement { identity: Some("c4:5b:be:78:a8:a4".into()), watts, uptime, ..Power::On.into() }
}

fn challenge(text: &str) -> Response {
    (StatusCode::UNAUTHORIZED, [("www-authenticate", text)]).into_response()
}

async fn first_generation(model: &'static str, meter_is_valid: bool) -> String {
    let mut is_on = true;
    serve(move |request| {
        if request.uri == "/shelly" {
            return ok(json!({"type": model, "mac": MAC, "auth": true}));
        }
        if header(request, "authorization")
            != format!("Basic {}", BASE64_STANDARD.encode(format!("admin:{PASSWORD}")))
        {
            return challenge("Basic realm=\"Protected\"");
        }
        match request.uri.to_string().as_str() {
            "/relay/0?turn=off" => is_on = false,
            "/relay/0?turn=on" => is_on = true,
            "/status" => {
                let meters = json!([{"power": 8.25, "is_valid": meter_is_valid}]);
                return ok(
                    json!({"mac": MAC, "relays": [{"ison": is_on}], "meters": meters, "uptime": 2268}),
                );
            }
            _ => return StatusCode::NOT_FOUND.into_response(),
        }
        ok(json!({"ison": is_on, "has_timer": false}))
    })
    .await
}

#[tokio::test]
async fn the_first_generation_takes_basic_authentication() {
    let url = first_generation("SHPLG-S", true).await;
    let fixture = Fixture::new();
    fixture.assert_goes_off_and_on(&entry(&url, "credentials: login")).await;
    fixture.assert_no_proof(&entry(&url, "credentials: wrong"), "HTTP 401").await;
    fixture.assert_no_proof(&entry(&url, "credentials: login, relay: 1"), "no state of relay 1").await;
}

#[tokio::test]
async fn a_set_number_a_shared_meter_and_an_invalid_one_are_no_draw() {
    for (model, is_valid, watts) in [
        ("SHPLG-S", true, Some(8.25)),
        ("SHPLG-S", false, None),
        ("SHSW-1", true, None),
        ("SHSW-L", true, None),
        ("SHSW-21", true, None),
    ] {
        let entry = entry(&first_generation(model, is_valid).await, "credentials: login");
        assert_eq!(Fixture::new().measure(&entry).await, Ok(on_and_drawing(watts)), "{model}");
    }
}

/// This mock plays firmware 2.0, which wants each nonce's count to start at 1 and to rise.
#[derive(Default)]
struct LaterGeneration {
    is_off: bool,
    nonces_issued: u32,
    /// The count of the last nonce, unless that has expired.
    count: Option<u32>,
    throttles_until: Option<Instant>,
}

impl LaterGeneration {
    /// Checks a Digest answer as RFC 7616 says.
    fn accepts(&mut self, request: &Parts) -> bool {
        let field = |name: &str| {
            let mut fields = header(request, "authorization").trim_start_matches("Digest ").split(", ");
            let value = fields.find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
            value.unwrap_or_default().trim_matches('"')
        };
        let Some(count) = &mut self.count else { return false };
        let hash = |text: String| format!("{:x}", Sha256::digest(text));
        let secret = hash(format!("admin:shellyplus1-0:{PASSWORD}"));
        let call = hash(format!("GET:{}", request.uri));
        let (nonce, next, cnonce) = (self.nonces_issued, *count + 1, field("cnonce"));
        let is_right =
            field("response") == hash(format!("{secret}:AAA{nonce}==:{next:08x}:{cnonce}:auth:{call}"));
        if is_right {
            *count = next;
        }
        is_right
    }

    fn answer(&mut self, request: &Parts) -> Response {
        let response = match request.uri.to_string().as_str() {
            "/shelly" => ok(json!({"id": "shellyplus1-0", "mac": MAC, "gen": 2, "auth_en": true})),
            _ if !self.accepts(request) => self.issue_a_nonce(),
            "/rpc/Shelly.GetStatus" => ok(json!({
                "switch:0": {"id": 0, "output": !self.is_off, "apower": 2.7, "voltage": 227.9},
                "switch:1": {"id": 1, "output": true},
                "sys": {"mac": MAC, "uptime": 2268},
            })),
            "/rpc/Switch.Set?id=0&on=false" => {
                ok(json!({"was_on": !std::mem::replace(&mut self.is_off, true)}))
            }
            "/rpc/Switch.Set?id=0&on=true" => ok(json!({"was_on": !std::mem::take(&mut self.is_off)})),
            _ => StatusCode::NOT_FOUND.into_response(),
        };
        then_close(response)
    }

    fn issue_a_nonce(&mut self) -> Response {
        if self.throttles_until.is_some_and(|until| Instant::now() < until) {
            return StatusCode::TOO_MANY_REQUESTS.into_response();
        }
        self.nonces_issued += 1;
        self.count = Some(0);
        let nonce = self.nonces_issued;
        challenge(&format!(
            r#"Digest qop="auth", realm="shellyplus1-0", nonce="AAA{nonce}==", algorithm=SHA-256"#
        ))
    }
}

#[tokio::test]
async fn a_later_generation_gets_one_nonce_until_that_expires() {
    let plug = MockState::<LaterGeneration>::default();
    let url = plug.serve(None, LaterGeneration::answer).await;
    let fixture = Fixture::new();
    let first = entry(&url, "credentials: login");
    fixture.assert_goes_off_and_on(&first).await;
    assert_eq!(plug.with(|plug| (plug.nonces_issued, plug.count)), (1, Some(5)));

    plug.with(|plug| plug.count = None);
    assert_eq!(fixture.measure(&first).await, Ok(on_and_drawing(Some(2.7))));
    assert_eq!(plug.with(|plug| plug.nonces_issued), 2);

    assert_eq!(fixture.measure(&entry(&url, "credentials: login, relay: 1")).await, Ok(on_and_drawing(None)));
    fixture.assert_no_proof(&entry(&url, "credentials: login, relay: 2"), "no state of relay 2").await;
    fixture.assert_no_proof(&entry(&url, "credentials: wrong"), "HTTP 401").await;
}

#[tokio::test]
async fn a_throttle_is_waited_out_once_and_then_named() {
    let throttled_for = async |seconds| {
        let until = Instant::now() + Duration::from_secs(seconds);
        let plug =
            MockState::new(LaterGeneration { throttles_until: Some(until), ..LaterGeneration::default() });
        Fixture::new()
            .read(&entry(&plug.serve(None, LaterGeneration::answer).await, "credentials: login"))
            .await
    };
    let (short, long) = tokio::join!(throttled_for(2), throttled_for(600));
    assert_eq!(short, Ok(Power::On));
    assert!(long.unwrap_err().contains("uses up its nonces"));
}

#[tokio::test]
async fn no_password_follows_a_redirect_or_answers_a_later_generation_in_the_clear() {
    fn redirect() -> Response {
        (StatusCode::TEMPORARY_REDIRECT, [("location", "https://127.0.0.1/rpc")]).into_response()
    }
    fn basic() -> Response {
        challenge("Basic realm=\"Protected\"")
    }
    for (answer, cause) in [(redirect as fn() -> Response, "\"url\" with https://"), (basic, "in the clear")]
    {
        let url = serve(move |request| {
            assert_eq!(header(request, "authorization"), "");
            if request.uri == "/shelly" { ok(json!({"mac": MAC, "gen": 3})) } else { answer() }
        })
        .await;
        Fixture::new().assert_no_proof(&entry(&url, "credentials: login"), cause).await;
    }
}

#[tokio::test]
async fn a_state_from_another_plug_or_from_a_nameless_one_is_no_proof() {
    for (system, cause) in [(json!({"mac": "C45BBE000001"}), "two devices"), (json!({}), "no MAC address")] {
        let body = json!({"mac": MAC, "gen": 2, "sys": system, "switch:0": {"output": false}});
        Fixture::new().assert_no_proof(&entry(&serve(move |_| ok(body.clone())).await, ""), cause).await;
    }
}
