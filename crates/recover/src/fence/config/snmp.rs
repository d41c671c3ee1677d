//! The settings of the driver `snmp`, for a switch's PoE port or an APC PDU's outlet.

use outlive_model::yaml::config::{WholeNumber, must_be};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::driver::{DeviceBehaviour, DriverSettings, SwitchTarget};
use super::values::{DeviceUrl, FileName};

const DEFAULT_PORT: u16 = 161;

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Snmp {
    pub address: SnmpAddress,
    pub credentials: FileName,
    poe_group: Option<SnmpIndex>,
    poe_port: Option<SnmpIndex>,
    apc_outlet: Option<SnmpIndex>,
}

type SnmpIndex = WholeNumber<1, { i32::MAX as u32 }>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outlet {
    Poe { group: u32, port: u32 },
    Apc(u32),
}

impl Snmp {
    /// Returns `None` only for an entry that is not valid.
    pub fn outlet(&self) -> Option<Outlet> {
        match (self.poe_group, self.poe_port, self.apc_outlet) {
            (group, Some(port), None) => {
                Some(Outlet::Poe { group: group.map_or(1, |group| group.0), port: port.0 })
            }
            (None, None, Some(outlet)) => Some(Outlet::Apc(outlet.0)),
            _ => None,
        }
    }
}

impl DriverSettings for Snmp {
    fn label(&self) -> String {
        self.address.0.clone()
    }

    fn validate(&self) -> Result<(), String> {
        if self.outlet().is_none() {
            let cause = "snmp needs either \"poePort\", with \"poeGroup\" if that is not 1, or \"apcOutlet\"";
            return Err(cause.into());
        }
        Ok(())
    }

    fn refusal(&self) -> Option<String> {
        None
    }

    fn target(&self) -> SwitchTarget {
        let part = self.outlet().map(|outlet| match outlet {
            Outlet::Poe { group, port } => format!("PoE port {group}.{port}"),
            Outlet::Apc(number) => format!("outlet {number}"),
        });
        SwitchTarget { addresses: vec![self.address.0.clone()], part }
    }

    fn behaviour(&self) -> DeviceBehaviour {
        DeviceBehaviour::RELAY
    }
}

/// A host and a UDP port, as `HOST:PORT`.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(with = "String")]
pub struct SnmpAddress(pub String);

impl<'de> Deserialize<'de> for SnmpAddress {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        let Some(url) = DeviceUrl::parse(&format!("http://{text}")) else {
            return Err(must_be("HOST or HOST:PORT"));
        };
        if text.contains('@') {
            return Err(must_be(&format!("without a user, such as {}", url.host)));
        }
        let is_only_a_host = text.eq_ignore_ascii_case(&url.host);
        let port = if is_only_a_host { DEFAULT_PORT } else { url.port };
        Ok(SnmpAddress(format!("{}:{port}", url.host)))
    }
}
