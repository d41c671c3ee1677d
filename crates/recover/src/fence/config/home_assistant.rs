//! The settings of the driver `homeassistant`, for a metering plug that Home Assistant knows.

use outlive_model::yaml::config::must_be;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::driver::{DeviceBehaviour, DriverSettings, SwitchTarget};
use super::tls;
use super::values::{CertificatePin, DeviceUrl, FileName, OneOrMany};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HomeAssistant {
    pub url: DeviceUrl,
    #[serde(deserialize_with = "switch_id")]
    pub switch: EntityId,
    /// A switch's state can be a guess, so no Off counts without this sensor.
    #[serde(deserialize_with = "sensor_id")]
    pub power_sensor: EntityId,
    /// The file holds an administrator's long-lived access token.
    pub credentials: FileName,
    #[serde(default)]
    pub pin_sha256: OneOrMany<CertificatePin>,
    pub ca_file: Option<FileName>,
}

/// The ID of an entity, such as `switch.rack_1`. It is safe in a URL's path.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(with = "String")]
pub struct EntityId(pub String);

impl EntityId {
    fn parse(text: String, domain: &str) -> Option<EntityId> {
        let name = text.strip_prefix(domain)?.strip_prefix('.')?;
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        if is_plain && !name.is_empty() { Some(EntityId(text)) } else { None }
    }
}

fn switch_id<'de, D: Deserializer<'de>>(input: D) -> Result<EntityId, D::Error> {
    EntityId::parse(String::deserialize(input)?, "switch")
        .ok_or_else(|| must_be("the entity ID of a switch, such as switch.rack_1"))
}

fn sensor_id<'de, D: Deserializer<'de>>(input: D) -> Result<EntityId, D::Error> {
    EntityId::parse(String::deserialize(input)?, "sensor")
        .ok_or_else(|| must_be("the entity ID of a sensor, such as sensor.rack_1_power"))
}

impl HomeAssistant {
    pub(super) fn without_certificates(&self) -> HomeAssistant {
        HomeAssistant { pin_sha256: OneOrMany::default(), ca_file: None, ..self.clone() }
    }
}

impl DriverSettings for HomeAssistant {
    fn label(&self) -> String {
        format!("{} {}", self.url.authority(), self.switch.0)
    }

    fn validate(&self) -> Result<(), String> {
        tls::validate(&self.url, &self.pin_sha256, &self.ca_file)
    }

    /// Home Assistant serves only `http` unless its owner gives it a certificate, so `http` is allowed.
    fn refusal(&self) -> Option<String> {
        None
    }

    /// Two entries may share neither a switch nor a sensor. A shared sensor would vouch for the wrong machine.
    fn target(&self) -> SwitchTarget {
        let entities = [&self.switch, &self.power_sensor];
        let addresses = entities.map(|entity| format!("{}/{}", self.url.authority(), entity.0));
        SwitchTarget { addresses: addresses.into(), part: None }
    }

    fn behaviour(&self) -> DeviceBehaviour {
        DeviceBehaviour { is_cached: true, ..DeviceBehaviour::RELAY }
    }
}
