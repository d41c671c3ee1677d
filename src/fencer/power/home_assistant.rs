//! Reads and switches a metering plug through Home Assistant's REST API. `EntityHistory` decides what the states
//! prove.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Method, Request, StatusCode};
use jiff::Timestamp;
use outlive_model::text::quoted;
use outlive_recover::fence::config::device::{Measurement, Power};
use outlive_recover::fence::config::home_assistant::{EntityId, HomeAssistant};
use outlive_recover::fence::observe::entity_history::{EntityHistory, SensorState, SwitchState};
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::HttpAnswer;
use super::credentials::Credentials;
use super::driver::{PowerDriver, TIME_TO_READ_A_FAST_DEVICE};
use super::home_assistant_origin;
use super::http::HttpDevice;
use super::session::DeviceSession;

/// Home Assistant logs each wrong token, shows a notification, and may ban the address after a few.
const BETWEEN_TRIES_OF_A_REFUSED_TOKEN: Duration = Duration::from_secs(60);
const TOKEN_IS_REFUSED: &str =
    "it refuses the token; its credentials must hold an administrator's long-lived access token";
/// Home Assistant also counts a question that needs an administrator as a wrong login. A ban for that would stop a
/// command to switch on, which such a token can still send.
const BETWEEN_TRIES_WITHOUT_AN_ADMINISTRATOR: Duration = Duration::from_secs(3600);
const NO_ADMINISTRATOR: &str = "the token's user is no administrator; store a new token of an administrator";

#[derive(Default)]
pub struct HomeAssistantSession {
    history: EntityHistory,
    /// When the last reading that `history` has seen began.
    last_read: Option<Instant>,
    refused_token: Option<TokenRefusal>,
    token_without_an_administrator: Option<TokenRefusal>,
}

struct TokenRefusal {
    token: String,
    until: Instant,
}

impl TokenRefusal {
    fn new(token: &str, wait: Duration) -> TokenRefusal {
        TokenRefusal { token: token.into(), until: Instant::now() + wait }
    }

    fn holds_for(&self, token: &str) -> bool {
        self.token == token && Instant::now() < self.until
    }
}

impl PowerDriver for HomeAssistant {
    const TIME_TO_READ: Duration = TIME_TO_READ_A_FAST_DEVICE;
    /// Home Assistant answers only after the integration has called the device, perhaps over a radio.
    const TIME_TO_SWITCH: Duration = Duration::from_secs(10);

    async fn read(&self, credentials: &Credentials, session: &mut DeviceSession) -> Result<Measurement> {
        let mut api = RestApi::new(self, credentials, session)?;
        if let Some(refusal) = &api.session.refused_token {
            ensure!(!refusal.holds_for(&api.token), TOKEN_IS_REFUSED);
        }
        api.measure(self).await
    }

    async fn switch(&self, credentials: &Credentials, session: &mut DeviceSession, to: Power) -> Result<()> {
        let mut api = RestApi::new(self, credentials, session)?;
        // Home Assistant may have restored an old zero since the reading that led to this command.
        if to == Power::Off
            && let Some(doubt) = api.measure(self).await?.doubt
        {
            bail!("{doubt}");
        }
        let path = format!("/api/services/switch/turn_{}", to.name());
        api.send(Method::POST, &path, json!({"entity_id": self.switch.0}).to_string()).await?.check_status()
    }
}

struct RestApi<'a> {
    http: HttpDevice<'a>,
    token: String,
    session: &'a mut HomeAssistantSession,
}

impl<'a> RestApi<'a> {
    fn new(
        settings: &'a HomeAssistant,
        credentials: &Credentials,
        session: &'a mut DeviceSession,
    ) -> Result<Self> {
        Ok(RestApi {
            http: HttpDevice::new(&settings.url, &settings.pin_sha256.0, &settings.ca_file, credentials)?,
            token: credentials.line(&settings.credentials)?,
            session: &mut session.home_assistant,
        })
    }

    /// Reads the switch before and after the sensor, so that no reload can lie between the two states.
    async fn measure(&mut self, settings: &HomeAssistant) -> Result<Measurement> {
        let began = Instant::now();
        let (mut before, _) = self.read_switch(&settings.switch).await?;
        // A failure here is only a doubt, because the fencer needs a reading to switch a machine on again.
        let origins = self.check_origins(settings).await;
        // The second try is for a reading that happens to meet a command.
        for _ in 0..2 {
            let sensor = self.read_state(&settings.power_sensor).await?;
            let (switch, name) = self.read_switch(&settings.switch).await?;
            if switch.last_changed == before.last_changed {
                let sensor = sensor_state(&settings.power_sensor, sensor)
                    .and_then(|sensor| origins.map(|()| sensor))
                    .map_err(|error| error.to_string());
                let gap = self.session.last_read.replace(began).map_or(Duration::MAX, |last| last.elapsed());
                return Ok(Measurement { name, ..self.session.history.see(switch, sensor, gap) });
            }
            before = switch;
        }
        bail!("its switch keeps changing")
    }

