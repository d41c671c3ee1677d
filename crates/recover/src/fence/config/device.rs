//! One entry under `power`: a device that knows whether a machine is on, and can switch it.

use std::fmt;
use std::time::Duration;

use outlive_model::text::quoted;
use outlive_model::yaml::config::{NamedValues, WholeNumber};
use serde::{Deserialize, Serialize};

pub use super::values::{CertificatePin, DeviceUrl, FileName};
use super::values::{Several, SnmpAddress, Word};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Power {
    On,
    Off,
}

impl Power {
    pub fn name(self) -> &'static str {
        match self {
            Power::On => "on",
            Power::Off => "off",
        }
    }
}

/// What a device says of itself and of its machine. Only `power` is ever proof.
#[derive(Debug, Clone, PartialEq)]
pub struct Measurement {
    pub power: Power,
    /// The device's own name for itself, such as a plug's MAC address. It is stored, so its form never changes.
    pub identity: Option<String>,
    /// What the machine draws through this very relay, where the device has a meter. A PoE port has none,
    /// but knows whether it delivers power: it gives a nominal 15.4 W while it does, and 0 W while it does not.
    pub watts: Option<f64>,
    /// How long the device itself has run. A plug starts again after a mains cut.
    pub uptime: Option<Duration>,
}

impl From<Power> for Measurement {
    fn from(power: Power) -> Measurement {
        Measurement { power, identity: None, watts: None, uptime: None }
    }
}

/// An error says why the device gave no explicit answer.
pub type DeviceReading = Result<Measurement, String>;

/// What it serializes to is hashed and stored, as the name of a tested wiring. So a new field must be left out of
/// that while it is not set.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "Entry", rename_all = "camelCase")]
pub enum PowerDevice {
    Redfish(Redfish),
    Proxmox(Proxmox),
    Tasmota(Tasmota),
    Shelly(Shelly),
    Snmp(Snmp),
    Command(Command),
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Redfish {
    pub url: DeviceUrl,
    pub system: Option<Word>,
    pub credentials: Option<FileName>,
    #[serde(default)]
    pub pin_sha256: Several<CertificatePin>,
    pub ca_file: Option<FileName>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Proxmox {
    pub url: Several<DeviceUrl>,
    pub vmid: WholeNumber<100, 999_999_999>,
    pub credentials: FileName,
    #[serde(default)]
    pub pin_sha256: Several<CertificatePin>,
    pub ca_file: Option<FileName>,
}

pub type Tasmota = Plug<1>;
pub type Shelly = Plug<0>;

/// Its maker numbers relays from `FIRST`.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Plug<const FIRST: u32> {
    pub url: DeviceUrl,
    relay: Option<WholeNumber<FIRST, 32>>,
    pub credentials: Option<FileName>,
    #[serde(default)]
    pub pin_sha256: Several<CertificatePin>,
    pub ca_file: Option<FileName>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Snmp {
    pub address: SnmpAddress,
    pub credentials: FileName,
    poe_group: Option<Index>,
    poe_port: Option<Index>,
    apc_outlet: Option<Index>,
}

type Index = WholeNumber<1, { i32::MAX as u32 }>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outlet {
    Poe { group: u32, port: u32 },
    Apc(u32),
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub agent: Word,
    #[serde(default)]
    pub options: NamedValues<Word>,
    /// Options whose values are in the Secret.
    #[serde(default, rename = "secretOptions")]
    pub secret_options: NamedValues<FileName>,
    pub credentials: Option<FileName>,
}

impl<const FIRST: u32> Plug<FIRST> {
    pub fn relay(&self) -> u32 {
        self.relay.map_or(FIRST, |relay| relay.0)
    }
}

impl Snmp {
    /// `None` for an entry that the configuration refuses.
    pub fn outlet(&self) -> Option<Outlet> {
        match (self.poe_group, self.poe_port, self.apc_outlet) {
            (group, Some(port), None) => {
                Some(Outlet::Poe { group: group.map_or(1, |each| each.0), port: port.0 })
            }
            (None, None, Some(outlet)) => Some(Outlet::Apc(outlet.0)),
            _ => None,
        }
    }
}

/// An entry as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    redfish: Option<Redfish>,
    proxmox: Option<Proxmox>,
    tasmota: Option<Tasmota>,
    shelly: Option<Shelly>,
    snmp: Option<Snmp>,
    command: Option<Command>,
}

impl TryFrom<Entry> for PowerDevice {
    type Error = String;

