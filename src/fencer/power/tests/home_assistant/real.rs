//! Tests the driver against the real Home Assistant, in a network namespace that has only loopback.
//!
//! ```sh
//! scripts/install-home-assistant.sh FOLDER
//! OUTLIVE_HOME_ASSISTANT=FOLDER cargo test --lib home_assistant -- --ignored
//! ```

use std::time::{Duration, Instant};

use outlive_recover::fence::config::device::{DeviceReading, Measurement, Power};
use outlive_recover::fence::config::values::DeviceUrl;
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use super::entry_for;
use crate::fencer::power::credentials::Credentials;
use crate::fencer::power::http::HttpDevice;
use crate::fencer::power::tests::Fixture;

const URL: &str = "http://127.0.0.1:8123";
const IN_A_NAMESPACE: &str = "OUTLIVE_TEST_IS_IN_A_NAMESPACE";

struct RealHomeAssistant {
    fixture: Fixture,
    process: Child,
}

/// Home Assistant takes long to start, so one test goes through all scenes.
#[tokio::test]
#[ignore = "needs Home Assistant"]
async fn only_a_real_power_off_is_proof() {
    if std::env::var_os(IN_A_NAMESPACE).is_none() {
        return run_again_in_a_namespace().await;
    }
    let mut home = RealHomeAssistant::start().await;
    a_late_sensor_gives_proof(&home).await;
    a_power_loss_gives_proof(&home).await;
    a_sensor_that_is_not_the_plugs_own_gives_no_proof(&home).await;
    an_optimistic_or_unavailable_switch_is_refused(&home).await;
    a_reload_after_the_command_gives_no_proof(&home).await;
    a_restart_after_the_command_gives_no_proof(&mut home).await;
    home.fixture.file("wrong-token", "hunter2");
    let with_token =
        |token: &str| entry_for(URL, "plug").replace("credentials: token", &format!("credentials: {token}"));
    home.fixture.assert_no_proof(&with_token("wrong-token"), "refuses the token").await;
    home.fixture.assert_doubt(&with_token("user-token"), Power::On, "no administrator").await;
}

async fn a_late_sensor_gives_proof(home: &RealHomeAssistant) {
    let plug = entry_for(URL, "plug");
    home.await_measurement(&plug, |measured| measured.watts == Some(12.0)).await;
    home.switch(&plug, Power::Off).await;
    // A report of the same value is what a stale sensor gives.
    home.call("homeassistant/update_entity", json!({"entity_id": "sensor.plug"})).await;
    home.fixture.assert_doubt(&plug, Power::Off, "shows 12.0 W").await;
    home.set_number("kilowatts", 0.0).await;
    home.await_measurement(&plug, is_proof).await;
    home.switch(&plug, Power::On).await;
    home.fixture.assert_doubt(&plug, Power::On, "did not see it fall").await;
}

async fn a_power_loss_gives_proof(home: &RealHomeAssistant) {
    let plug = entry_for(URL, "plug");
    for (kilowatts, watts) in [(0.012, 12.0), (0.0, 0.0)] {
        home.set_number("kilowatts", kilowatts).await;
        home.await_measurement(&plug, |measured| measured.watts == Some(watts)).await;
    }
    // The zero must be too old to pass for a result of the command.
    tokio::time::sleep(Duration::from_secs(2)).await;
    home.switch(&plug, Power::Off).await;
    home.await_measurement(&plug, is_proof).await;
    home.switch(&plug, Power::On).await;
}

async fn a_sensor_that_is_not_the_plugs_own_gives_no_proof(home: &RealHomeAssistant) {
    for (sensor, doubt) in
        [("sensor.template", "is a template"), ("sensor.remembered", "not belong to one device")]
    {
        home.fixture
            .assert_doubt(&entry_for(URL, "plug").replace("sensor.plug", sensor), Power::On, doubt)
            .await;
    }
}

async fn an_optimistic_or_unavailable_switch_is_refused(home: &RealHomeAssistant) {
    let plug = entry_for(URL, "plug");
    home.fixture.assert_no_proof(&plug.replace("switch.plug", "switch.optimistic"), "is optimistic").await;
    home.call("input_boolean/turn_off", json!({"entity_id": "input_boolean.reachable"})).await;
    home.await_reading(&plug, |reading| {
        reading.as_ref().is_err_and(|cause| cause.contains("is unavailable"))
    })
    .await;
    home.call("input_boolean/turn_on", json!({"entity_id": "input_boolean.reachable"})).await;
}

async fn a_reload_after_the_command_gives_no_proof(home: &RealHomeAssistant) {
    let plug = command_off_and_store_a_zero(home).await;
    home.call("homeassistant/reload_config_entry", json!({"entity_id": "switch.remembered"})).await;
    assert_is_restored(home, &plug).await;
}

async fn a_restart_after_the_command_gives_no_proof(home: &mut RealHomeAssistant) {
    let plug = command_off_and_store_a_zero(home).await;
    home.restart().await;
    assert_is_restored(home, &plug).await;
}

/// The driver sees the draw and its own command, and does not read the zero before Home Assistant restores it.
async fn command_off_and_store_a_zero(home: &RealHomeAssistant) -> String {
    let plug = entry_for(URL, "remembered");
    home.set_number("remembered", 12.0).await;
    home.switch(&plug, Power::On).await;
    home.await_measurement(&plug, |measured| measured.watts == Some(12.0)).await;
    home.switch(&plug, Power::Off).await;
    home.set_number("remembered", 0.0).await;
    plug
}

