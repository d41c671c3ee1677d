//! Reads and switches a Shelly plug or relay of any generation.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{Request, StatusCode};
use http_auth::{PasswordClient, PasswordParams};
use outlive_recover::fence::config::device::{Measurement, Power};
use outlive_recover::fence::config::plug::Shelly;
use serde_json::Value;

use super::answer::HttpAnswer;
use super::credentials::{Credentials, DeviceLogin};
use super::driver::{PowerDriver, TIME_TO_READ_A_FAST_DEVICE, TIME_TO_SWITCH_A_RELAY};
use super::http::HttpDevice;
use super::identity;
use super::session::DeviceSession;

/// These models of the first generation measure each relay. The Shelly 2 has one meter for both of its relays. The
/// Shelly 1 and 1L list a valid meter too, but it shows a number that their user has set.
const FIRST_GENERATION_WITH_METERS: [&str; 7] =
    ["SHPLG-1", "SHPLG2-1", "SHPLG-S", "SHPLG-U1", "SHSW-PM", "SHSW-25", "SHSW-44"];
/// Firmware 2.0 answers 429 for this long when it has no free nonce.
const THROTTLE: Duration = Duration::from_secs(2);

/// A plug's last request for a password.
pub struct ShellyChallenge {
    /// The plug with this MAC address sent it.
    mac: String,
    /// The client holds the nonce, and counts how often the nonce was used.
    client: PasswordClient,
}

impl PowerDriver for Shelly {
    const TIME_TO_READ: Duration = TIME_TO_READ_A_FAST_DEVICE;
    const TIME_TO_SWITCH: Duration = TIME_TO_SWITCH_A_RELAY;

    async fn read(&self, credentials: &Credentials, session: &mut DeviceSession) -> Result<Measurement> {
        let mut plug = ShellyPlug::identify(self, credentials, session).await?;
        let relay = self.relay() as usize;
        if plug.speaks_rpc {
            let status = plug.get("/rpc/Shelly.GetStatus").await?;
            let switch = &status[format!("switch:{relay}")];
            let power = relay_state(&switch["output"], relay)?;
            plug.measurement(&status["sys"], power, switch["apower"].as_f64())
        } else {
            let status = plug.get("/status").await?;
            let power = relay_state(&status["relays"][relay]["ison"], relay)?;
            let meter = &status["meters"][relay];
            let measures =
                FIRST_GENERATION_WITH_METERS.contains(&plug.model.as_str()) && meter["is_valid"] == true;
            let watts = if measures { meter["power"].as_f64() } else { None };
            plug.measurement(&status, power, watts)
        }
    }

    async fn switch(&self, credentials: &Credentials, session: &mut DeviceSession, to: Power) -> Result<()> {
        let mut plug = ShellyPlug::identify(self, credentials, session).await?;
        let relay = self.relay();
        let path = if plug.speaks_rpc {
            format!("/rpc/Switch.Set?id={relay}&on={}", to == Power::On)
        } else {
            format!("/relay/{relay}?turn={}", to.name())
        };
        plug.get(&path).await?;
        Ok(())
    }
}

fn relay_state(is_on: &Value, relay: usize) -> Result<Power> {
    let is_on = is_on.as_bool().with_context(|| format!("it gives no state of relay {relay}"))?;
    Ok(if is_on { Power::On } else { Power::Off })
}

fn mac(answer: &Value) -> Result<String> {
    answer["mac"].as_str().and_then(identity::mac).context("it gives no MAC address, so it may be no Shelly")
}

struct ShellyPlug<'a> {
    http: HttpDevice<'a>,
    login: Option<DeviceLogin>,
    challenge: &'a mut Option<Box<ShellyChallenge>>,
    mac: String,
    model: String,
    name: Option<String>,
    speaks_rpc: bool,
}

impl<'a> ShellyPlug<'a> {
    /// Asks which device has the address. This request needs no password.
    async fn identify(
        settings: &'a Shelly,
        credentials: &Credentials,
        session: &'a mut DeviceSession,
    ) -> Result<Self> {
        let mut http =
            HttpDevice::new(&settings.url, &settings.pin_sha256.0, &settings.ca_file, credentials)?;
        let login = credentials.login(&settings.credentials)?;
        let about = http.send(&Request::get("/shelly").body(String::new())?).await?.json()?;
        let mac = mac(&about)?;
        if session.shelly_challenge.as_ref().is_some_and(|challenge| challenge.mac != mac) {
            session.shelly_challenge = None;
        }
        // The first generation does not give its number.
        let generation = about["gen"].as_u64().unwrap_or(1);
        Ok(ShellyPlug {
            http,
            login,
            challenge: &mut session.shelly_challenge,
            mac,
            model: about["type"].as_str().unwrap_or_default().into(),
            name: about["name"].as_str().map(String::from),
            speaks_rpc: generation >= 2,
        })
    }

    /// `system` is the part of the status that describes the plug itself.
    fn measurement(self, system: &Value, power: Power, watts: Option<f64>) -> Result<Measurement> {
        ensure!(mac(system)? == self.mac, "two devices answer at its address");
        Ok(Measurement {
            name: self.name,
            identity: Some(self.mac),
            // A meter that is wired backwards shows a negative number.
            watts: watts.map(f64::abs),
            uptime: system["uptime"].as_u64().map(Duration::from_secs),
            ..power.into()
        })
    }

    /// Uses the last challenge for as long as the plug accepts it, because the plug has only 32 nonces.
    async fn get(&mut self, path: &str) -> Result<Value> {
        let answer = self.send_and_wait_out_a_throttle(path).await?;
        if answer.status != StatusCode::UNAUTHORIZED || self.login.is_none() {
            return answer.json();
        }
        let client = PasswordClient::try_from(answer.header(WWW_AUTHENTICATE))
            .map_err(|_| anyhow!("it asks for a kind of authentication that is neither Basic nor Digest"))?;
        ensure!(
            !self.speaks_rpc || matches!(client, PasswordClient::Digest(_)),
            "it asks for the password in the clear, which no Shelly of its generation does, so none was sent"
        );
        *self.challenge = Some(Box::new(ShellyChallenge { mac: self.mac.clone(), client }));
        self.send_and_wait_out_a_throttle(path).await?.json()
    }

    async fn send_and_wait_out_a_throttle(&mut self, path: &str) -> Result<HttpAnswer> {
        let mut answer = self.send(path).await?;
        if answer.status == StatusCode::TOO_MANY_REQUESTS {
            tokio::time::sleep(THROTTLE).await;
            answer = self.send(path).await?;
        }
        ensure!(
            answer.status != StatusCode::TOO_MANY_REQUESTS,
            "it answers HTTP 429; check its credentials, and whether another program uses up its nonces"
        );
        Ok(answer)
    }

    async fn send(&mut self, path: &str) -> Result<HttpAnswer> {
        let mut request = Request::get(path);
        if let (Some(login), Some(challenge)) = (&self.login, self.challenge.as_mut()) {
            let params = PasswordParams {
                username: &login.user,
                password: &login.password,
                uri: path,
                method: "GET",
                body: Some(&[]),
            };
            let authorization =
                challenge.client.respond(&params).map_err(|_| anyhow!("its challenge cannot be answered"))?;
            request = request.header(AUTHORIZATION, authorization);
        }
        self.http.send(&request.body(String::new())?).await
    }
}
