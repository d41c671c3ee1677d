//! The stored progress of a power-off by the fencer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Generation;

/// The fencer stores the phase before each command, so that any replica can continue from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "phase", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum PowerCycle {
    SwitchingOff(PowerOff),
    /// The devices still read On after every command.
    Ignored {
        #[serde(rename = "mark")]
        generation: Generation,
    },
    /// The devices read Off, and the other nodes must show that they still have power.
    AwaitingHeartbeats {
        #[serde(rename = "mark")]
        generation: Generation,
        others: BootIds,
    },
    /// The devices read Off, and that counts as proof.
    Off {
        #[serde(rename = "mark")]
        generation: Generation,
    },
    SwitchingOn {
        #[serde(rename = "mark")]
        generation: Generation,
        tries: u32,
        /// The machine may be a healthy one, so not even a pause delays the command.
        is_urgent: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PowerOff {
    /// The write that came before the last command.
    #[serde(rename = "mark")]
    pub generation: Generation,
    pub tries: u32,
    pub devices: SwitchedDevices,
    /// The other nodes that sent heartbeats. This is `None` for a machine that drew no power, because its relay
    /// cannot be powering another machine.
    pub others: Option<BootIds>,
}

/// Boot IDs, by the name of the node.
pub type BootIds = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SwitchedDevices {
    pub wiring: String,
    /// The positions of the devices in that wiring's `power` list.
    pub entries: Vec<usize>,
}

impl PowerCycle {
    pub fn generation(&self) -> Generation {
        match self {
            Self::SwitchingOff(PowerOff { generation, .. })
            | Self::Ignored { generation }
            | Self::AwaitingHeartbeats { generation, .. }
            | Self::Off { generation }
            | Self::SwitchingOn { generation, .. } => *generation,
        }
    }

    /// Whether the fencer may have opened a relay that powers a different machine than it meant.
    pub fn may_have_cut_another_machine(&self) -> bool {
        match self {
            Self::SwitchingOff(power_off) => power_off.others.is_some(),
            Self::AwaitingHeartbeats { .. } => true,
            Self::SwitchingOn { is_urgent, .. } => *is_urgent,
            Self::Ignored { .. } | Self::Off { .. } => false,
        }
    }
}