/// The driver reads nothing until both entities are back, so it never sees them unavailable.
async fn assert_is_restored(home: &RealHomeAssistant, plug: &str) {
    home.await_state("switch.remembered", "off").await;
    home.await_state("sensor.remembered", "0.0").await;
    home.fixture.assert_doubt(plug, Power::Off, "may be a restored state").await;
}

fn is_proof(measured: &Measurement) -> bool {
    measured.power == Power::Off && measured.doubt.is_none()
}

/// Home Assistant listens on every address if it cannot use its configured one, so it never runs outside a namespace.
async fn run_again_in_a_namespace() {
    let test = std::thread::current().name().unwrap().to_owned();
    let output = Command::new("unshare")
        .args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args([&test, "--exact", "--ignored"])
        .env(IN_A_NAMESPACE, "1")
        .output()
        .await
        .expect("the test needs unshare and ip");
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}

impl RealHomeAssistant {
    async fn start() -> RealHomeAssistant {
        let fixture = Fixture::new();
        fixture.file("configuration.yaml", include_str!("configuration.yaml"));
        fixture.file("start.py", include_str!("start.py"));
        std::fs::create_dir_all(fixture.folder.path().join("custom_components/tplink")).unwrap();
        for (name, text) in [
            ("manifest.json", include_str!("plug/manifest.json")),
            ("__init__.py", include_str!("plug/__init__.py")),
            ("config_flow.py", include_str!("plug/config_flow.py")),
            ("switch.py", include_str!("plug/switch.py")),
            ("sensor.py", include_str!("plug/sensor.py")),
        ] {
            fixture.file(&format!("custom_components/tplink/{name}"), text);
        }
        let home = RealHomeAssistant { process: Self::spawn(&fixture), fixture };
        home.await_state("switch.plug", "on").await;
        home
    }

    fn spawn(fixture: &Fixture) -> Child {
        let installed = std::env::var("OUTLIVE_HOME_ASSISTANT")
            .expect("OUTLIVE_HOME_ASSISTANT names the folder of scripts/install-home-assistant.sh");
        let log = std::fs::File::create(fixture.folder.path().join("log")).unwrap();
        let mut command = Command::new(format!("{installed}/python/bin/python"));
        command
            .arg("start.py")
            .current_dir(fixture.folder.path())
            .stderr(log)
            .kill_on_drop(true)
            .spawn()
            .unwrap()
    }

    /// Home Assistant saves the states to restore when it gets SIGTERM.
    async fn restart(&mut self) {
        let stop = format!("kill {}", self.process.id().unwrap());
        assert!(Command::new("sh").args(["-c", &stop]).status().await.unwrap().success());
        self.process.wait().await.unwrap();
        self.process = Self::spawn(&self.fixture);
    }

    async fn request(&self, request: http::request::Builder, body: String) -> anyhow::Result<Value> {
        let token = std::fs::read_to_string(self.fixture.folder.path().join("token"))?;
        let url = DeviceUrl { tls: false, host: "127.0.0.1".into(), port: 8123 };
        let request = request.header("authorization", format!("Bearer {token}")).body(body)?;
        HttpDevice::new(&url, &[], &None, &Credentials::new(None))?.send(&request).await?.json()
    }

    async fn call(&self, service: &str, data: Value) {
        self.request(http::Request::post(format!("/api/services/{service}")), data.to_string())
            .await
            .unwrap();
    }

    async fn set_number(&self, name: &str, value: f64) {
        let data = json!({"entity_id": format!("input_number.{name}"), "value": value});
        self.call("input_number/set_value", data).await;
    }

    async fn switch(&self, entry: &str, to: Power) {
        assert_eq!(self.fixture.switch(entry, to).await, Ok(()));
        self.await_measurement(entry, |measured| measured.power == to).await;
    }

    async fn await_state(&self, entity: &str, expected: &str) {
        let read = async || {
            let state =
                self.request(http::Request::get(format!("/api/states/{entity}")), String::new()).await;
            state.map(|state| state["state"].clone())
        };
        self.eventually(read, |state| state.as_ref().is_ok_and(|state| state == expected)).await;
    }

    async fn await_measurement(&self, entry: &str, is_expected: impl Fn(&Measurement) -> bool) {
        self.await_reading(entry, |reading| reading.as_ref().is_ok_and(&is_expected)).await;
    }

    async fn await_reading(&self, entry: &str, is_expected: impl Fn(&DeviceReading) -> bool) {
        self.eventually(async || self.fixture.measure(entry).await, is_expected).await;
    }

    async fn eventually<T: std::fmt::Debug>(
        &self,
        read: impl AsyncFn() -> T,
        is_expected: impl Fn(&T) -> bool,
    ) {
        let deadline = Instant::now() + outlive_lab::PATIENCE;
        loop {
            let value = read().await;
            if is_expected(&value) {
                return;
            }
            let log = std::fs::read_to_string(self.fixture.folder.path().join("log")).unwrap_or_default();
            assert!(Instant::now() < deadline, "the last answer was {value:?}\n{log}");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}
