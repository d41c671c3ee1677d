//! Reads and switches a machine's power, with a file for each kind of device.
//!
//! No error holds a credential. Of a device's answer it holds only a word that could not be understood, or the
//! reason that Proxmox gives for a failure.

mod command;
mod credentials;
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

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use credentials::Credentials;
use outlive_model::text::clip;
use outlive_recover::fence::config::device::{DeviceReading, Measurement, Power, PowerDevice};
use session::{Session, Sessions};

/// A reading is void after 5 s, and the Node is read first.
const TIME_TO_READ: Duration = Duration::from_secs(4);
/// A slow device is read before the Node.
const TIME_TO_READ_SLOWLY: Duration = Duration::from_secs(15);
/// A relay answers at once, so a longer wait would only delay the next try.
const TIME_TO_SWITCH_A_RELAY: Duration = Duration::from_secs(5);
/// A fence agent waits until the machine has followed, and the driver for Proxmox until the task has ended.
const TIME_TO_SWITCH_A_MACHINE: Duration = Duration::from_secs(20);
const MAX_CAUSE: usize = 300;

trait Driver {
    /// Only an explicit answer is `Ok`.
    async fn read(&self, credentials: &Credentials, session: &mut Session) -> Result<Measurement>;

    /// That the device has accepted it proves nothing.
    async fn switch(&self, credentials: &Credentials, session: &mut Session, to: Power) -> Result<()>;
}

/// Calls any device, and keeps what makes the next call to it quicker.
pub struct PowerClient {
    credentials: Credentials,
    sessions: Sessions,
}

impl PowerClient {
    pub fn new(credentials_folder: Option<PathBuf>) -> PowerClient {
        PowerClient { credentials: Credentials { folder: credentials_folder }, sessions: Sessions::default() }
    }

    pub async fn read(&self, device: &PowerDevice) -> DeviceReading {
        let limit = match device {
            // It may have to find its system first. Each of its calls has a limit of its own.
            PowerDevice::Redfish(_) => TIME_TO_READ_SLOWLY * 2,
            _ if device.is_slow() => TIME_TO_READ_SLOWLY,
            _ => TIME_TO_READ,
        };
        let credentials = &self.credentials;
        let mut session = self.sessions.take(device);
        let call = async {
            let session = &mut *session;
            let measured = match device {
                PowerDevice::Redfish(bmc) => bmc.read(credentials, session).await,
                PowerDevice::Proxmox(vm) => vm.read(credentials, session).await,
                PowerDevice::Tasmota(plug) => plug.read(credentials, session).await,
                PowerDevice::Shelly(plug) => plug.read(credentials, session).await,
                PowerDevice::Snmp(outlet) => outlet.read(credentials, session).await,
                PowerDevice::Command(agent) => agent.read(credentials, session).await,
            }?;
            session.see_identity(measured.identity.as_deref())?;
            Ok(measured)
        };
        let reading = run(device, limit, Box::pin(call)).await;
        self.sessions.put_back(device, session);
        reading
    }

    pub async fn switch(&self, device: &PowerDevice, to: Power) -> Result<(), String> {
        let limit = match device {
            PowerDevice::Tasmota(_) | PowerDevice::Shelly(_) | PowerDevice::Snmp(_) => TIME_TO_SWITCH_A_RELAY,
            PowerDevice::Redfish(_) | PowerDevice::Proxmox(_) | PowerDevice::Command(_) => {
                TIME_TO_SWITCH_A_MACHINE
            }
        };
        let credentials = &self.credentials;
        let mut session = self.sessions.take(device);
        let call = async {
            let session = &mut *session;
            match device {
                PowerDevice::Redfish(bmc) => bmc.switch(credentials, session, to).await,
                PowerDevice::Proxmox(vm) => vm.switch(credentials, session, to).await,
                PowerDevice::Tasmota(plug) => plug.switch(credentials, session, to).await,
                PowerDevice::Shelly(plug) => plug.switch(credentials, session, to).await,
                PowerDevice::Snmp(outlet) => outlet.switch(credentials, session, to).await,
                PowerDevice::Command(agent) => agent.switch(credentials, session, to).await,
            }
        };
        let switched = run(device, limit, Box::pin(call)).await;
        self.sessions.put_back(device, session);
        switched
    }
}

/// The call comes in a box, because its buffers are large and a node's task would keep room for them while it idles.
async fn run<T>(
    device: &PowerDevice,
    limit: Duration,
    call: std::pin::Pin<Box<impl Future<Output = Result<T>>>>,
) -> Result<T, String> {
    if let Some(cause) = device.refusal() {
        return Err(cause);
    }
    let Ok(result) = tokio::time::timeout(limit, call).await else {
        let hint = match device {
            PowerDevice::Snmp(_) => "; a device also ignores a wrong community",
            PowerDevice::Command(agent) if command::lacks_a_cipher(agent) => {
                "; set the option \"cipher\", often to 3, so that ipmitool need not search for one"
            }
            _ => "",
        };
        return Err(format!("{}{hint}", no_answer(limit)));
    };
    result.map_err(|error| clip(&format!("{error:#}"), MAX_CAUSE))
}

fn no_answer(limit: Duration) -> String {
    format!("no answer within {} s", limit.as_secs())
}
