//! A plug that runs Tasmota.

use anyhow::{Result, bail, ensure};
use http::Request;
use http::header::REFERER;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Driver;
use super::credentials::Credentials;
use super::http::{Server, json};
use crate::recover::fence::device::{Power, Tasmota};
use crate::text::quoted;

impl Driver for Tasmota {
    async fn read(&self, credentials: &Credentials) -> Result<Power> {
        command(self, credentials, "").await
    }

    async fn switch(&self, credentials: &Credentials, to: Power) -> Result<()> {
        let state = command(self, credentials, if to == Power::On { "%20On" } else { "%20Off" }).await?;
        ensure!(state == to, "it ignored the command; is PowerLock set?");
        Ok(())
    }
}

/// Sends `Power`, and returns the state that follows.
async fn command(plug: &Tasmota, credentials: &Credentials, argument: &str) -> Result<Power> {
    let relay = plug.relay();
    let mut path = format!("/cm?cmnd=Power{relay}{argument}");
    if let Some(login) = credentials.login(&plug.credentials)? {
        let user = utf8_percent_encode(&login.user, NON_ALPHANUMERIC);
        path += &format!("&user={user}&password={}", utf8_percent_encode(&login.password, NON_ALPHANUMERIC));
    }
    // Without its own address as the referrer, it takes no command unless SetOption128 is on.
    let request = Request::get(path).header(REFERER, format!("http://{}/", plug.url.authority()));
    let server = Server::new(&plug.url, &plug.pin_sha256.0, &plug.ca_file, credentials)?;
    let answer = json(&server.send(request, String::new()).await?)?;
    // A plug with one relay leaves the number out.
    let only_relay = answer["POWER"].as_str().filter(|_| relay == 1);
    match answer[format!("POWER{relay}")].as_str().or(only_relay) {
        Some("ON") => Ok(Power::On),
        Some("OFF") => Ok(Power::Off),
        Some(other) => bail!("it answers {}, not ON or OFF; is StateText set?", quoted(other)),
        None if answer["WARNING"].is_string() => {
            bail!("it wants a user and a password; check its credentials")
        }
        None => bail!("it gives no state of relay {relay}"),
    }
}
