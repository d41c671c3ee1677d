//! Parses the fencer's configuration. Each power driver has a file for its settings, and [`device`] lists them.

pub mod command;
pub mod device;
mod device_checks;
mod driver;
pub mod home_assistant;
pub mod plug;
pub mod proxmox;
pub mod redfish;
mod schema;
pub mod snmp;
mod tls;
pub mod values;

use std::collections::BTreeMap;
use std::time::Duration;

use device::PowerDevice;
use outlive_model::yaml::config::{ConfigLines, ConfigProblem, ConfigTree, NamedValues, WholeNumber};
pub use schema::schema_for_helm;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The key under which a ConfigMap holds the configuration.
pub const KEY: &str = "config.yaml";
/// Errors call the whole configuration by this name.
pub const NAME: &str = "a fence configuration";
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
    /// The fencer never calls these entries under `power`, so their nodes get no proof. It fences the other nodes.
    pub refused_devices: Vec<ConfigProblem>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema, Serialize)]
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

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum OnLoss {
    Wait,
    Release,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NodeConfig {
    /// This list is empty for a node that has only its watchdog.
    pub power: Vec<PowerDevice>,
    pub watchdog: bool,
    /// The user confirms that the machine is never paused or suspended. A pause would stop its watchdog too, and
    /// some fence agents would answer Off.
    pub never_paused: bool,
    pub verified: bool,
    /// This hash names the exact list of devices. A power test shows that all of them together cut the power, so it
    /// proves nothing about a list with one device more or less. The hash leaves the certificates out, because a new
    /// certificate changes no cable.
    pub wiring: String,
    /// Version 0.1.0 stored the same list under this hash.
    wiring_with_certificates: String,
}

impl NodeConfig {
    /// Whether a stored hash names this node's list of devices.
    pub fn has_wiring(&self, hash: &str) -> bool {
        hash == self.wiring || hash == self.wiring_with_certificates
    }
}

type TimerYaml<const MIN_SECONDS: u32> = Option<WholeNumber<MIN_SECONDS, 86_400>>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct FenceConfigYaml {
    #[schemars(with = "WholeNumber<VERSION, VERSION>")]
    version: Option<WholeNumber<0, { u32::MAX }>>,
    mode: Option<FenceMode>,
    suspect_after: TimerYaml<1>,
    force_after: TimerYaml<1>,
    boot_grace: TimerYaml<0>,
    return_after: TimerYaml<0>,
    power_on: Option<bool>,
    on_loss: Option<OnLoss>,
    accept_reset_on_api_outage: Option<bool>,
    #[serde(default)]
    nodes: NamedValues<NodeConfigYaml>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct NodeConfigYaml {
    #[serde(default)]
    power: Vec<PowerDevice>,
    watchdog: Option<bool>,
    never_paused: Option<bool>,
    verified: Option<bool>,
}

/// The default configuration only observes, and has no nodes.
impl Default for FenceConfig {
    fn default() -> FenceConfig {
        FenceConfig::from(FenceConfigYaml::default())
    }
}

impl From<FenceConfigYaml> for FenceConfig {
    fn from(yaml: FenceConfigYaml) -> FenceConfig {
        FenceConfig {
            mode: yaml.mode.unwrap_or(FenceMode::Observe),
            suspect_after: seconds_or(yaml.suspect_after, 20),
            force_after: seconds_or(yaml.force_after, 300),
            boot_grace: seconds_or(yaml.boot_grace, 600),
            return_after: seconds_or(yaml.return_after, 60),
            power_on: yaml.power_on.unwrap_or(true),
            on_loss: yaml.on_loss.unwrap_or(OnLoss::Wait),
            accept_reset_on_api_outage: yaml.accept_reset_on_api_outage.unwrap_or(false),
            nodes: yaml.nodes.0.into_iter().map(|(name, node)| (name, NodeConfig::from(node))).collect(),
            warnings: Vec::new(),
            refused_devices: Vec::new(),
        }
    }
}

fn seconds_or<const MIN_SECONDS: u32>(timer: TimerYaml<MIN_SECONDS>, default: u32) -> Duration {
    Duration::from_secs(timer.map_or(default, |seconds| seconds.0).into())
}

impl From<NodeConfigYaml> for NodeConfig {
    fn from(yaml: NodeConfigYaml) -> NodeConfig {
        let without_certificates: Vec<_> = yaml.power.iter().map(PowerDevice::without_certificates).collect();
        NodeConfig {
            wiring: hash_of(&without_certificates),
            wiring_with_certificates: hash_of(&yaml.power),
            power: yaml.power,
            watchdog: yaml.watchdog.unwrap_or(false),
            never_paused: yaml.never_paused.unwrap_or(false),
            verified: yaml.verified.unwrap_or(false),
        }
    }
}

fn hash_of(devices: &[PowerDevice]) -> String {
    let digest = Sha256::digest(serde_json::to_vec(devices).expect("a device has text for keys"));
    format!("{digest:.16x}")
}

impl FenceConfig {
    pub fn parse(text: &str) -> Result<FenceConfig, ConfigProblem> {
        FenceConfig::read(&ConfigTree::parse(text, NAME)?)
    }

    /// Checks only the keys and their values, for a configuration of which some parts are not known.
    pub fn check_part(tree: &ConfigTree) -> Result<(), ConfigProblem> {
        tree.read::<FenceConfigYaml>(NAME).map(drop)
    }

    pub fn read(tree: &ConfigTree) -> Result<FenceConfig, ConfigProblem> {
        let (yaml, lines): (FenceConfigYaml, _) = tree.read(NAME)?;
        // If the version were optional, a file that is still being written would look like one with no nodes.
        if yaml.version != Some(WholeNumber(VERSION)) {
            let cause = format!("a fence configuration must say \"version: {VERSION}\"");
            return Err(ConfigProblem { line: lines.of(&["version"]), cause });
        }
        let mut config = FenceConfig::from(yaml);
        if config.force_after < config.suspect_after {
            let cause = format!(
                "\"forceAfter\" ({}) must not be less than \"suspectAfter\" ({})",
                config.force_after.as_secs(),
                config.suspect_after.as_secs()
            );
            let line = lines.of(&["forceAfter"]).max(lines.of(&["suspectAfter"]));
            return Err(ConfigProblem { line, cause });
        }
        device_checks::validate(&config.nodes, &lines)?;
        config.refused_devices = device_checks::refused(&config.nodes, &lines);
        config.warnings = config.find_warnings(&lines);
        Ok(config)
    }

    fn find_warnings(&self, lines: &ConfigLines) -> Vec<ConfigProblem> {
        let mut warnings = Vec::new();
        let mut warn =
            |path: &[&str], cause: String| warnings.push(ConfigProblem { line: lines.of(path), cause });
        for (key, timer, safe, effect) in [
            ("suspectAfter", self.suspect_after, SAFE_SUSPECT_AFTER, "counts as silent"),
            ("forceAfter", self.force_after, SAFE_FORCE_AFTER, "can be switched off"),
        ] {
            if timer < safe {
                let seconds = safe.as_secs();
                warn(
                    &[key],
                    format!("{key} is under {seconds} s, so a node with one late heartbeat {effect}"),
                );
            }
        }
        if let Some((name, _)) = self.nodes.iter().find(|(_, node)| node.watchdog)
            && !self.accept_reset_on_api_outage
        {
            let cause = "no watchdog is armed until \"acceptResetOnApiOutage\" is true";
            warn(&["nodes", name, "watchdog"], cause.into());
        }
        if self.nodes.is_empty() {
            warn(&["nodes"], "it lists no node, so none is fenced".into());
        }
        warnings
    }
}
