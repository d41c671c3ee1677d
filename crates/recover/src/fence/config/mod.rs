//! The fencer's configuration.

pub mod device;
pub mod values;

use std::collections::BTreeMap;
use std::time::Duration;

use device::PowerDevice;
use outlive_model::text::quoted;
use outlive_model::yaml::config::{self, ConfigLines, ConfigProblem, NamedValues, WholeNumber};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// In its ConfigMap.
pub const KEY: &str = "config.yaml";
const VERSION: u32 = 1;
/// A kubelet renews its Lease every 10 s, and after a failure it waits up to 7 s more.
const SAFE_SUSPECT_AFTER: Duration = Duration::from_secs(15);
const SAFE_FORCE_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, PartialEq)]
pub struct FenceConfig {
    pub mode: FenceMode,
    pub suspect_after: Duration,
    pub force_after: Duration,
    pub boot_grace: Duration,
    pub return_after: Duration,
    pub power_on: bool,
    pub on_loss: OnLoss,
    pub accept_reset_on_api_outage: bool,
    pub nodes: BTreeMap<String, NodeConfig>,
    pub warnings: Vec<ConfigProblem>,
    /// The entries under `power` that are never called. Their nodes have no proof, and the others are fenced.
    pub refused_devices: Vec<ConfigProblem>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FenceMode {
    Observe,
    Enforce,
}

impl FenceMode {
    pub fn name(self) -> &'static str {
        match self {
            FenceMode::Observe => "observe",
            FenceMode::Enforce => "enforce",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum OnLoss {
    Wait,
    Release,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NodeConfig {
    /// Empty for a node that has only its watchdog.
    pub power: Vec<PowerDevice>,
    pub watchdog: bool,
    /// The operator confirms that the machine is never paused or suspended. That would stop its watchdog too, and
    /// some fence agents would call it Off.
    pub never_paused: bool,
    pub verified: bool,
    /// Names this very list of devices. A test shows that all of them together cut the power, so it proves
    /// nothing of a list with one more or one less. A new certificate changes no cable, so it changes no name.
    pub wiring: String,
    /// The name under which version 0.1.0 stored the same list.
    wiring_with_certificates: String,
}

type Seconds<const MIN: u32> = Option<WholeNumber<MIN, 86_400>>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Document {
    version: Option<WholeNumber<0, { u32::MAX }>>,
    mode: Option<FenceMode>,
    suspect_after: Seconds<1>,
    force_after: Seconds<1>,
    boot_grace: Seconds<0>,
    return_after: Seconds<0>,
    power_on: Option<bool>,
    on_loss: Option<OnLoss>,
    accept_reset_on_api_outage: Option<bool>,
    #[serde(default)]
    nodes: NamedValues<WrittenMachine>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WrittenMachine {
    #[serde(default)]
    power: Vec<PowerDevice>,
    watchdog: Option<bool>,
    never_paused: Option<bool>,
    verified: Option<bool>,
}

/// It observes, and has no device.
impl Default for FenceConfig {
    fn default() -> FenceConfig {
        FenceConfig::from(Document::default())
    }
}

impl From<Document> for FenceConfig {
    fn from(document: Document) -> FenceConfig {
        let seconds = |given: Option<u32>, default| Duration::from_secs(given.unwrap_or(default).into());
        FenceConfig {
            mode: document.mode.unwrap_or(FenceMode::Observe),
            suspect_after: seconds(document.suspect_after.map(|each| each.0), 20),
            force_after: seconds(document.force_after.map(|each| each.0), 300),
            boot_grace: seconds(document.boot_grace.map(|each| each.0), 600),
            return_after: seconds(document.return_after.map(|each| each.0), 60),
            power_on: document.power_on.unwrap_or(true),
            on_loss: document.on_loss.unwrap_or(OnLoss::Wait),
            accept_reset_on_api_outage: document.accept_reset_on_api_outage.unwrap_or(false),
            nodes: document
                .nodes
                .0
                .into_iter()
                .map(|(name, written)| (name, NodeConfig::from(written)))
                .collect(),
            warnings: Vec::new(),
            refused_devices: Vec::new(),
        }
    }
}

impl From<WrittenMachine> for NodeConfig {
    fn from(WrittenMachine { power, watchdog, never_paused, verified }: WrittenMachine) -> NodeConfig {
        NodeConfig {
            wiring: name_of(&Vec::from_iter(power.iter().map(PowerDevice::without_certificates))),
            wiring_with_certificates: name_of(&power),
            power,
            watchdog: watchdog.unwrap_or(false),
            never_paused: never_paused.unwrap_or(false),
            verified: verified.unwrap_or(false),
        }
    }
}

fn name_of(devices: &[PowerDevice]) -> String {
    let digest = Sha256::digest(serde_json::to_vec(devices).expect("a device has text for keys"));
    format!("{digest:.16x}")
}

impl NodeConfig {
    /// Whether a stored name is that of its wiring.
    pub fn has_wiring(&self, name: &str) -> bool {
        name == self.wiring || name == self.wiring_with_certificates
    }
}

impl FenceConfig {
    pub fn parse(text: &str) -> Result<FenceConfig, ConfigProblem> {
        let (document, lines): (Document, _) = config::read(text, "a fence configuration")?;
        let problem = |path: &[&str], cause: String| ConfigProblem { line: lines.of(path), cause };
        // Were it optional, a file that is still being written would pass for one with no nodes.
        if document.version != Some(WholeNumber(VERSION)) {
            return Err(problem(
                &["version"],
                format!("a fence configuration must say \"version: {VERSION}\""),
            ));
        }
        let mut config = FenceConfig::from(document);
        if config.force_after < config.suspect_after {
            let cause = format!(
                "\"forceAfter\" ({}) must not be less than \"suspectAfter\" ({})",
                config.force_after.as_secs(),
                config.suspect_after.as_secs()
            );
            let line = lines.of(&["forceAfter"]).max(lines.of(&["suspectAfter"]));
            return Err(ConfigProblem { line, cause });
        }
        config.check_devices(&lines)?;
        config.refused_devices = config.find_refused_devices(&lines);
        for (key, given, safe, effect) in [
            ("suspectAfter", config.suspect_after, SAFE_SUSPECT_AFTER, "counts as silent"),
            ("forceAfter", config.force_after, SAFE_FORCE_AFTER, "can be switched off"),
        ] {
            if given < safe {
                let cause = format!(
                    "{key} is under {} s, so a node with one late heartbeat {effect}",
                    safe.as_secs()
                );
                config.warnings.push(problem(&[key], cause));
            }
        }
        if let Some((name, _)) = config.nodes.iter().find(|(_, machine)| machine.watchdog)
            && !config.accept_reset_on_api_outage
        {
            let cause = "no watchdog is armed until \"acceptResetOnApiOutage\" is true".into();
            config.warnings.push(problem(&["nodes", name, "watchdog"], cause));
        }
        if config.nodes.is_empty() {
            config.warnings.push(problem(&["nodes"], "it lists no node, so none is fenced".into()));
        }
        Ok(config)
    }

    fn find_refused_devices(&self, lines: &ConfigLines) -> Vec<ConfigProblem> {
        let mut refused = Vec::new();
        for (name, machine) in &self.nodes {
            for (entry, device) in machine.power.iter().enumerate() {
                if let Some(cause) = device.refusal() {
                    let line = lines.of(&["nodes", name, "power", &entry.to_string()]);
                    refused.push(ConfigProblem { line, cause: format!("{device} is refused: {cause}") });
                }
            }
        }
        refused
    }

    fn check_devices(&self, lines: &ConfigLines) -> Result<(), ConfigProblem> {
        let mut earlier: Vec<(&str, usize, &PowerDevice)> = Vec::new();
        for (name, machine) in &self.nodes {
            if machine.power.is_empty() && !machine.watchdog {
                let cause =
                    format!("node {} has no device under \"power\", and no \"watchdog: true\"", quoted(name));
                return Err(ConfigProblem { line: lines.of(&["nodes", name, "power"]), cause });
            }
            for (entry, device) in machine.power.iter().enumerate() {
                if let Some(&(other, other_entry, _)) =
                    earlier.iter().find(|(.., each)| each.overlaps(device))
                {
                    let line_of =
                        |name, entry: usize| lines.of(&["nodes", name, "power", &entry.to_string()]);
                    let cause = format!(
                        "{device} is given to {}, and in line {} to {}; one device can serve only one node, once",
                        quoted(name),
                        line_of(other, other_entry),
                        quoted(other),
                    );
                    return Err(ConfigProblem { line: line_of(name, entry), cause });
                }
                earlier.push((name, entry, device));
            }
        }
        Ok(())
    }
}
