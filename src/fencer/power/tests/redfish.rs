//! Tests what Redfish's emulator cannot play: slow, busy, replaced and nameless BMCs.

use std::time::Duration;

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;
use outlive_recover::fence::config::device::Power;
use serde_json::{Value, json};

use super::Fixture;
use super::mock::{MockState, call, hang_up, late, ok, serve, then_close};

const UUID: &str = "38947555-7742-3448-3784-823347823834";
const OTHER_UUID: &str = "4c4c4544-0051-3410-8051-b5c04f375931";

#[derive(Default)]
struct MockBmc {
    systems: Vec<&'static str>,
    uuid: Value,
    is_off: bool,
    delay: Duration,
    busy_for: u32,
    /// The BMC has forgotten every connection up to this number.
    forgotten: u32,
    closes_each_connection: bool,
    /// Each call starts with the number of its connection.
    calls: Vec<String>,
}

impl MockBmc {
    async fn start() -> (MockState<MockBmc>, String) {
        let bmc = MockState::new(MockBmc { systems: vec!["1"], uuid: UUID.into(), ..MockBmc::default() });
        let url = bmc.serve(None, MockBmc::answer).await;
        (bmc, format!("redfish: {{url: '{url}'}}"))
    }

    fn answer(&mut self, request: &Parts) -> Response {
        let call = call(request);
        if call.connection <= self.forgotten {
            return hang_up();
        }
        if self.busy_for > 0 {
            self.busy_for -= 1;
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        let path = request.uri.path().strip_prefix("/redfish/v1/").unwrap();
        self.calls.push(format!("{} {} {path}", call.connection, request.method));
        let path_of = |name: &str| format!("/redfish/v1/Systems/{name}");
        let response = match path.split('/').collect::<Vec<_>>()[..] {
            ["Systems"] => {
                let members = self.systems.iter().map(|name| json!({"@odata.id": path_of(name)}));
                ok(json!({"Members": Value::from_iter(members)}))
            }
            ["Systems", name] if self.systems.contains(&name) => ok(json!({
                "Id": name,
                "Name": "System",
                "UUID": self.uuid,
                "PowerState": if self.is_off { "Off" } else { "On" },
                "Actions": {"#ComputerSystem.Reset": {"target": path_of(name) + "/Reset"}},
            })),
            ["Systems", _, "Reset"] => {
                self.is_off = call.body == r#"{"ResetType":"ForceOff"}"#;
                StatusCode::NO_CONTENT.into_response()
            }
            _ => StatusCode::NOT_FOUND.into_response(),
        };
        late(self.delay, if self.closes_each_connection { then_close(response) } else { response })
    }
}

#[tokio::test]
async fn only_the_power_state_off_counts_as_off() {
    for (state, expected) in [
        (json!("Off"), Some(Power::Off)),
        (json!("PoweringOff"), Some(Power::On)),
        (json!("Paused"), Some(Power::On)),
        (json!("off"), None),
        (Value::Null, None),
    ] {
        let url = serve(move |_| ok(json!({"PowerState": state}))).await;
        assert_eq!(
            Fixture::new().read(&format!("redfish: {{url: '{url}', system: 1}}")).await.ok(),
            expected
        );
    }
}

#[tokio::test]
async fn after_the_first_reading_each_reading_and_switch_is_one_call_on_one_connection() {
    let (bmc, entry) = MockBmc::start().await;
    Fixture::new().assert_goes_off_and_on(&entry).await;
    let (read, reset) = ("1 GET Systems/1", "1 POST Systems/1/Reset");
    assert_eq!(bmc.with(|bmc| bmc.calls.clone()), ["1 GET Systems", read, reset, read, reset, read]);
}

#[tokio::test]
async fn a_bmc_that_is_busy_or_slow_or_drops_its_connections_is_read_and_switched() {
    let fixture = Fixture::new();
    let (bmc, entry) = MockBmc::start().await;
    assert_eq!(fixture.read(&entry).await, Ok(Power::On));
    bmc.with(|bmc| (bmc.forgotten, bmc.busy_for, bmc.delay) = (1, 1, Duration::from_secs(4)));
    assert_eq!(fixture.read(&entry).await, Ok(Power::On));
    assert_eq!(bmc.with(|bmc| bmc.calls.clone()), ["1 GET Systems", "1 GET Systems/1", "2 GET Systems/1"]);

    bmc.with(|bmc| (bmc.delay, bmc.closes_each_connection) = (Duration::ZERO, true));
    fixture.assert_goes_off_and_on(&entry).await;
    bmc.with(|bmc| bmc.busy_for = 100);
    fixture.assert_no_proof(&entry, "HTTP 503").await;
}

#[tokio::test]
async fn another_bmc_at_the_address_gets_no_command_and_no_path_of_the_first() {
    let fixture = Fixture::new();
    let (bmc, entry) = MockBmc::start().await;
    bmc.with(|bmc| bmc.closes_each_connection = true);
    assert_eq!(fixture.measure(&entry).await.unwrap().identity.unwrap(), UUID);

    bmc.with(|bmc| bmc.uuid = OTHER_UUID.into());
    for _ in 0..2 {
        assert!(fixture.switch(&entry, Power::Off).await.unwrap_err().contains("no command was sent"));
    }
    assert!(!bmc.with(|bmc| bmc.is_off));
    assert_eq!(fixture.measure(&entry).await.unwrap().identity.unwrap(), OTHER_UUID);

    bmc.with(|bmc| bmc.systems = vec!["Self"]);
    assert_eq!(fixture.read(&entry).await, Ok(Power::On));
    bmc.with(|bmc| (bmc.systems, bmc.uuid) = (vec!["Self", "Second"], UUID.into()));
    fixture.assert_no_proof(&entry, "several systems").await;
}

#[tokio::test]
async fn without_a_uuid_a_path_lasts_as_long_as_its_connection() {
    let fixture = Fixture::new();
    let (bmc, entry) = MockBmc::start().await;
    bmc.with(|bmc| bmc.uuid = Value::Null);
    fixture.assert_goes_off_and_on(&entry).await;
    assert_eq!(bmc.with(|bmc| bmc.calls.len()), 6);

    // A slow BMC has time for only two requests, so none may be spent on the old path.
    bmc.with(|bmc| (bmc.forgotten, bmc.calls) = (1, Vec::new()));
    assert_eq!(fixture.read(&entry).await, Ok(Power::On));
    assert_eq!(bmc.with(|bmc| bmc.calls.clone()), ["2 GET Systems", "2 GET Systems/1"]);

    bmc.with(|bmc| (bmc.forgotten, bmc.systems) = (2, vec!["1", "2"]));
    fixture.assert_no_proof(&entry, "several systems").await;
}

#[tokio::test]
async fn a_placeholder_is_no_identity_and_a_lost_identity_is_no_proof() {
    let fixture = Fixture::new();
    let (bmc, entry) = MockBmc::start().await;
    for (given, expected) in [
        ("00000000-0000-0000-0000-000000000000", None),
        ("FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF", None),
        ("11111111-1111-1111-1111-111111111111", None),
        ("03000200-0400-0500-0006-000700080009", None),
        ("To be filled by O.E.M.", None),
        ("00000000-0000-0000-0000-AC1F6B0B3C7E", Some("00000000-0000-0000-0000-ac1f6b0b3c7e")),
        ("4C4C4544005134108051B5C04F375931", Some(OTHER_UUID)),
    ] {
        bmc.with(|bmc| bmc.uuid = given.into());
        assert_eq!(fixture.measure(&entry).await.unwrap().identity.as_deref(), expected, "{given}");
    }
    bmc.with(|bmc| (bmc.uuid, bmc.is_off) = (Value::Null, true));
    fixture.assert_no_proof(&entry, "now gives none").await;
}

#[tokio::test]
async fn only_the_last_32_bmcs_keep_their_connections() {
    let fixture = Fixture::new();
    let mut bmcs = Vec::new();
    for _ in 0..33 {
        let (bmc, entry) = MockBmc::start().await;
        fixture.read(&entry).await.unwrap();
        bmcs.push((bmc, entry));
    }
    for (at, expected) in [(1, "1 GET Systems/1"), (0, "2 GET Systems/1")] {
        let (bmc, entry) = &bmcs[at];
        fixture.read(entry).await.unwrap();
        assert_eq!(bmc.with(|bmc| bmc.calls[2..].to_vec()), [expected]);
    }
}

#[tokio::test]
async fn a_pikvms_power_led_is_no_proof() {
    for id in ["0", "SwitchPort2"] {
        let url = serve(move |_| ok(json!({"Id": id, "HostName": "kvm", "PowerState": "Off"}))).await;
        Fixture::new()
            .assert_no_proof(&format!("redfish: {{url: '{url}', system: '{id}'}}"), "power LED")
            .await;
    }
    let url = serve(|_| ok(json!({"Id": "0", "Name": "Computer System", "PowerState": "Off"}))).await;
    assert_eq!(Fixture::new().read(&format!("redfish: {{url: '{url}', system: 0}}")).await, Ok(Power::Off));
}

#[tokio::test]
async fn a_password_is_never_sent_over_http() {
    let fixture = Fixture::new();
    let (bmc, entry) = MockBmc::start().await;
    let entry = entry.replace('}', ", credentials: login}");
    fixture.assert_no_proof(&entry, "\"url\" with https://").await;
    assert!(fixture.switch(&entry, Power::Off).await.unwrap_err().contains("in the clear"));
    assert!(bmc.with(|bmc| bmc.calls.is_empty()));
}
