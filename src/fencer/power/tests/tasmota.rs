//! Tests the driver for Tasmota against a mock that follows Tasmota's source.

use std::time::Duration;

use axum::response::IntoResponse;
use http::StatusCode;
use outlive_recover::fence::config::device::{Measurement, Power};
use serde_json::{Value, json};

use super::Fixture;
use super::mock::{hang_up, header, ok, serve};

/// The state of a single relay is called `POWER`.
fn states(states: &[&str]) -> Value {
    let name = |at: usize| if states.len() == 1 { "POWER".into() } else { format!("POWER{}", at + 1) };
    states.iter().enumerate().map(|(at, state)| (name(at), *state)).collect()
}

/// Returns the answer to `Status 0`.
fn status(relays: &[&str], sensors: Value) -> Value {
    let mut state = states(relays);
    state["UptimeSec"] = 4321.into();
    json!({
        "Status": {"Module": 0, "Power": 1},
        "StatusNET": {"Hostname": "plug", "Mac": "A4:CF:12:0B:3C:7E"},
        "StatusSNS": sensors,
        "StatusSTS": state,
    })
}

/// The mock runs under `SetOption128 0`, and knows itself only as `own_name`.
async fn tasmota(relays: usize, is_locked: bool, own_name: &'static str) -> String {
    let mut relays = vec!["ON"; relays];
    serve(move |request| {
        if header(request, "referer").find(own_name) != Some("http://".len()) {
            return hang_up();
        }
        let Some(command) =
            request.uri.query().unwrap().strip_suffix("&user=admin&password=hunter2%20%26%C3%A9")
        else {
            let warning = json!({"WARNING": "Need user=<username>&password=<password>"});
            return (StatusCode::UNAUTHORIZED, ok(warning)).into_response();
        };
        if command == "cmnd=Status%200" {
            return ok(status(&relays, json!({})));
        }
        let (relay, argument) = command.strip_prefix("cmnd=Power").unwrap().split_once("%20").unwrap();
        if !is_locked {
            relays[relay.parse::<usize>().unwrap() - 1] = if argument == "On" { "ON" } else { "OFF" };
        }
        ok(states(&relays))
    })
    .await
}

fn entry(url: &str, more: &str) -> String {
    format!("tasmota: {{url: '{url}', {more}}}")
}

#[tokio::test]
async fn it_switches_its_own_relay_and_a_wrong_password_is_named() {
    let fixture = Fixture::new();
    let single = tasmota(1, false, "127.0.0.1").await;
    fixture.assert_goes_off_and_on(&entry(&single, "credentials: login")).await;
    fixture.assert_no_proof(&entry(&single, "credentials: wrong"), "wants a user and a password").await;
    fixture.assert_no_proof(&entry(&single, "credentials: login, relay: 2"), "no state of relay 2").await;

    let strip = tasmota(3, false, "127.0.0.1").await;
    fixture.switch(&entry(&strip, "credentials: login"), Power::Off).await.unwrap();
    fixture.assert_goes_off_and_on(&entry(&strip, "credentials: login, relay: 2")).await;

    let locked = entry(&tasmota(1, true, "127.0.0.1").await, "credentials: login");
    assert!(fixture.switch(&locked, Power::Off).await.unwrap_err().contains("PowerLock"));
}

#[tokio::test]
async fn under_a_dns_name_it_gets_a_referrer_that_it_knows() {
    for own_name in ["127.0.0.1", "localhost"] {
        let url = tasmota(1, false, own_name).await.replace("127.0.0.1", "localhost");
        Fixture::new().assert_goes_off_and_on(&entry(&url, "credentials: login")).await;
    }
}

async fn measure(status: Value, relay: u32) -> Measurement {
    let url = serve(move |_| ok(status.clone())).await;
    Fixture::new().measure(&entry(&url, &format!("relay: {relay}"))).await.unwrap()
}