    fn try_from(entry: Entry) -> Result<PowerDevice, String> {
        let given = [
            entry.redfish.map(PowerDevice::Redfish),
            entry.proxmox.map(PowerDevice::Proxmox),
            entry.tasmota.map(PowerDevice::Tasmota),
            entry.shelly.map(PowerDevice::Shelly),
            entry.snmp.map(PowerDevice::Snmp),
            entry.command.map(PowerDevice::Command),
        ];
        let given: Vec<_> = given.into_iter().flatten().collect();
        let Ok([device]) = <[PowerDevice; 1]>::try_from(given) else {
            return Err(
                "each entry of \"power\" needs exactly one of redfish, proxmox, tasmota, shelly, snmp and \
                command, with its settings indented below it"
                    .into(),
            );
        };
        device.check()?;
        Ok(device)
    }
}

impl PowerDevice {
    fn check(&self) -> Result<(), String> {
        match self {
            PowerDevice::Redfish(bmc) => check_tls(&bmc.url, &bmc.pin_sha256, &bmc.ca_file),
            PowerDevice::Proxmox(vm) if vm.url.0.is_empty() => Err("\"url\" is an empty list".into()),
            PowerDevice::Proxmox(vm) => {
                vm.url.0.iter().try_for_each(|url| check_tls(url, &vm.pin_sha256, &vm.ca_file))
            }
            PowerDevice::Tasmota(plug) => check_tls(&plug.url, &plug.pin_sha256, &plug.ca_file),
            PowerDevice::Shelly(plug) => check_tls(&plug.url, &plug.pin_sha256, &plug.ca_file),
            PowerDevice::Snmp(snmp) if snmp.outlet().is_none() => {
                Err("snmp needs either \"poePort\", with \"poeGroup\" if that is not 1, or \"apcOutlet\""
                    .into())
            }
            PowerDevice::Snmp(_) => Ok(()),
            PowerDevice::Command(command) => {
                command.secret_options.0.keys().try_for_each(|key| check_option(key))?;
                command.options.0.keys().try_for_each(|key| check_option(key).and(check_no_secret(key)))
            }
        }
    }

    /// Why nothing is ever sent to this device. Such an entry still parses, so that a stored configuration that has
    /// one goes on fencing its other nodes.
    pub fn refusal(&self) -> Option<String> {
        let in_the_clear = |secret: &str| {
            format!(
                "over http its {secret} would cross the network in the clear; write its \"url\" with https://, and \
                add \"pinSha256\" or \"caFile\""
            )
        };
        match self {
            PowerDevice::Redfish(bmc) if bmc.credentials.is_some() && !bmc.url.tls => {
                Some(in_the_clear("password"))
            }
            PowerDevice::Proxmox(vm) if vm.url.0.iter().any(|url| !url.tls) => Some(in_the_clear("token")),
            PowerDevice::Command(command) => {
                // An agent takes `-` and `_` alike, and some obey this option whatever its value is.
                let mut keys = command.options.0.keys().chain(command.secret_options.0.keys());
                let key = keys.find(|key| key.replace('-', "_").eq_ignore_ascii_case("missing_as_off"))?;
                Some(format!(
                    "the option {} would take a machine that cannot be found for one that is off; remove it",
                    quoted(key)
                ))
            }
            _ => None,
        }
    }

    /// Whether one reading may take longer than a reading stays fresh. Such a device is read before the Node.
    pub fn is_slow(&self) -> bool {
        matches!(self, PowerDevice::Redfish(_) | PowerDevice::Command(_))
    }

    /// Whether it reads Off by itself when its machine dies. A relay stays On, whatever happens behind it.
    pub fn reads_the_machine_itself(&self) -> bool {
        matches!(self, PowerDevice::Redfish(_) | PowerDevice::Proxmox(_))
    }

    /// Several fence agents say Off of a machine that is suspended, or whose state they do not know.
    pub fn may_call_a_paused_machine_off(&self) -> bool {
        matches!(self, PowerDevice::Command(_))
    }

