//! Turns the flags that describe a device into an entry under `power`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use outlive_recover::fence::config::FenceConfig;
use outlive_recover::fence::config::device::PowerDevice;
use outlive_recover::fence::config::values::DeviceUrl;
use serde::Deserialize;
use serde_json::{Value, json};

/// `outlive doctor` prints this word where it cannot know a device's address.
const PLACEHOLDER: &str = "ADDRESS";

#[derive(clap::Args)]
#[group(id = "driver", required = true, multiple = false)]
#[command(next_help_heading = "The device (choose one)")]
struct DriverFlags {
    /// A Shelly plug or relay, such as http://192.168.1.22
    #[arg(long, value_name = "URL")]
    shelly: Option<String>,
    /// A plug that runs Tasmota
    #[arg(long, value_name = "URL")]
    tasmota: Option<String>,
    /// Home Assistant, with --switch and --power-sensor
    #[arg(long, value_name = "URL")]
    homeassistant: Option<String>,
    /// A BMC that speaks Redfish
    #[arg(long, value_name = "URL")]
    redfish: Option<String>,
    /// A Proxmox host, with --vmid; repeat it for each host of the cluster
    #[arg(long, value_name = "URL")]
    proxmox: Vec<String>,
    /// A network switch with --poe-port, or an APC PDU with --apc-outlet
    #[arg(long, value_name = "HOST[:PORT]")]
    snmp: Option<String>,
}

#[derive(clap::Args)]
pub struct DeviceFlags {
    #[command(flatten)]
    driver: DriverFlags,
    #[command(flatten)]
    settings: SettingFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The device's settings")]
struct SettingFlags {
    /// The plug's relay [default: its first]
    #[arg(long, value_name = "NUMBER")]
    relay: Option<u32>,
    /// The switch in Home Assistant, such as switch.rack_1
    #[arg(long, value_name = "ENTITY")]
    switch: Option<String>,
    /// The sensor in Home Assistant that measures the switch's power
    #[arg(long, value_name = "ENTITY")]
    power_sensor: Option<String>,
    /// The BMC's system, if it has several
    #[arg(long, value_name = "NAME")]
    system: Option<String>,
    /// The virtual machine's ID in Proxmox
    #[arg(long, value_name = "NUMBER")]
    vmid: Option<u32>,
    /// The PoE port of the network switch
    #[arg(long, value_name = "NUMBER")]
    poe_port: Option<u32>,
    /// The group of that port [default: 1]
    #[arg(long, value_name = "NUMBER")]
    poe_group: Option<u32>,
    /// The outlet of the APC PDU
    #[arg(long, value_name = "NUMBER")]
    apc_outlet: Option<u32>,
    /// Log in to the plug or the BMC as this user, and ask for the password
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The Secret's key for the password or token; a key that the Secret has is used as it is [default: NODE-DRIVER]
    #[arg(long, value_name = "KEY")]
    credentials: Option<String>,
    /// Trust the certificate with this SHA-256, and do not ask; may be repeated
    #[arg(long, value_name = "PIN")]
    pin_sha256: Vec<String>,
    /// Trust the certificates that the CA in this PEM file has issued
    #[arg(long, value_name = "FILE", conflicts_with = "pin_sha256")]
    ca_file: Option<PathBuf>,
}

/// A variant's name is its key in the configuration, and its flag.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Driver {
    Shelly,
    Tasmota,
    HomeAssistant,
    Redfish,
    Proxmox,
    Snmp,
}

/// An entry under `power`, as it is written and as the fencer understands it.
pub struct DeviceEntry {
    pub written: Value,
    pub device: PowerDevice,
}

impl DeviceEntry {
    /// Reads the entry with the fencer's own parser, and fails if the fencer would refuse it.
    pub fn new(written: Value) -> Result<DeviceEntry> {
        let text = json!({"version": 1, "nodes": {"node": {"power": [written]}}}).to_string();
        let config = FenceConfig::parse(&text).map_err(|problem| anyhow!(problem.cause))?;
        if let Some(problem) = config.refused_devices.first() {
            bail!("{}", problem.cause);
        }
        let device = config.nodes["node"].power[0].clone();
        Ok(DeviceEntry { written, device })
    }
}

/// The flags of one device, which have been checked against each other.
pub struct WantedDevice<'a> {
    pub driver: Driver,
    /// Only Proxmox can have more than one address.
    addresses: Vec<&'a str>,
    /// These are the addresses that have a certificate.
    tls_urls: Vec<DeviceUrl>,
    settings: &'a SettingFlags,
}