#[tokio::test]
async fn one_answer_gives_its_state_identity_draw_and_uptime() {
    let mut status = status(&["ON"], json!({"ENERGY": {"Power": 11.5, "Voltage": 231}}));
    let expected = Measurement {
        identity: Some("a4:cf:12:0b:3c:7e".into()),
        watts: Some(11.5),
        uptime: Some(Duration::from_secs(4321)),
        ..Power::On.into()
    };
    assert_eq!(measure(status.clone(), 1).await, expected);
    status["StatusNET"] = json!({"Mac": "00:00:00:00:00:00", "Ethernet": {"Mac": "A4:CF:12:0B:3C:7E"}});
    assert_eq!(measure(status, 1).await, expected);
}

#[tokio::test]
async fn a_draw_is_only_what_a_working_meter_shows_of_this_very_relay() {
    for (relays, relay, energy, expected) in [
        (&["ON"][..], 1, json!({"Power": 0, "Voltage": 230}), Some(0.0)),
        (&["OFF"], 1, json!({"Power": 0, "Voltage": 0}), Some(0.0)),
        (&["ON"], 1, json!({"Power": -9, "Voltage": 230}), Some(9.0)),
        (&["ON", "ON"], 2, json!({"Power": [40, 7], "Voltage": 230}), Some(7.0)),
        // No meter, a meter whose chip is silent, a shared meter, and two clamps beside one relay.
        (&["ON"], 1, Value::Null, None),
        (&["ON"], 1, json!({"Power": 0, "Voltage": 0}), None),
        (&["ON", "ON"], 1, json!({"Power": 47, "Voltage": 230}), None),
        (&["ON"], 1, json!({"Power": [40, 7], "Voltage": 230}), None),
    ] {
        let measured = measure(status(relays, json!({"ENERGY": energy})), relay).await;
        assert_eq!(measured.watts, expected, "{relays:?} {energy}");
    }
}

#[tokio::test]
async fn no_answer_and_a_strange_answer_are_no_proof() {
    let fixture = Fixture::new();
    let entry = |url: &str| entry(url, "");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    fixture.assert_no_proof(&entry(&url), "no answer within 4 s").await;
    drop(silent);
    fixture.assert_no_proof(&entry(&url), "cannot connect").await;
    fixture.assert_no_proof(&format!("tasmota: {{url: '{url}', credentials: absent}}"), "\"absent\"").await;
    for (body, cause) in [
        ("OFF", "not JSON"),
        ("[]", "no state"),
        (r#"{"StatusSTS": {"POWER": "AUS"}}"#, "StateText"),
        (r#"{"StatusSTS": {"POWER": "OFF"}}"#, "no MAC address"),
        (r#"{"WARNING": "Need user"}"#, "wants a user and a password"),
    ] {
        fixture.assert_no_proof(&entry(&serve(move |_| body.into_response()).await), cause).await;
    }
    let failing = serve(|_| (StatusCode::INTERNAL_SERVER_ERROR, r#"{"POWER": "OFF"}"#).into_response()).await;
    fixture.assert_no_proof(&entry(&failing), "HTTP 500").await;
}

#[tokio::test]
async fn the_labs_plug_shows_its_identity_its_draw_and_its_uptime() {
    let fixture = Fixture::new();
    let [first, second] = [(); 2].map(|()| outlive_lab::Plug::new([127, 0, 0, 1].into(), drop));
    let measure = async |plug: &outlive_lab::Plug| fixture.measure(&plug.entry()).await.unwrap();
    let at_first = measure(&first).await;
    assert_eq!((at_first.power, at_first.watts), (Power::On, Some(12.0)));
    assert!(at_first.uptime.unwrap().as_secs() > 86_400);
    assert_ne!(measure(&second).await.identity, at_first.identity);

    first.set_watts(0.3);
    first.restart();
    first.lie_once();
    assert_eq!(measure(&first).await.power, Power::Off);
    let later = measure(&first).await;
    assert_eq!((later.power, later.watts), (Power::On, Some(0.3)));
    assert!(later.uptime.unwrap().as_secs() < 60);
    first.remove_meter();
    assert_eq!(measure(&first).await.watts, None);

    first.swap_addresses(&second);
    assert_eq!(measure(&second).await.identity, at_first.identity);
    first.lose_next_commands(1);
    assert!(fixture.switch(&second.entry(), Power::Off).await.is_err() && first.is_on());
    assert_eq!(fixture.switch(&second.entry(), Power::Off).await, Ok(()));
    assert_eq!((first.commands(), second.commands()), (vec![false], vec![]));
}
