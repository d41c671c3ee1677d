//! Reads and switches a machine through a BMC that speaks Redfish.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Builder;
use http::{Method, Request, StatusCode};
use outlive_model::text::{few, quoted};
use outlive_recover::fence::config::device::{Measurement, Power};
use outlive_recover::fence::config::redfish::Redfish;
use serde_json::{Value, json};

use super::answer::HttpAnswer;
use super::credentials::Credentials;
use super::driver::{PowerDriver, TIME_TO_READ_A_SLOW_DEVICE, TIME_TO_SWITCH_A_MACHINE, no_answer_within};
use super::http::HttpDevice;
use super::identity;
use super::session::DeviceSession;

const SYSTEMS: &str = "/redfish/v1/Systems";
/// An older BMC sometimes answers 503 while it is busy.
const TRIES_WHILE_BUSY: u32 = 3;
const PAUSE_WHILE_BUSY: Duration = Duration::from_secs(1);

/// What the BMC last said about the machine's system.
pub struct RedfishSystem {
    path: String,
    uuid: Option<String>,
    /// The path of the action `ComputerSystem.Reset`.
    reset_path: Option<String>,
}

impl PowerDriver for Redfish {
    /// A reading may have to find the system first. Each of the two requests has its own limit.
    const TIME_TO_READ: Duration = TIME_TO_READ_A_SLOW_DEVICE.saturating_mul(2);
    const TIME_TO_SWITCH: Duration = TIME_TO_SWITCH_A_MACHINE;

    async fn read(&self, credentials: &Credentials, session: &mut DeviceSession) -> Result<Measurement> {
        let mut bmc = Bmc::new(self, credentials, session)?;
        let system = bmc.read_system(&mut session.redfish_system).await?;
        session.connection = bmc.http.kept_connection;
        ensure!(
            !is_a_pikvm(&system),
            "it is a PiKVM, which reports only the power LED, and that is no proof; use a plug or a watchdog"
        );
        let power = match system["PowerState"].as_str().context("its system has no PowerState")? {
            "Off" => Power::Off,
            // In each of these states the machine may still write, and can be powered off.
            "On" | "PoweringOn" | "PoweringOff" | "Paused" => Power::On,
            other => bail!("its PowerState is {}", quoted(other)),
        };
        let names = [&system["HostName"], &system["Name"]];
        let name =
            names.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty()).map(String::from);
        Ok(Measurement { name, identity: uuid(&system), ..power.into() })
    }

    async fn switch(&self, credentials: &Credentials, session: &mut DeviceSession, to: Power) -> Result<()> {
        let mut bmc = Bmc::new(self, credentials, session)?;
        // The kept connection still leads to the BMC that described the system, so one request is enough.
        if let Ok(reset) = bmc.reset_request(session, to)
            && let Some(answer) = bmc.http.send_on_the_kept_connection(&reset).await?
        {
            session.connection = bmc.http.kept_connection;
            return answer.check_status();
        }
        // A new connection may lead to another BMC, so the driver reads the system's identity first.
        bmc.read_system(&mut session.redfish_system).await?;
        let reset = bmc.reset_request(session, to)?;
        let connections_before = bmc.http.connections_opened;
        let answer = bmc.http.send(&reset).await?;
        if bmc.http.connections_opened == connections_before {
            session.connection = bmc.http.kept_connection;
        }
        answer.check_status()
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
    settings: &'a Redfish,
    http: HttpDevice<'a>,
    authorization: Option<String>,
}

impl<'a> Bmc<'a> {
    /// Takes the session's connection, so that a call which fails or is dropped closes it.
    fn new(settings: &'a Redfish, credentials: &Credentials, session: &mut DeviceSession) -> Result<Self> {
        let mut http =
            HttpDevice::new(&settings.url, &settings.pin_sha256.0, &settings.ca_file, credentials)?;
        http.kept_connection = session.connection.take();
        let login = credentials.login(&settings.credentials)?;
        let authorization =
            login.map(|login| http_auth::basic::encode_credentials(&login.user, &login.password));
        Ok(Bmc { settings, http, authorization })
    }

