//! A Shelly plug or relay, of any generation.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{Request, Response, StatusCode};
use http_auth::{PasswordClient, PasswordParams};
use hyper::body::Bytes;
use outlive_recover::fence::config::device::{Measurement, Power, Shelly};
use serde_json::Value;

use super::credentials::{Credentials, Login};
use super::http::{Server, json};
use super::session::{Challenge, Session};
use super::{Driver, identity};

/// The models of the first generation that measure each relay. The Shelly 2 has one meter for both of its relays. The
/// Shelly 1 and 1L list a valid meter too, but it shows a number that their user has set.
const FIRST_GENERATION_WITH_METERS: [&str; 7] =
    ["SHPLG-1", "SHPLG2-1", "SHPLG-S", "SHPLG-U1", "SHSW-PM", "SHSW-25", "SHSW-44"];
/// Firmware 2.0 answers 429 for this long when it has no free nonce.
const THROTTLE: Duration = Duration::from_secs(2);

impl Driver for Shelly {
    async fn read(&self, credentials: &Credentials, session: &mut Session) -> Result<Measurement> {
        let mut plug = Plug::greet(self, credentials, session).await?;
        let relay = self.relay() as usize;
        let status = plug.get(if plug.speaks_rpc { "/rpc/Shelly.GetStatus" } else { "/status" }).await?;
        let (system, is_on, watts) = if plug.speaks_rpc {
            let switch = &status[format!("switch:{relay}")];
            (&status["sys"], &switch["output"], switch["apower"].as_f64())
        } else {
            let meter = &status["meters"][relay];
            let measures = FIRST_GENERATION_WITH_METERS.contains(&&*plug.model) && meter["is_valid"] == true;
            (&status, &status["relays"][relay]["ison"], if measures { meter["power"].as_f64() } else { None })
        };
        let is_on = is_on.as_bool().with_context(|| format!("it gives no state of relay {relay}"))?;
        ensure!(mac(system)? == plug.mac, "two devices answer at its address");
        Ok(Measurement {
            power: if is_on { Power::On } else { Power::Off },
            identity: Some(plug.mac),
            // A meter that is wired backwards counts down.
            watts: watts.map(f64::abs),
            uptime: system["uptime"].as_u64().map(Duration::from_secs),
        })
    }

    async fn switch(&self, credentials: &Credentials, session: &mut Session, to: Power) -> Result<()> {
        let mut plug = Plug::greet(self, credentials, session).await?;
        let relay = self.relay();
        let path = if plug.speaks_rpc {
            format!("/rpc/Switch.Set?id={relay}&on={}", to == Power::On)
        } else {
            format!("/relay/{relay}?turn={}", to.name())
        };
        plug.get(&path).await.map(drop)
    }
}

fn mac(answer: &Value) -> Result<String> {
    answer["mac"].as_str().and_then(identity::mac).context("it gives no MAC address")
}

struct Plug<'a> {
    server: Server<'a>,
    login: Option<Login>,
    challenge: &'a mut Option<Box<Challenge>>,
    mac: String,
    model: String,
    speaks_rpc: bool,
}

impl<'a> Plug<'a> {
    /// Asks which device has the address, which needs no password.
    async fn greet(entry: &'a Shelly, credentials: &Credentials, session: &'a mut Session) -> Result<Self> {
        let mut server = Server::new(&entry.url, &entry.pin_sha256.0, &entry.ca_file, credentials)?;
        let login = credentials.login(&entry.credentials)?;
        let about = json(&server.send(Request::get("/shelly"), String::new()).await?)?;
        let mac = mac(&about)?;
        session.challenge.take_if(|challenge| challenge.mac != mac);
        Ok(Plug {
            server,
            login,
            challenge: &mut session.challenge,
            mac,
            model: about["type"].as_str().unwrap_or_default().into(),
            // The first generation does not name itself.
            speaks_rpc: about["gen"].as_u64() >= Some(2),
        })
    }

    /// Answers the last challenge again for as long as the plug takes that, because it has only 32 nonces.
    async fn get(&mut self, path: &str) -> Result<Value> {
        let answer = self.send_patiently(path).await?;
        if answer.status() != StatusCode::UNAUTHORIZED || self.login.is_none() {
            return json(&answer);
        }
        let header = answer.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
        let client = PasswordClient::try_from(header.unwrap_or_default())
            .map_err(|_| anyhow!("it asks for a kind of authentication that is neither Basic nor Digest"))?;
        ensure!(
            !self.speaks_rpc || matches!(client, PasswordClient::Digest(_)),
            "it asks for the password in the clear, which no Shelly of its generation does, so none was sent"
        );
        *self.challenge = Some(Box::new(Challenge { mac: self.mac.clone(), client }));
        json(&self.send_patiently(path).await?)
    }

    async fn send_patiently(&mut self, path: &str) -> Result<Response<Bytes>> {
        let mut answer = self.send(path).await?;
        if answer.status() == StatusCode::TOO_MANY_REQUESTS {
            tokio::time::sleep(THROTTLE).await;
            answer = self.send(path).await?;
        }
        ensure!(
            answer.status() != StatusCode::TOO_MANY_REQUESTS,
            "it answers HTTP 429; check its credentials, and whether another program uses up its nonces"
        );
        Ok(answer)
    }

    async fn send(&mut self, path: &str) -> Result<Response<Bytes>> {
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
        self.server.send(request, String::new()).await
    }
}
