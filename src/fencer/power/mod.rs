//! Reads and switches a machine's power. Each driver has a file here for its calls, and a file under
//! `crates/recover/src/fence/config/` for its settings.
//!
//! No error holds a credential. An error quotes a device's answer only where a word in it was not understood, or
//! where Proxmox gives the reason for a failure.

mod answer;
mod command;
mod connection;
mod credentials;
mod driver;
mod home_assistant;
mod home_assistant_origin;
mod http;
mod identity;
mod proxmox;
mod redfish;
mod session;
mod shelly;
mod snmp;
mod tasmota;
#[cfg(test)]
mod tests;
mod tls;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use credentials::Credentials;
use driver::{PowerDriver, no_answer_within};
use outlive_model::text::clip;
use outlive_recover::fence::config::device::{DeviceReading, Power, PowerDevice};
use session::DeviceSessions;
pub use tls::shown_pin;

const MAX_ERROR_LENGTH: usize = 300;

/// Calls any power device, and keeps what makes the next call to that device faster.
pub struct PowerClient {
    credentials: Credentials,
    sessions: DeviceSessions,
}

impl PowerClient {
    pub fn new(credentials_folder: Option<PathBuf>) -> PowerClient {
        PowerClient { credentials: Credentials::new(credentials_folder), sessions: DeviceSessions::default() }
    }

    /// Takes the credentials from memory, by their keys in the Secret.
    pub fn with_credentials(given: BTreeMap<String, String>) -> PowerClient {
        PowerClient { credentials: Credentials::in_memory(given), sessions: DeviceSessions::default() }
    }

    pub async fn read(&self, device: &PowerDevice) -> DeviceReading {
        if let Some(cause) = device.refusal() {
            return Err(cause);
        }
        match device {
            PowerDevice::Redfish(bmc) => self.read_with(bmc, device).await,
            PowerDevice::Proxmox(vm) => self.read_with(vm, device).await,
            PowerDevice::Tasmota(plug) => self.read_with(plug, device).await,
            PowerDevice::Shelly(plug) => self.read_with(plug, device).await,
            PowerDevice::Snmp(outlet) => self.read_with(outlet, device).await,
            PowerDevice::Command(agent) => self.read_with(agent, device).await,
            PowerDevice::HomeAssistant(entities) => self.read_with(entities, device).await,
        }
    }

    pub async fn switch(&self, device: &PowerDevice, to: Power) -> Result<(), String> {
        if let Some(cause) = device.refusal() {
            return Err(cause);
        }
        match device {
            PowerDevice::Redfish(bmc) => self.switch_with(bmc, device, to).await,
            PowerDevice::Proxmox(vm) => self.switch_with(vm, device, to).await,
            PowerDevice::Tasmota(plug) => self.switch_with(plug, device, to).await,
            PowerDevice::Shelly(plug) => self.switch_with(plug, device, to).await,
            PowerDevice::Snmp(outlet) => self.switch_with(outlet, device, to).await,
            PowerDevice::Command(agent) => self.switch_with(agent, device, to).await,
            PowerDevice::HomeAssistant(entities) => self.switch_with(entities, device, to).await,
        }
    }

    async fn read_with<D: PowerDriver>(&self, driver: &D, device: &PowerDevice) -> DeviceReading {
        let mut session = self.sessions.take(device);
        // The call is boxed because its buffers are large. A node's task would otherwise hold them while it idles.
        let call = Box::pin(async {
            let measurement = driver.read(&self.credentials, &mut session).await?;
            session.check_identity(measurement.identity.as_deref())?;
            Ok(measurement)
        });
        let reading = within(D::TIME_TO_READ, driver.hint_after_a_timeout(), call).await;
        self.sessions.put_back(device, session);
        reading
    }

    async fn switch_with<D: PowerDriver>(
        &self,
        driver: &D,
        device: &PowerDevice,
        to: Power,
    ) -> Result<(), String> {
        let mut session = self.sessions.take(device);
        let call = Box::pin(driver.switch(&self.credentials, &mut session, to));
        let result = within(D::TIME_TO_SWITCH, driver.hint_after_a_timeout(), call).await;
        self.sessions.put_back(device, session);
        result
    }
}

/// Runs a call until its time limit, and turns its error into a short text.
async fn within<T>(
    limit: Duration,
    hint: Option<&str>,
    call: impl Future<Output = Result<T>>,
) -> Result<T, String> {
    let Ok(result) = tokio::time::timeout(limit, call).await else {
        return Err(match hint {
            Some(hint) => format!("{}; {hint}", no_answer_within(limit)),
            None => no_answer_within(limit),
        });
    };
    result.map_err(|error| clip(&format!("{error:#}"), MAX_ERROR_LENGTH))
}