    fn request(&self, method: Method, path: &str) -> Builder {
        let request = Request::builder().method(method).uri(path);
        match &self.authorization {
            Some(authorization) => request.header(AUTHORIZATION, authorization),
            None => request,
        }
    }

    /// Fails unless the session's system has the identity of the last reading.
    fn reset_request(&self, session: &DeviceSession, to: Power) -> Result<Request<String>> {
        let system = session.redfish_system.as_ref().context("its system is unknown")?;
        ensure!(
            session.identity.is_none() || session.identity == system.uuid,
            "it does not give the identity of its last reading, so no command was sent"
        );
        let path = system.reset_path.as_ref().context("its system offers no reset")?;
        let reset_type = match to {
            Power::On => "On",
            Power::Off => "ForceOff",
        };
        let request = self.request(Method::POST, path).header(CONTENT_TYPE, "application/json");
        Ok(request.body(json!({"ResetType": reset_type}).to_string())?)
    }

    async fn get(&mut self, path: &str) -> Result<HttpAnswer> {
        let request = self.request(Method::GET, path).body(String::new())?;
        let tries = async {
            for _ in 1..TRIES_WHILE_BUSY {
                let answer = self.http.send(&request).await?;
                if answer.status != StatusCode::SERVICE_UNAVAILABLE {
                    return Ok(answer);
                }
                tokio::time::sleep(PAUSE_WHILE_BUSY).await;
            }
            self.http.send(&request).await
        };
        let answer = tokio::time::timeout(TIME_TO_READ_A_SLOW_DEVICE, tries).await;
        answer.map_err(|_| anyhow!(no_answer_within(TIME_TO_READ_A_SLOW_DEVICE)))?
    }

    /// Returns `None` if the connection is closed, or if the BMC is busy.
    async fn get_on_the_kept_connection(&mut self, path: &str) -> Result<Option<HttpAnswer>> {
        let request = self.request(Method::GET, path).body(String::new())?;
        let call = self.http.send_on_the_kept_connection(&request);
        match tokio::time::timeout(TIME_TO_READ_A_SLOW_DEVICE, call).await {
            Ok(Ok(Some(answer))) if answer.status != StatusCode::SERVICE_UNAVAILABLE => Ok(Some(answer)),
            Ok(_) => Ok(None),
            Err(_) => Err(anyhow!(no_answer_within(TIME_TO_READ_A_SLOW_DEVICE))),
        }
    }

    /// Returns the system's resource, and updates `remembered` from it.
    async fn read_system(&mut self, remembered: &mut Option<RedfishSystem>) -> Result<Value> {
        let (path, system) = if let Some(name) = &self.settings.system {
            let path = format!("{SYSTEMS}/{}", name.0);
            let system = self.get(&path).await.and_then(|answer| answer.json());
            (path, system.with_context(|| format!("system {}", quoted(&name.0)))?)
        } else if let Some(remembered) = remembered.as_ref()
            && let Some(system) = self.read_the_same_system(remembered).await?
        {
            (remembered.path.clone(), system)
        } else {
            let path = self.find_the_only_system().await?;
            let system = self.get(&path).await?.json()?;
            (path, system)
        };
        let reset_path = system["Actions"]["#ComputerSystem.Reset"]["target"].as_str().map(String::from);
        *remembered = Some(RedfishSystem { path, uuid: uuid(&system), reset_path });
        Ok(system)
    }

    /// Returns `None` unless the UUID shows that the path still leads to the same system. For a system without a
    /// UUID, only the kept connection can show that.
    async fn read_the_same_system(&mut self, remembered: &RedfishSystem) -> Result<Option<Value>> {
        let answer = match remembered.uuid {
            Some(_) => self.get(&remembered.path).await?,
            None => match self.get_on_the_kept_connection(&remembered.path).await? {
                Some(answer) => answer,
                None => return Ok(None),
            },
        };
        if answer.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let system = answer.json()?;
        if remembered.uuid.is_some() && uuid(&system) != remembered.uuid {
            return Ok(None);
        }
        Ok(Some(system))
    }

    async fn find_the_only_system(&mut self) -> Result<String> {
        let systems = self.get(SYSTEMS).await?.json()?;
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
