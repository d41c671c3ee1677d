//! The settings of the driver `proxmox`, for a virtual machine under Proxmox VE.

use outlive_model::yaml::config::WholeNumber;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::driver::{DeviceBehaviour, DriverSettings, SwitchTarget};
use super::tls;
use super::values::{CertificatePin, DeviceUrl, FileName, OneOrMany};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Proxmox {
    /// Each URL is a host of one Proxmox cluster.
    pub url: OneOrMany<DeviceUrl>,
    pub vmid: WholeNumber<100, 999_999_999>,
    pub credentials: FileName,
    #[serde(default)]
    pub pin_sha256: OneOrMany<CertificatePin>,
    pub ca_file: Option<FileName>,
}

impl Proxmox {
    pub(super) fn without_certificates(&self) -> Proxmox {
        Proxmox { pin_sha256: OneOrMany::default(), ca_file: None, ..self.clone() }
    }
}

impl DriverSettings for Proxmox {
    fn label(&self) -> String {
        format!("VM {}", self.vmid.0)
    }

    fn validate(&self) -> Result<(), String> {
        if self.url.0.is_empty() {
            return Err("\"url\" is an empty list".into());
        }
        self.url.0.iter().try_for_each(|url| tls::validate(url, &self.pin_sha256, &self.ca_file))
    }

    fn refusal(&self) -> Option<String> {
        if self.url.0.iter().any(|url| !url.tls) {
            return Some(tls::refusal_to_send("token"));
        }
        None
    }

    fn target(&self) -> SwitchTarget {
        let hosts = self.url.0.iter().map(DeviceUrl::origin).collect();
        SwitchTarget { addresses: hosts, part: Some(self.vmid.0.to_string()) }
    }

    fn behaviour(&self) -> DeviceBehaviour {
        DeviceBehaviour {
            is_slow: false,
            reads_the_machine_itself: true,
            may_call_a_paused_machine_off: false,
            is_cached: false,
        }
    }
}
