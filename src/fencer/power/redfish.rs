//! A BMC that speaks Redfish.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Builder;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Bytes;
use outlive_model::text::{few, quoted};
use outlive_recover::fence::config::device::{Measurement, Power, Redfish};
use serde_json::{Value, json};

use super::credentials::Credentials;
use super::http::{Server, check_status, json};
use super::session::{Session, System};
use super::{Driver, TIME_TO_READ_SLOWLY, identity, no_answer};

const SYSTEMS: &str = "/redfish/v1/Systems";
/// An older BMC answers 503 now and then, while it is busy.
const TRIES_WHILE_BUSY: u32 = 3;
const PAUSE_WHILE_BUSY: Duration = Duration::from_secs(1);

impl Driver for Redfish {
    async fn read(&self, credentials: &Credentials, session: &mut Session) -> Result<Measurement> {
        let mut bmc = Bmc::new(self, credentials, session)?;
        let system = bmc.describe_system(&mut session.system).await?;
        session.connection = bmc.server.connection;
        ensure!(
            !is_a_pikvm(&system),
            "it is a PiKVM, which reports only the power LED, and that is no proof; use a plug or a watchdog"
        );
        let power = match system["PowerState"].as_str().context("its system has no PowerState")? {
            "Off" => Power::Off,
            // Each of these may still write, and can be forced off.
            "On" | "PoweringOn" | "PoweringOff" | "Paused" => Power::On,
            other => bail!("its PowerState is {}", quoted(other)),
        };
        Ok(Measurement { identity: uuid(&system), ..power.into() })
    }

    async fn switch(&self, credentials: &Credentials, session: &mut Session, to: Power) -> Result<()> {
        let mut bmc = Bmc::new(self, credentials, session)?;
        // A new connection may lead to another BMC.
        if !bmc.server.is_connected().await {
            bmc.describe_system(&mut session.system).await?;
        }
        let system = session.system.as_ref().context("its system is unknown")?;
        ensure!(
            session.identity.is_none() || session.identity == system.uuid,
            "it does not give the identity of its last reading, so no command was sent"
        );
        let target = system.reset.as_ref().context("its system offers no reset")?;
        let request = bmc.request(Method::POST, target).header(CONTENT_TYPE, "application/json");
        let body = json!({"ResetType": if to == Power::On { "On" } else { "ForceOff" }});
        let connections = bmc.server.connections_opened;
        let answer = bmc.server.send(request, body.to_string()).await?;
        if bmc.server.connections_opened == connections {
            session.connection = bmc.server.connection;
        }
        check_status(&answer)
    }
}

fn uuid(system: &Value) -> Option<String> {
    identity::uuid(system["UUID"].as_str()?)
}

/// A PiKVM does not name its maker. It has these two kinds of `Id`, and lacks the `Name` that the schema requires.
fn is_a_pikvm(system: &Value) -> bool {
    let has_its_id = system["Id"].as_str().is_some_and(|id| id == "0" || id.starts_with("SwitchPort"));
    has_its_id && system["Name"].is_null() && system["UUID"].is_null()
}

struct Bmc<'a> {
    entry: &'a Redfish,
    server: Server<'a>,
    authorization: Option<String>,
}

impl<'a> Bmc<'a> {
    /// Takes the session's connection.
    fn new(entry: &'a Redfish, credentials: &Credentials, session: &mut Session) -> Result<Self> {
        let mut server = Server::new(&entry.url, &entry.pin_sha256.0, &entry.ca_file, credentials)?;
        server.connection = session.connection.take();
        let login = credentials.login(&entry.credentials)?;
        let authorization =
            login.map(|login| http_auth::basic::encode_credentials(&login.user, &login.password));
        Ok(Bmc { entry, server, authorization })
    }

    fn request(&self, method: Method, path: &str) -> Builder {
        let request = Request::builder().method(method).uri(path);
        match &self.authorization {
            Some(authorization) => request.header(AUTHORIZATION, authorization),
            None => request,
        }
    }

    async fn get(&mut self, path: &str) -> Result<Response<Bytes>> {
        let tries = async {
            for _ in 1..TRIES_WHILE_BUSY {
                let answer = self.server.send(self.request(Method::GET, path), String::new()).await?;
                if answer.status() != StatusCode::SERVICE_UNAVAILABLE {
                    return Ok(answer);
                }
                tokio::time::sleep(PAUSE_WHILE_BUSY).await;
            }
            self.server.send(self.request(Method::GET, path), String::new()).await
        };
        let answer = tokio::time::timeout(TIME_TO_READ_SLOWLY, tries).await;
        answer.map_err(|_| anyhow!(no_answer(TIME_TO_READ_SLOWLY)))?
    }

    /// Returns the system's resource, and notes in `known` where it is.
    async fn describe_system(&mut self, known: &mut Option<System>) -> Result<Value> {
        let (path, system) = if let Some(name) = &self.entry.system {
            let path = format!("{SYSTEMS}/{}", name.0);
            let system = self.get(&path).await.and_then(|answer| json(&answer));
            (path, system.with_context(|| format!("system {}", quoted(&name.0)))?)
        } else if let Some(known) = known.as_ref()
            && let Some(system) = self.at_the_known_path(known).await?
        {
            (known.path.clone(), system)
        } else {
            let path = self.find_the_only_system().await?;
            let system = json(&self.get(&path).await?)?;
            (path, system)
        };
        let reset = system["Actions"]["#ComputerSystem.Reset"]["target"].as_str().map(String::from);
        *known = Some(System { path, uuid: uuid(&system), reset });
        Ok(system)
    }

    /// `None` unless the UUID, or else the connection, shows that it is still the same system.
    async fn at_the_known_path(&mut self, known: &System) -> Result<Option<Value>> {
        if known.uuid.is_none() && !self.server.is_connected().await {
            return Ok(None);
        }
        let answer = self.get(&known.path).await?;
        if answer.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let system = json(&answer)?;
        let is_the_same = match &known.uuid {
            Some(_) => uuid(&system) == known.uuid,
            None => self.server.connections_opened == 0,
        };
        Ok(is_the_same.then_some(system))
    }

    async fn find_the_only_system(&mut self) -> Result<String> {
        let systems = json(&self.get(SYSTEMS).await?)?;
        let members = systems["Members"].as_array().into_iter().flatten();
        let paths: Vec<_> = members.filter_map(|member| member["@odata.id"].as_str()).collect();
        ensure!(!paths.is_empty(), "it lists no system");
        if paths.len() > 1 || systems["Members@odata.nextLink"].is_string() {
            let names: Vec<_> =
                paths.iter().filter_map(|path| path.trim_end_matches('/').rsplit('/').next()).collect();
            bail!("it has several systems, so name one with \"system\": {}", few(&names));
        }
        Ok(paths[0].into())
    }
}