    /// The token must have just read a state, so that a refusal can only mean that it is no administrator's.
    async fn check_origins(&mut self, settings: &HomeAssistant) -> Result<()> {
        if let Some(refusal) = &self.session.token_without_an_administrator {
            ensure!(!refusal.holds_for(&self.token), NO_ADMINISTRATOR);
        }
        let answer =
            self.exchange(Method::POST, "/api/template", home_assistant_origin::question(settings)).await?;
        if answer.status == StatusCode::UNAUTHORIZED {
            self.session.token_without_an_administrator =
                Some(TokenRefusal::new(&self.token, BETWEEN_TRIES_WITHOUT_AN_ADMINISTRATOR));
            bail!(NO_ADMINISTRATOR);
        }
        answer.check_status()?;
        home_assistant_origin::check(settings, &answer.body)
    }

    /// Also returns the name that Home Assistant shows for the switch.
    async fn read_switch(&mut self, id: &EntityId) -> Result<(SwitchState, Option<String>)> {
        let state = self.read_state(id).await?;
        let name =
            state.as_ref().and_then(|state| state.attributes["friendly_name"].as_str()).map(String::from);
        let switch = switch_state(id, state);
        if switch.is_err() {
            self.session.history = EntityHistory::default();
        }
        Ok((switch?, name))
    }

    /// Returns `None` if Home Assistant has no such entity.
    async fn read_state(&mut self, EntityId(id): &EntityId) -> Result<Option<StateJson>> {
        let answer = self.send(Method::GET, &format!("/api/states/{id}"), String::new()).await?;
        if answer.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let state = serde_json::from_value(answer.json()?);
        state.map(Some).ok().with_context(|| format!("its answer is not the state of {id}"))
    }

    async fn exchange(&mut self, method: Method, path: &str, body: String) -> Result<HttpAnswer> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(AUTHORIZATION, format!("Bearer {}", self.token))
            .header(CONTENT_TYPE, "application/json");
        self.http.send(&request.body(body)?).await
    }

    /// Fails if Home Assistant refuses the token or the fencer's address.
    async fn send(&mut self, method: Method, path: &str, body: String) -> Result<HttpAnswer> {
        let answer = self.exchange(method, path, body).await?;
        if answer.status == StatusCode::UNAUTHORIZED {
            self.session.refused_token =
                Some(TokenRefusal::new(&self.token, BETWEEN_TRIES_OF_A_REFUSED_TOKEN));
            bail!(TOKEN_IS_REFUSED);
        }
        ensure!(
            answer.status != StatusCode::FORBIDDEN,
            "it answers HTTP 403; it may have banned this address, so look into its ip_bans.yaml"
        );
        Ok(answer)
    }
}

#[derive(Deserialize)]
struct StateJson {
    state: String,
    attributes: Value,
    last_changed: Timestamp,
    last_updated: Timestamp,
    context: ContextJson,
}

#[derive(Deserialize)]
struct ContextJson {
    user_id: Option<String>,
}

fn usable(EntityId(id): &EntityId, state: Option<StateJson>) -> Result<StateJson> {
    let state = state.with_context(|| format!("Home Assistant has no entity {id}"))?;
    ensure!(state.state != "unavailable" && state.attributes["restored"] != true, "{id} is unavailable");
    ensure!(
        state.attributes["assumed_state"] != true,
        "{id} is optimistic: Home Assistant only assumes its state"
    );
    Ok(state)
}

fn switch_state(id: &EntityId, state: Option<StateJson>) -> Result<SwitchState> {
    let state = usable(id, state)?;
    let power = match state.state.as_str() {
        "on" => Some(Power::On),
        "off" => Some(Power::Off),
        "unknown" => None,
        other => bail!("{} is {}, not on or off", id.0, quoted(other)),
    };
    // The context belongs to the last update, which may have changed only an attribute.
    let is_commanded = state.context.user_id.is_some() && state.last_updated == state.last_changed;
    Ok(SwitchState { power, last_changed: state.last_changed, is_commanded })
}

fn sensor_state(id: &EntityId, state: Option<StateJson>) -> Result<SensorState> {
    let state = usable(id, state)?;
    let number = state.state.parse::<f64>().ok().filter(|number| number.is_finite());
    let number = number.with_context(|| format!("{} is {}, not a number", id.0, quoted(&state.state)))?;
    let watts_per_unit = match state.attributes["unit_of_measurement"].as_str() {
        Some("mW") => 0.001,
        Some("W") => 1.0,
        Some("kW") => 1000.0,
        Some(other) => bail!("{} measures {}, not power in W, kW or mW", id.0, quoted(other)),
        None => bail!("{} has no unit, and must measure power in W, kW or mW", id.0),
    };
    // A meter that is wired backwards shows a negative number.
    Ok(SensorState { watts: number.abs() * watts_per_unit, last_changed: state.last_changed })
}
