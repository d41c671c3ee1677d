//! Decides what a new device changes in the fencer's configuration.

use anyhow::{Result, anyhow, bail};
use outlive_model::text::few;
use outlive_model::yaml::documents;
use outlive_recover::fence::config::FenceConfig;
use outlive_recover::fence::config::device::PowerDevice;
use serde_json::{Value, json};

use super::edit::first_document;
use super::flags::{DeviceEntry, ca_key};

/// What the user wants for a node that has a device already.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum IfItHasOne {
    Refuse,
    SecondSupply,
    Replace,
}

/// A configuration, as it is written and as the fencer understands it.
pub struct ParsedConfig {
    pub written: Value,
    pub parsed: FenceConfig,
}

impl ParsedConfig {
    /// A missing or empty configuration is a new one.
    pub fn new(mut written: Value) -> Result<ParsedConfig> {
        if written.is_null() || written == json!({}) {
            written = json!({"version": 1});
        }
        let parsed = FenceConfig::parse(&written.to_string()).map_err(|problem| anyhow!(problem.cause))?;
        Ok(ParsedConfig { written, parsed })
    }

    pub fn of_text(text: &str) -> Result<ParsedConfig> {
        if documents(text).all(|document| document.is_ok_and(|root| root.is_null())) {
            return ParsedConfig::new(Value::Null);
        }
        let parsed = FenceConfig::parse(text).map_err(|problem| anyhow!("{problem}"))?;
        let written = first_document(text).map(|(_, root)| root.to_json()).unwrap_or_default();
        Ok(ParsedConfig { written, parsed })
    }

    fn devices_of(&self, node: &str) -> &[PowerDevice] {
        self.parsed.nodes.get(node).map_or(&[], |config| &config.power)
    }

    /// Returns `wanted`, or that with a number, so that no other device's credentials are overwritten.
    pub fn free_key(&self, wanted: &str, device: &PowerDevice) -> String {
        let mut taken = Vec::new();
        for (node, config) in &self.parsed.nodes {
            for (position, other) in config.power.iter().enumerate() {
                if !other.overlaps(device) {
                    collect_texts(&self.written["nodes"][node]["power"][position], &mut taken);
                }
            }
        }
        let mut key = wanted.to_owned();
        let mut number = 1;
        while taken.contains(&key.as_str()) || taken.contains(&ca_key(&key).as_str()) {
            number += 1;
            key = format!("{wanted}-{number}");
        }
        key
    }
}

/// Each driver has its own settings that name a key of the Secret, so every text of an entry counts as one.
fn collect_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    if let Some(settings) = value.as_object() {
        settings.values().for_each(|setting| collect_texts(setting, texts));
    }
    texts.extend(value.as_str());
}

pub struct ConfigChange {
    /// The configuration takes these values in turn. Small steps let the editor keep the comments.
    pub steps: Vec<Value>,
    pub after: ParsedConfig,
    pub replaced: Vec<PowerDevice>,
    /// `verified: true` vouched for the node's old wiring, and would make the fencer trust the new one untested.
    pub removes_verified: bool,
}

impl ConfigChange {
    /// Whether a configuration that was read back from an edited text is the intended one. Its warnings may have
    /// other line numbers.
    pub fn is_made_in(&self, config: &FenceConfig) -> bool {
        let without_lines = |config: &FenceConfig| FenceConfig {
            warnings: Vec::new(),
            refused_devices: Vec::new(),
            ..config.clone()
        };
        without_lines(config) == without_lines(&self.after.parsed)
    }
}

/// Returns `None` if the node has this very entry.
pub fn plan(
    config: &ParsedConfig,
    node: &str,
    entry: &DeviceEntry,
    choice: IfItHasOne,
) -> Result<Option<ConfigChange>> {
    let device = &entry.device;
    for (other, its) in &config.parsed.nodes {
        if other != node && its.power.iter().any(|each| each.overlaps(device)) {
            bail!("{other} has {device} already, and one device can serve only one node");
        }
    }
    let own = config.devices_of(node);
    if own.contains(device) {
        return Ok(None);
    }

    let old_list = config.written["nodes"][node]["power"].as_array().cloned().unwrap_or_default();
    let longer_list = [&old_list[..], std::slice::from_ref(&entry.written)].concat();
    let (lists, replaced) = match (own.iter().position(|each| each.overlaps(device)), choice) {
        (Some(position), IfItHasOne::Replace) => {
            let mut list = old_list;
            list[position] = entry.written.clone();
            (vec![list], vec![own[position].clone()])
        }
        (Some(_), IfItHasOne::Refuse | IfItHasOne::SecondSupply) => {
            bail!(
                "{node} has {device} already, with other settings or another certificate; to change it, add --replace"
            )
        }
        (None, IfItHasOne::Refuse) if !own.is_empty() => bail!(
            "{node} has {} already. If the machine has two power supplies, add --second-supply. If the new device \
             takes its place, add --replace",
            few(own)
        ),
        (None, IfItHasOne::Refuse | IfItHasOne::SecondSupply) => (vec![longer_list], Vec::new()),
        (None, IfItHasOne::Replace) => (vec![longer_list, vec![entry.written.clone()]], own.to_vec()),
    };

    let mut steps = Vec::new();
    let mut written = config.written.clone();
    if !written["nodes"].is_object() {
        written["nodes"] = json!({});
    }
    for list in lists {
        written["nodes"][node]["power"] = list.into();
        steps.push(written.clone());
    }
    let mut after = ParsedConfig::new(written)?;
    let wiring = &after.parsed.nodes[node].wiring;
    let removes_verified =
        config.parsed.nodes.get(node).is_some_and(|old| old.verified && !old.has_wiring(wiring));
    if removes_verified {
        after.written["nodes"][node].as_object_mut().expect("the node has a list").shift_remove("verified");
        steps.push(after.written.clone());
        after = ParsedConfig::new(after.written)?;
    }
    Ok(Some(ConfigChange { steps, after, replaced, removes_verified }))
}
