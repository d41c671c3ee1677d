//! One entry under `power`: a device that knows whether a machine is on, and can switch it.
//!
//! To add a driver:
//!
//! 1. Put its settings in a file beside this one, and implement `DriverSettings` for them.
//! 2. Add it to [`PowerDevice`] and to `PowerDeviceYaml`. The compiler then shows each match that needs an arm.
//! 3. Put its calls in a file under `src/fencer/power/`.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use super::command::FenceAgent;
use super::driver::{DriverSettings, SwitchTarget};
use super::home_assistant::HomeAssistant;
use super::plug::{Shelly, Tasmota};
use super::proxmox::Proxmox;
use super::redfish::Redfish;
use super::snmp::Snmp;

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

/// What a device reports about itself and its machine. Only `power` ever counts as proof, and only without a
/// `doubt`.
#[derive(Debug, Clone, PartialEq)]
pub struct Measurement {
    pub power: Power,
    /// Why a cached Off is no proof. With On, it says why an Off would be none.
    pub doubt: Option<String>,
    /// How long a change may take to show in a cached measurement.
    pub delay: Duration,
    /// The name that the device's owner gave it. It is only shown, and never stored.
    pub name: Option<String>,
    /// The device's own name for itself, such as a plug's MAC address. The fencer stores it, so its form must never
    /// change.
    pub identity: Option<String>,
    /// The power that the machine draws through this relay, if the device has a meter. A PoE port has no meter, but
    /// knows whether it delivers power. It reports a nominal 15.4 W while it does, and 0 W while it does not.
    pub watts: Option<f64>,
    /// How long the device itself has run. A plug restarts after a mains cut.
    pub uptime: Option<Duration>,
}

impl From<Power> for Measurement {
    fn from(power: Power) -> Measurement {
        Measurement {
            power,
            doubt: None,
            delay: Duration::ZERO,
            name: None,
            identity: None,
            watts: None,
            uptime: None,
        }
    }
}

/// The error says why the device gave no explicit answer.
pub type DeviceReading = Result<Measurement, String>;

/// The fencer hashes this type's JSON, and stores the hash as the name of a tested wiring. So the names and the order
/// of each driver's fields must never change, and a new field must stay out of the JSON while it is not set.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema, Serialize, IntoStaticStr, VariantNames)]
#[serde(try_from = "PowerDeviceYaml", rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum PowerDevice {
    Redfish(Redfish),
    Proxmox(Proxmox),
    Tasmota(Tasmota),
    Shelly(Shelly),
    Snmp(Snmp),
    Command(FenceAgent),
    #[serde(rename = "homeassistant")]
    #[strum(serialize = "homeassistant")]
    HomeAssistant(HomeAssistant),
}

/// An entry as the user writes it. Exactly one field must be set.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("minProperties" = 1))]
struct PowerDeviceYaml {
    redfish: Option<Redfish>,
    proxmox: Option<Proxmox>,
    tasmota: Option<Tasmota>,
    shelly: Option<Shelly>,
    snmp: Option<Snmp>,
    command: Option<FenceAgent>,
    homeassistant: Option<HomeAssistant>,
}

impl TryFrom<PowerDeviceYaml> for PowerDevice {
    type Error = String;

    fn try_from(yaml: PowerDeviceYaml) -> Result<PowerDevice, String> {
        let PowerDeviceYaml { redfish, proxmox, tasmota, shelly, snmp, command, homeassistant } = yaml;
        let fields = [
            redfish.map(PowerDevice::Redfish),
            proxmox.map(PowerDevice::Proxmox),
            tasmota.map(PowerDevice::Tasmota),
            shelly.map(PowerDevice::Shelly),
            snmp.map(PowerDevice::Snmp),
            command.map(PowerDevice::Command),
            homeassistant.map(PowerDevice::HomeAssistant),
        ];
        let mut devices = fields.into_iter().flatten();
        let (Some(device), None) = (devices.next(), devices.next()) else {
            return Err(format!(
                "each entry of \"power\" needs exactly one of {}, with its settings indented below it",
                PowerDevice::VARIANTS.join(", ")
            ));
        };
        device.settings().validate()?;
        Ok(device)
    }
}

impl PowerDevice {
    fn settings(&self) -> &dyn DriverSettings {
        match self {
            PowerDevice::Redfish(bmc) => bmc,
            PowerDevice::Proxmox(vm) => vm,
            PowerDevice::Tasmota(plug) => plug,
            PowerDevice::Shelly(plug) => plug,
            PowerDevice::Snmp(outlet) => outlet,
            PowerDevice::Command(agent) => agent,
            PowerDevice::HomeAssistant(entities) => entities,
        }
    }

    fn driver_name(&self) -> &'static str {
        self.into()
    }

    /// Returns the same entry without the settings that only say which certificate to trust.
    pub(super) fn without_certificates(&self) -> PowerDevice {
        match self {
            PowerDevice::Redfish(bmc) => PowerDevice::Redfish(bmc.without_certificates()),
            PowerDevice::Proxmox(vm) => PowerDevice::Proxmox(vm.without_certificates()),
            PowerDevice::Tasmota(plug) => PowerDevice::Tasmota(plug.without_certificates()),
            PowerDevice::Shelly(plug) => PowerDevice::Shelly(plug.without_certificates()),
            PowerDevice::HomeAssistant(entities) => {
                PowerDevice::HomeAssistant(entities.without_certificates())
            }
            PowerDevice::Snmp(_) | PowerDevice::Command(_) => self.clone(),
        }
    }

    /// Says why the fencer must never call this device. Such an entry still parses, so that the fencer goes on
    /// fencing the other nodes of a stored configuration.
    pub fn refusal(&self) -> Option<String> {
        self.settings().refusal()
    }

    /// Whether one reading may take longer than a reading stays fresh. The fencer reads such a device before the Node.
    pub fn is_slow(&self) -> bool {
        self.settings().behaviour().is_slow
    }

    /// Whether the device reads Off by itself when its machine dies. A relay stays On, whatever happens behind it.
    pub fn reads_the_machine_itself(&self) -> bool {
        self.settings().behaviour().reads_the_machine_itself
    }

    /// Whether the device may read Off for a machine that is suspended, or whose state it does not know.
    pub fn may_call_a_paused_machine_off(&self) -> bool {
        self.settings().behaviour().may_call_a_paused_machine_off
    }

    /// Whether the fencer reads a copy of the device's state, which may be late or wrong.
    pub fn is_cached(&self) -> bool {
        self.settings().behaviour().is_cached
    }

    /// Whether both entries may switch the same relay, system or VM.
    pub fn overlaps(&self, other: &PowerDevice) -> bool {
        self.has_the_driver_of(other) && self.target().overlaps(&other.target())
    }

    pub(super) fn target(&self) -> SwitchTarget {
        self.settings().target()
    }

    pub(super) fn has_the_driver_of(&self, other: &PowerDevice) -> bool {
        self.driver_name() == other.driver_name()
    }
}

/// The fencer stores a distrusted device under this text, so the text must never change.
impl fmt::Display for PowerDevice {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.driver_name(), self.settings().label())
    }
}
