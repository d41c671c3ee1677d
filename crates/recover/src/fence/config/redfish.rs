//! The settings of the driver `redfish`, for a BMC.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::driver::{DeviceBehaviour, DriverSettings, SwitchTarget};
use super::tls;
use super::values::{CertificatePin, DeviceUrl, FileName, OneLine, OneOrMany};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Redfish {
    pub url: DeviceUrl,
    /// Without this name, the driver takes the BMC's only system.
    pub system: Option<OneLine>,
    pub credentials: Option<FileName>,
    #[serde(default)]
    pub pin_sha256: OneOrMany<CertificatePin>,
    pub ca_file: Option<FileName>,
}

impl Redfish {
    pub(super) fn without_certificates(&self) -> Redfish {
        Redfish { pin_sha256: OneOrMany::default(), ca_file: None, ..self.clone() }
    }
}

impl DriverSettings for Redfish {
    fn label(&self) -> String {
        self.url.authority()
    }

    fn validate(&self) -> Result<(), String> {
        tls::validate(&self.url, &self.pin_sha256, &self.ca_file)
    }

    fn refusal(&self) -> Option<String> {
        if self.credentials.is_some() && !self.url.tls {
            return Some(tls::refusal_to_send("password"));
        }
        None
    }

    fn target(&self) -> SwitchTarget {
        let system = self.system.as_ref().map(|name| name.0.clone());
        SwitchTarget { addresses: vec![self.url.authority()], part: system }
    }

    fn behaviour(&self) -> DeviceBehaviour {
        DeviceBehaviour {
            is_slow: true,
            reads_the_machine_itself: true,
            may_call_a_paused_machine_off: false,
            is_cached: false,
        }
    }
}
