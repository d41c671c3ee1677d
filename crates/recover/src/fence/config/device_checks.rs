//! Checks the power devices of all nodes together.

use std::collections::BTreeMap;

use outlive_model::text::quoted;
use outlive_model::yaml::config::{ConfigLines, ConfigProblem};

use super::NodeConfig;
use super::device::PowerDevice;
use super::driver::SwitchTarget;

/// An entry under `power` that has been checked.
struct AssignedDevice<'a> {
    node: &'a str,
    position: usize,
    device: &'a PowerDevice,
    target: SwitchTarget,
}

/// Each node needs a device or a watchdog, and no two entries may switch the same thing.
pub(super) fn validate(
    nodes: &BTreeMap<String, NodeConfig>,
    lines: &ConfigLines,
) -> Result<(), ConfigProblem> {
    let mut assigned: Vec<AssignedDevice> = Vec::new();
    for (node, config) in nodes {
        if config.power.is_empty() && !config.watchdog {
            let cause =
                format!("node {} has no device under \"power\", and no \"watchdog: true\"", quoted(node));
            return Err(ConfigProblem { line: lines.of(&["nodes", node, "power"]), cause });
        }
        for (position, device) in config.power.iter().enumerate() {
            let target = device.target();
            let overlapping = assigned
                .iter()
                .find(|earlier| earlier.device.has_the_driver_of(device) && earlier.target.overlaps(&target));
            if let Some(earlier) = overlapping {
                let cause = format!(
                    "{device} is given to {}, and in line {} to {}; list each device once, under only one node",
                    quoted(node),
                    line_of_entry(lines, earlier.node, earlier.position),
                    quoted(earlier.node),
                );
                return Err(ConfigProblem { line: line_of_entry(lines, node, position), cause });
            }
            assigned.push(AssignedDevice { node, position, device, target });
        }
    }
    Ok(())
}

/// Lists the entries that the fencer must never call.
pub(super) fn refused(nodes: &BTreeMap<String, NodeConfig>, lines: &ConfigLines) -> Vec<ConfigProblem> {
    let mut refused = Vec::new();
    for (node, config) in nodes {
        for (position, device) in config.power.iter().enumerate() {
            if let Some(cause) = device.refusal() {
                let line = line_of_entry(lines, node, position);
                refused.push(ConfigProblem { line, cause: format!("{device} is refused: {cause}") });
            }
        }
    }
    refused
}

fn line_of_entry(lines: &ConfigLines, node: &str, position: usize) -> usize {
    lines.of(&["nodes", node, "power", &position.to_string()])
}
