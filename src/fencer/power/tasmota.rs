//! Reads and switches a plug that runs Tasmota.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http::header::REFERER;
use http::{Request, StatusCode};
use outlive_model::text::quoted;
use outlive_recover::fence::config::device::{Measurement, Power};
use outlive_recover::fence::config::plug::Tasmota;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::answer::HttpAnswer;
use super::connection::CallError;
use super::credentials::Credentials;
use super::driver::{PowerDriver, TIME_TO_READ_A_FAST_DEVICE, TIME_TO_SWITCH_A_RELAY};
use super::http::HttpDevice;
use super::identity;
use super::session::DeviceSession;

const WANTS_A_LOGIN: &str = "it wants a user and a password; check its credentials";

impl PowerDriver for Tasmota {
    const TIME_TO_READ: Duration = TIME_TO_READ_A_FAST_DEVICE;
    const TIME_TO_SWITCH: Duration = TIME_TO_SWITCH_A_RELAY;

    async fn read(&self, credentials: &Credentials, _: &mut DeviceSession) -> Result<Measurement> {
        let status = run_command(self, credentials, "Status%200").await?;
        let power = relay_state(&status["StatusSTS"], self.relay())?;
        // A board with Ethernet may leave the MAC address of its Wi-Fi blank.
        let addresses = [&status["StatusNET"]["Mac"], &status["StatusNET"]["Ethernet"]["Mac"]];
        let mac = addresses.into_iter().find_map(|address| identity::mac(address.as_str()?));
        Ok(Measurement {
            name: status["Status"]["DeviceName"].as_str().map(String::from),
            identity: Some(mac.context("it gives no MAC address, so it may not run Tasmota")?),
            watts: watts(&status, self.relay(), power),
            uptime: status["StatusSTS"]["UptimeSec"].as_u64().map(Duration::from_secs),
            ..power.into()
        })
    }

    async fn switch(&self, credentials: &Credentials, _: &mut DeviceSession, to: Power) -> Result<()> {
        let argument = match to {
            Power::On => "On",
            Power::Off => "Off",
        };
        let answer = run_command(self, credentials, &format!("Power{}%20{argument}", self.relay())).await?;
        ensure!(relay_state(&answer, self.relay())? == to, "it ignored the command; is PowerLock set?");
        Ok(())
    }
}

async fn run_command(plug: &Tasmota, credentials: &Credentials, command: &str) -> Result<Value> {
    let mut path = format!("/cm?cmnd={command}");
    if let Some(login) = credentials.login(&plug.credentials)? {
        let user = utf8_percent_encode(&login.user, NON_ALPHANUMERIC);
        path += &format!("&user={user}&password={}", utf8_percent_encode(&login.password, NON_ALPHANUMERIC));
    }
    let answer = send(plug, credentials, &path).await?;
    ensure!(answer.status != StatusCode::UNAUTHORIZED, WANTS_A_LOGIN);
    let answer = answer.json()?;
    // Old firmware refuses a password with the status 200.
    ensure!(!answer["WARNING"].is_string(), WANTS_A_LOGIN);
    Ok(answer)
}

/// Unless SetOption128 is on, Tasmota wants a referrer that starts with its own IPv4 address or host name. With any
/// other referrer it runs no command, and closes the connection without an answer.
async fn send(plug: &Tasmota, credentials: &Credentials, path: &str) -> Result<HttpAnswer> {
    let request =
        |host: &str| Request::get(path).header(REFERER, format!("http://{host}/")).body(String::new());
    let mut http = HttpDevice::new(&plug.url, &plug.pin_sha256.0, &plug.ca_file, credentials)?;
    let mut other_names: Vec<String> = Vec::new();
    for address in http.resolve().await? {
        let name = address.ip().to_string();
        if address.is_ipv4() && name != plug.url.host && !other_names.contains(&name) {
            other_names.push(name);
        }
    }
    for name in other_names {
        match http.send(&request(&name)?).await {
            Err(error) if matches!(error.downcast_ref(), Some(CallError::NoAnswer(_))) => {}
            result => return result,
        }
    }
    // Behind a reverse proxy, or over IPv6, only the host name can match.
    http.send(&request(&plug.url.host)?).await
}

fn relay_state(states: &Value, relay: u32) -> Result<Power> {
    let mut state = states[format!("POWER{relay}")].as_str();
    // A plug with one relay leaves the number out.
    if state.is_none() && relay == 1 {
        state = states["POWER"].as_str();
    }
    match state {
        Some("ON") => Ok(Power::On),
        Some("OFF") => Ok(Power::Off),
        Some(other) => bail!("it answers {}, not ON or OFF; is StateText set?", quoted(other)),
        None => bail!("it gives no state of relay {relay}"),
    }
}

/// A meter counts only if it has a channel for each relay.
fn watts(status: &Value, relay: u32, power: Power) -> Option<f64> {
    let energy = &status["StatusSNS"]["ENERGY"];
    let relays = status["StatusSTS"].as_object()?.keys().filter(|key| key.starts_with("POWER")).count();
    let channels = energy["Power"].as_array().map_or(1, Vec::len);
    if channels != relays {
        return None;
    }
    // A meter gives either a list with a value for each channel, or a single value.
    let of_this_relay = |values: &Value| values.get(relay as usize - 1).unwrap_or(values).as_f64();
    // When the meter's chip stops answering, Tasmota sets all its values to zero.
    if power == Power::On && of_this_relay(&energy["Voltage"]) == Some(0.0) {
        return None;
    }
    // A meter that is wired backwards shows a negative number.
    of_this_relay(&energy["Power"]).map(f64::abs)
}
