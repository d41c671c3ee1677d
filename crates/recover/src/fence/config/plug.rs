//! The settings of the drivers `tasmota` and `shelly`, which differ only in the number of their first relay.

use outlive_model::yaml::config::WholeNumber;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::driver::{DeviceBehaviour, DriverSettings, SwitchTarget};
use super::tls;
use super::values::{CertificatePin, DeviceUrl, FileName, OneOrMany};

pub type Tasmota = SmartPlug<1>;
pub type Shelly = SmartPlug<0>;

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SmartPlug<const FIRST_RELAY: u32> {
    pub url: DeviceUrl,
    relay: Option<WholeNumber<FIRST_RELAY, 32>>,
    pub credentials: Option<FileName>,
    #[serde(default)]
    pub pin_sha256: OneOrMany<CertificatePin>,
    pub ca_file: Option<FileName>,
}

impl<const FIRST_RELAY: u32> SmartPlug<FIRST_RELAY> {
    pub fn relay(&self) -> u32 {
        self.relay.map_or(FIRST_RELAY, |relay| relay.0)
    }

    pub(super) fn without_certificates(&self) -> Self {
        SmartPlug { pin_sha256: OneOrMany::default(), ca_file: None, ..self.clone() }
    }
}

impl<const FIRST_RELAY: u32> DriverSettings for SmartPlug<FIRST_RELAY> {
    fn label(&self) -> String {
        format!("{} relay {}", self.url.authority(), self.relay())
    }

    fn validate(&self) -> Result<(), String> {
        tls::validate(&self.url, &self.pin_sha256, &self.ca_file)
    }

    /// A plug's password opens only that plug, so it may cross the network over `http`.
    fn refusal(&self) -> Option<String> {
        None
    }

    fn target(&self) -> SwitchTarget {
        SwitchTarget { addresses: vec![self.url.authority()], part: Some(self.relay().to_string()) }
    }

    fn behaviour(&self) -> DeviceBehaviour {
        DeviceBehaviour::RELAY
    }
}
