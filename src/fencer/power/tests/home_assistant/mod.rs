//! Tests the driver `homeassistant` against a mock that follows `components/api` of Home Assistant 2026.12.

mod real;

use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{Method, StatusCode};
use outlive_recover::fence::config::device::Power;
use serde_json::{Value, json};

use super::Fixture;
use super::mock::{MockState, call, header, ok};

struct MockHomeAssistant {
    switch: Value,
    sensor: Value,
    origins: Value,
    requests: u32,
    /// A reload restores a zero after this many requests.
    reloads_after: Option<u32>,
    is_banned: bool,
    template_status: StatusCode,
    templates: u32,
}

fn state(value: &str, attributes: Value, second: u32, user: Option<&str>) -> Value {
    let time = format!("2026-12-01T03:00:{second:02}.250000+00:00");
    json!({
        "state": value, "attributes": attributes, "last_changed": time, "last_reported": time, "last_updated": time,
        "context": {"id": "01KBC", "parent_id": null, "user_id": user},
    })
}

fn origin(integration: &str, device: &str) -> Value {
    json!({"integration": integration, "device": device})
}

fn sensor(value: &str, unit: &str, second: u32) -> Value {
    state(value, json!({"unit_of_measurement": unit}), second, None)
}

fn answer(mock: &mut MockHomeAssistant, request: &Parts) -> Response {
    if mock.reloads_after == Some(mock.requests) {
        mock.switch = state("on", json!({}), 15, None);
        mock.sensor = sensor("0", "W", 15);
    }
    mock.requests += 1;
    if mock.is_banned {
        return StatusCode::FORBIDDEN.into_response();
    }
    if header(request, "authorization") != "Bearer hunter2" {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    if let Some(to) = request.uri.path().strip_prefix("/api/services/switch/turn_") {
        assert_eq!(request.method, Method::POST);
        assert_eq!(call(request).body, r#"{"entity_id":"switch.rack"}"#);
        mock.switch = state(to, json!({}), 20, Some("5f1c"));
        return ok(json!([mock.switch]));
    }
    match request.uri.path() {
        "/api/template" => {
            mock.templates += 1;
            (mock.template_status, ok(mock.origins.clone())).into_response()
        }
        "/api/states/switch.rack" => ok(mock.switch.clone()),
        "/api/states/sensor.rack" => ok(mock.sensor.clone()),
        _ => (StatusCode::NOT_FOUND, r#"{"message":"Entity not found."}"#).into_response(),
    }
}

fn entry_for(url: &str, name: &str) -> String {
    format!(
        "homeassistant: {{url: '{url}', switch: switch.{name}, powerSensor: sensor.{name}, credentials: token}}"
    )
}

async fn start() -> (Fixture, MockState<MockHomeAssistant>, String) {
    let fixture = Fixture::new();
    fixture.file("token", "hunter2\n");
    let mock = MockState::new(MockHomeAssistant {
        switch: state("on", json!({"friendly_name": "Rack"}), 0, None),
        sensor: sensor("11.5", "W", 10),
        origins: json!([origin("zha", "d1"), origin("zha", "d1")]),
        requests: 0,
        reloads_after: None,
        is_banned: false,
        template_status: StatusCode::OK,
        templates: 0,
    });
    let entry = entry_for(&mock.serve(None, answer).await, "rack");
    (fixture, mock, entry)
}

impl Fixture {
    async fn assert_doubt(&self, entry: &str, power: Power, doubt: &str) {
        let measured = self.measure(entry).await.unwrap();
        assert_eq!((measured.power, measured.watts), (power, None));
        assert!(
            measured.doubt.as_ref().is_some_and(|text| text.contains(doubt)),
            "{measured:?}, not {doubt:?}"
        );
    }
}

#[tokio::test]
async fn an_off_is_proof_once_the_sensor_has_followed() {
    let (fixture, mock, entry) = start().await;
    let measured = fixture.measure(&entry).await.unwrap();
    assert_eq!(
        (measured.name.as_deref(), measured.power, measured.watts),
        (Some("Rack"), Power::On, Some(11.5))
    );
    assert_eq!(fixture.switch(&entry, Power::Off).await, Ok(()));
    fixture.assert_doubt(&entry, Power::Off, "shows 11.5 W").await;
    mock.with(|mock| mock.sensor = sensor("0.0", "W", 27));
    let measured = fixture.measure(&entry).await.unwrap();
    assert_eq!((measured.power, measured.doubt), (Power::Off, None));
    assert_eq!(fixture.switch(&entry, Power::On).await, Ok(()));
    assert_eq!(fixture.read(&entry).await, Ok(Power::On));
}

#[tokio::test]
async fn a_sensor_must_give_power_in_a_known_unit() {
    let (fixture, mock, entry) = start().await;
    for (value, unit) in [("0.5", "kW"), ("500000", "mW"), ("-500", "W")] {
        mock.with(|mock| mock.sensor = sensor(value, unit, 10));
        assert_eq!(fixture.measure(&entry).await.unwrap().watts, Some(500.0), "{unit}");
    }
    for (value, unit, doubt) in [
        ("0", "kWh", "not power"),
        ("nan", "W", "not a number"),
        ("unknown", "W", "not a number"),
        ("unavailable", "W", "is unavailable"),
    ] {
        mock.with(|mock| mock.sensor = sensor(value, unit, 10));
        fixture.assert_doubt(&entry, Power::On, doubt).await;
    }
    fixture
        .assert_doubt(&entry.replace("sensor.rack", "sensor.rak"), Power::On, "no entity sensor.rak")
        .await;
}

#[tokio::test]
async fn a_sensor_that_may_not_be_a_measurement_gives_no_proof_and_stops_the_command() {
    let no_device = json!({"integration": "mqtt", "device": null});
    for (origins, doubt) in [
        (json!([origin("unifi", "d1"), origin("unifi", "d1")]), "comes from UniFi"),
        (json!([origin("zha", "d1"), origin("template", "d1")]), "sensor.rack comes from the integration"),
        (json!([origin("tuya", "d1"), origin("tuya", "d1")]), "switch.rack comes from the integration"),
        (json!([origin("zha", "d1"), origin("zha", "d2")]), "not belong to one device"),
        (json!([no_device, no_device]), "not belong to one device"),
        (json!("something else"), "does not say where"),
    ] {
        let (fixture, mock, entry) = start().await;
        mock.with(|mock| mock.origins = origins);
        fixture.assert_doubt(&entry, Power::On, doubt).await;
        assert!(fixture.switch(&entry, Power::Off).await.unwrap_err().contains(doubt));
        mock.with(|mock| {
            assert_eq!(mock.switch["state"], "on");
            (mock.switch, mock.sensor) = (state("off", json!({}), 20, Some("5f1c")), sensor("0", "W", 20));
        });
        fixture.assert_doubt(&entry, Power::Off, doubt).await;
    }
}

#[tokio::test]
async fn a_refused_template_gives_no_proof_but_the_machine_can_be_switched_on_again() {
    for (status, doubt, templates) in
        [(StatusCode::UNAUTHORIZED, "no administrator", 1), (StatusCode::BAD_REQUEST, "400", 3)]
    {
        let (fixture, mock, entry) = start().await;
        fixture.measure(&entry).await.unwrap();
        assert_eq!(fixture.switch(&entry, Power::Off).await, Ok(()));
        mock.with(|mock| {
            (mock.template_status, mock.templates, mock.sensor) = (status, 0, sensor("0", "W", 21))
        });
        fixture.assert_doubt(&entry, Power::Off, doubt).await;
        assert_eq!(fixture.switch(&entry, Power::On).await, Ok(()));
        fixture.assert_doubt(&entry, Power::On, doubt).await;
        assert!(fixture.switch(&entry, Power::Off).await.unwrap_err().contains(doubt));
        assert_eq!(mock.with(|mock| mock.templates), templates);
    }
}

#[tokio::test]
async fn a_switch_that_is_assumed_or_away_is_refused() {
    let (fixture, mock, entry) = start().await;
    for (value, attributes, cause) in [
        ("off", json!({"assumed_state": true}), "is optimistic"),
        ("off", json!({"restored": true}), "is unavailable"),
        ("unavailable", json!({}), "is unavailable"),
        ("standby", json!({}), "not on or off"),
    ] {
        mock.with(|mock| mock.switch = state(value, attributes, 20, Some("5f1c")));
        fixture.assert_no_proof(&entry, cause).await;
    }
    fixture.assert_no_proof(&entry.replace("switch.rack", "switch.rak"), "no entity switch.rak").await;
}

#[tokio::test]
async fn a_reload_at_any_moment_before_the_command_stops_the_command() {
    for requests in 0..8 {
        let (fixture, mock, entry) = start().await;
        mock.with(|mock| mock.reloads_after = Some(requests));
        fixture.measure(&entry).await.unwrap();
        let refusal = fixture.switch(&entry, Power::Off).await.unwrap_err();
        assert!(refusal.contains("did not see it fall"), "{requests}: {refusal}");
        assert_eq!(mock.with(|mock| mock.switch["state"].clone()), "on");
    }
}

#[tokio::test]
async fn a_refused_token_is_not_sent_again_at_once_but_a_new_one_is() {
    let (fixture, mock, entry) = start().await;
    fixture.file("token", "expired");
    for _ in 0..3 {
        fixture.assert_no_proof(&entry, "refuses the token").await;
    }
    assert_eq!(mock.with(|mock| mock.requests), 1);
    fixture.file("token", "hunter2");
    assert_eq!(fixture.read(&entry).await, Ok(Power::On));
    mock.with(|mock| mock.is_banned = true);
    fixture.assert_no_proof(&entry, "ip_bans.yaml").await;
}