impl DeviceFlags {
    pub fn check(&self) -> Result<WantedDevice<'_>> {
        let DriverFlags { shelly, tasmota, homeassistant, redfish, proxmox, snmp } = &self.driver;
        let all = [
            (Driver::Shelly, shelly.as_slice()),
            (Driver::Tasmota, tasmota.as_slice()),
            (Driver::HomeAssistant, homeassistant.as_slice()),
            (Driver::Redfish, redfish.as_slice()),
            (Driver::Proxmox, proxmox.as_slice()),
            (Driver::Snmp, snmp.as_slice()),
        ];
        let (driver, addresses) =
            all.into_iter().find(|(_, addresses)| !addresses.is_empty()).expect("clap requires a driver");
        self.settings.check_for(driver)?;
        let mut tls_urls = Vec::new();
        // No error quotes an address, because it may hold a password.
        for address in addresses {
            ensure!(
                !address.contains('@'),
                "the address must hold no user or password, because other programs can read a command's arguments; \
                 the command asks for the password"
            );
            ensure!(!address.ends_with(PLACEHOLDER), "replace {PLACEHOLDER} with the device's address");
            if driver != Driver::Snmp {
                let Ok(url) = DeviceUrl::deserialize(json!(address)) else {
                    bail!("--{driver} must be http://HOST or https://HOST, with a port or none, and no path");
                };
                if url.tls {
                    tls_urls.push(url);
                }
            }
        }
        let addresses = addresses.iter().map(|address| address.trim().trim_end_matches('/')).collect();
        Ok(WantedDevice { driver, addresses, tls_urls, settings: &self.settings })
    }
}

impl SettingFlags {
    fn check_for(&self, driver: Driver) -> Result<()> {
        use Driver::{HomeAssistant, Proxmox, Redfish, Shelly, Snmp, Tasmota};
        let over_http = [Shelly, Tasmota, HomeAssistant, Redfish, Proxmox];
        for (flag, is_given, drivers) in [
            ("relay", self.relay.is_some(), &[Shelly, Tasmota][..]),
            ("switch", self.switch.is_some(), &[HomeAssistant]),
            ("power-sensor", self.power_sensor.is_some(), &[HomeAssistant]),
            ("system", self.system.is_some(), &[Redfish]),
            ("vmid", self.vmid.is_some(), &[Proxmox]),
            ("poe-port", self.poe_port.is_some(), &[Snmp]),
            ("poe-group", self.poe_group.is_some(), &[Snmp]),
            ("apc-outlet", self.apc_outlet.is_some(), &[Snmp]),
            ("user", self.user.is_some(), &[Shelly, Tasmota, Redfish]),
            ("pin-sha256", !self.pin_sha256.is_empty(), &over_http),
            ("ca-file", self.ca_file.is_some(), &over_http),
        ] {
            ensure!(!is_given || drivers.contains(&driver), "--{flag} is no setting of --{driver}");
        }
        let (is_complete, needed) = match driver {
            Shelly | Tasmota | Redfish => (true, ""),
            HomeAssistant => {
                (self.switch.is_some() && self.power_sensor.is_some(), "--switch and --power-sensor")
            }
            Proxmox => (self.vmid.is_some(), "--vmid"),
            Snmp => {
                (self.poe_port.is_some() != self.apc_outlet.is_some(), "either --poe-port or --apc-outlet")
            }
        };
        ensure!(is_complete, "--{driver} needs {needed}");
        ensure!(
            self.user
                .as_ref()
                .is_none_or(|user| !user.is_empty() && !user.contains(|c: char| c == ':' || c.is_control())),
            "--user must be only the user's name; the command asks for the password"
        );
        Ok(())
    }
}

impl WantedDevice<'_> {
    pub fn user(&self) -> Option<&str> {
        self.settings.user.as_deref()
    }

    pub fn chosen_key(&self) -> Option<&str> {
        self.settings.credentials.as_deref()
    }

    pub fn ca_file(&self) -> Option<&PathBuf> {
        self.settings.ca_file.as_ref()
    }

    pub fn needs_credentials(&self) -> bool {
        match self.driver {
            Driver::Shelly | Driver::Tasmota | Driver::Redfish => {
                self.user().is_some() || self.chosen_key().is_some()
            }
            Driver::HomeAssistant | Driver::Proxmox | Driver::Snmp => true,
        }
    }

    /// Returns the addresses whose certificates no flag says how to verify.
    pub fn unverified_urls(&self) -> &[DeviceUrl] {
        if self.settings.pin_sha256.is_empty() && self.ca_file().is_none() { &self.tls_urls } else { &[] }
    }

    /// `key` names the credentials in the Secret. `shown_pins` are those of [`WantedDevice::unverified_urls`].
    pub fn entry(&self, key: &str, shown_pins: &[String]) -> Result<DeviceEntry> {
        let flags = self.settings;
        let address_key = if self.driver == Driver::Snmp { "address" } else { "url" };
        let mut settings = json!({
            address_key: one_or_many(&self.addresses),
            "relay": flags.relay,
            "switch": flags.switch,
            "powerSensor": flags.power_sensor,
            "system": flags.system,
            "vmid": flags.vmid,
            "poeGroup": flags.poe_group,
            "poePort": flags.poe_port,
            "apcOutlet": flags.apc_outlet,
            "credentials": self.needs_credentials().then_some(key),
            "pinSha256": one_or_many(&[&flags.pin_sha256[..], shown_pins].concat()),
            "caFile": self.ca_file().is_some().then(|| ca_key(key)),
        });
        settings.as_object_mut().expect("it was written as a mapping").retain(|_, value| !value.is_null());
        DeviceEntry::new(json!({self.driver.to_string(): settings}))
    }
}

/// Returns the Secret's key for the CA of the device whose credentials have `key`.
pub fn ca_key(key: &str) -> String {
    format!("{key}-ca")
}

fn one_or_many(values: &[impl serde::Serialize]) -> Value {
    match values {
        [] => Value::Null,
        [one] => json!(one),
        many => json!(many),
    }
}
