//! A plug that runs Tasmota.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http::header::REFERER;
use http::{Request, Response, StatusCode};
use hyper::body::Bytes;
use outlive_model::text::quoted;
use outlive_recover::fence::config::device::{Measurement, Power, Tasmota};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::credentials::Credentials;
use super::http::{Server, json};
use super::session::Session;
use super::{Driver, identity};

const WANTS_A_LOGIN: &str = "it wants a user and a password; check its credentials";

impl Driver for Tasmota {
    async fn read(&self, credentials: &Credentials, _: &mut Session) -> Result<Measurement> {
        let status = command(self, credentials, "Status%200").await?;
        let power = state(&status["StatusSTS"], self.relay())?;
        // A board with Ethernet may leave the address of its Wi-Fi blank.
        let addresses = [&status["StatusNET"]["Mac"], &status["StatusNET"]["Ethernet"]["Mac"]];
        let mac = addresses.into_iter().find_map(|address| identity::mac(address.as_str()?));
        Ok(Measurement {
            power,
            identity: Some(mac.context("it gives no MAC address")?),
            watts: watts(&status, self.relay(), power),
            uptime: status["StatusSTS"]["UptimeSec"].as_u64().map(Duration::from_secs),
        })
    }

    async fn switch(&self, credentials: &Credentials, _: &mut Session, to: Power) -> Result<()> {
        let argument = if to == Power::On { "On" } else { "Off" };
        let answer = command(self, credentials, &format!("Power{}%20{argument}", self.relay())).await?;
        ensure!(state(&answer, self.relay())? == to, "it ignored the command; is PowerLock set?");
        Ok(())
    }
}

async fn command(plug: &Tasmota, credentials: &Credentials, command: &str) -> Result<Value> {
    let mut path = format!("/cm?cmnd={command}");
    if let Some(login) = credentials.login(&plug.credentials)? {
        let user = utf8_percent_encode(&login.user, NON_ALPHANUMERIC);
        path += &format!("&user={user}&password={}", utf8_percent_encode(&login.password, NON_ALPHANUMERIC));
    }
    let answer = send(plug, credentials, &path).await?;
    ensure!(answer.status() != StatusCode::UNAUTHORIZED, WANTS_A_LOGIN);
    let answer = json(&answer)?;
    // Old firmware refuses a password with the status 200.
    ensure!(!answer["WARNING"].is_string(), WANTS_A_LOGIN);
    Ok(answer)
}

/// Unless SetOption128 is on, Tasmota answers only a referrer that starts with its own IPv4 address or host name.
async fn send(plug: &Tasmota, credentials: &Credentials, path: &str) -> Result<Response<Bytes>> {
    let request = |referrer: &str| Request::get(path).header(REFERER, format!("http://{referrer}/"));
    let mut server = Server::new(&plug.url, &plug.pin_sha256.0, &plug.ca_file, credentials)?;
    let address = server.address().await?.to_string();
    match server.send(request(&address), String::new()).await {
        // Behind a proxy, or over IPv6, only the name can match.
        Err(_) if plug.url.host != address => server.send(request(&plug.url.host), String::new()).await,
        answer => answer,
    }
}

fn state(states: &Value, relay: u32) -> Result<Power> {
    // A plug with one relay leaves the number out.
    let only_relay = states["POWER"].as_str().filter(|_| relay == 1);
    match states[format!("POWER{relay}")].as_str().or(only_relay) {
        Some("ON") => Ok(Power::On),
        Some("OFF") => Ok(Power::Off),
        Some(other) => bail!("it answers {}, not ON or OFF; is StateText set?", quoted(other)),
        None => bail!("it gives no state of relay {relay}"),
    }
}

/// A meter counts only where each relay has a channel of its own.
fn watts(status: &Value, relay: u32, power: Power) -> Option<f64> {
    let energy = &status["StatusSNS"]["ENERGY"];
    let relays = status["StatusSTS"].as_object()?.keys().filter(|key| key.starts_with("POWER")).count();
    if energy["Power"].as_array().map_or(1, Vec::len) != relays {
        return None;
    }
    let of_this_relay = |values: &Value| values.get(relay as usize - 1).unwrap_or(values).as_f64();
    // When the meter's chip stops answering, Tasmota sets all its values to zero.
    if power == Power::On && of_this_relay(&energy["Voltage"]) == Some(0.0) {
        return None;
    }
    // A meter that is wired backwards counts down.
    of_this_relay(&energy["Power"]).map(f64::abs)
}