    /// The same entry, less the settings that only say which certificate to trust.
    pub fn without_certificates(&self) -> PowerDevice {
        let mut device = self.clone();
        let (pins, ca_file) = match &mut device {
            PowerDevice::Redfish(bmc) => (&mut bmc.pin_sha256, &mut bmc.ca_file),
            PowerDevice::Proxmox(vm) => (&mut vm.pin_sha256, &mut vm.ca_file),
            PowerDevice::Tasmota(plug) => (&mut plug.pin_sha256, &mut plug.ca_file),
            PowerDevice::Shelly(plug) => (&mut plug.pin_sha256, &mut plug.ca_file),
            PowerDevice::Snmp(_) | PowerDevice::Command(_) => return device,
        };
        pins.0.clear();
        *ca_file = None;
        device
    }

    /// Whether both entries may stand for one relay, system or guest.
    pub fn overlaps(&self, other: &PowerDevice) -> bool {
        match (self, other) {
            (PowerDevice::Redfish(a), PowerDevice::Redfish(b)) => {
                a.url.authority() == b.url.authority()
                    && (a.system == b.system || a.system.is_none() || b.system.is_none())
            }
            (PowerDevice::Proxmox(a), PowerDevice::Proxmox(b)) => {
                a.vmid == b.vmid && a.url.0.iter().any(|url| b.url.0.contains(url))
            }
            (PowerDevice::Tasmota(a), PowerDevice::Tasmota(b)) => {
                a.relay() == b.relay() && a.url.authority() == b.url.authority()
            }
            (PowerDevice::Shelly(a), PowerDevice::Shelly(b)) => {
                a.relay() == b.relay() && a.url.authority() == b.url.authority()
            }
            (PowerDevice::Snmp(a), PowerDevice::Snmp(b)) => {
                a.outlet() == b.outlet() && a.address == b.address
            }
            (PowerDevice::Command(a), PowerDevice::Command(b)) => {
                a.agent == b.agent && a.options == b.options
            }
            _ => false,
        }
    }
}

fn check_tls(
    url: &DeviceUrl,
    pins: &Several<CertificatePin>,
    ca_file: &Option<FileName>,
) -> Result<(), String> {
    let cause = match (url.tls, !pins.0.is_empty(), ca_file.is_some()) {
        (true, false, false) => "https needs \"pinSha256\" or \"caFile\", to verify the device's certificate",
        (true, true, true) => "give either \"pinSha256\" or \"caFile\", not both",
        (false, true, _) | (false, _, true) => {
            "\"pinSha256\" and \"caFile\" verify nothing over http; use https"
        }
        _ => return Ok(()),
    };
    Err(cause.into())
}

fn check_option(key: &str) -> Result<(), String> {
    let cause =
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
            "is no name of a fence agent's option"
        } else if matches!(key, "action" | "option") {
            "is set by outlive: status, off or on"
        } else {
            return Ok(());
        };
    Err(format!("the option {} {cause}", quoted(key)))
}

fn check_no_secret(key: &str) -> Result<(), String> {
    let is_a_secret =
        ["passw", "secret", "token", "community", "apikey", "api_key"].iter().any(|word| key.contains(word));
    if is_a_secret && !key.ends_with("script") && !key.ends_with("file") {
        return Err(format!(
            "the option {} would stand in a ConfigMap; put it in the Secret, and name it under \"credentials\" or \"secretOptions\"",
            quoted(key)
        ));
    }
    Ok(())
}

/// A device that is distrusted is stored under this name, so it never changes.
impl fmt::Display for PowerDevice {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            PowerDevice::Redfish(bmc) => write!(out, "redfish {}", bmc.url.authority()),
            PowerDevice::Proxmox(vm) => write!(out, "proxmox VM {}", vm.vmid.0),
            PowerDevice::Tasmota(plug) => {
                write!(out, "tasmota {} relay {}", plug.url.authority(), plug.relay())
            }
            PowerDevice::Shelly(plug) => {
                write!(out, "shelly {} relay {}", plug.url.authority(), plug.relay())
            }
            PowerDevice::Snmp(snmp) => write!(out, "snmp {}", snmp.address.0),
            PowerDevice::Command(command) => write!(out, "command {}", command.agent.0),
        }
    }
}
