//! Words what the command found, and what comes next.

use outlive_model::text::{clip, few};
use outlive_recover::fence::config::device::{Measurement, Power, PowerDevice};
use outlive_recover::fence::config::{FenceConfig, FenceMode};

use super::plan::ConfigChange;
use crate::report::forecast::paragraph;

const MAX_NAME_LENGTH: usize = 80;

pub fn reading(device: &PowerDevice, measured: &Measurement) -> String {
    let state = match measured.power {
        Power::On => "On",
        Power::Off => "Off",
    };
    let draw = measured.watts.map_or("no meter".into(), |watts| format!("{watts:.1} W"));
    let mut text = paragraph("Found ", &device.to_string());
    for (label, value) in [
        ("Name", measured.name.as_deref()),
        ("Identity", Some(measured.identity.as_deref().unwrap_or("none"))),
        ("State", Some(state)),
        ("Draw", Some(&draw)),
    ] {
        if let Some(value) = value {
            text += &format!("  {label:<10}{}\n", clip(value, MAX_NAME_LENGTH));
        }
    }
    text
}

pub fn warnings(node: &str, device: &PowerDevice, measured: &Measurement) -> Vec<String> {
    let mut warnings = Vec::new();
    if measured.power == Power::Off {
        warnings.push(format!("the device reads Off. If {node} is running, this device is not its only supply, or not its supply at all."));
    } else if measured.watts == Some(0.0) {
        warnings.push(format!(
            "the device delivers no power. If {node} is running, this device may not be its supply."
        ));
    }
    if measured.watts.is_none() && !device.reads_the_machine_itself() {
        warnings.push(format!(
            "the device has no meter. If the power supply of {node} dies, the device still reads On, and the fencer \
             cannot tell that from a machine that hangs."
        ));
    }
    warnings
}

/// Says what the change takes out of the configuration.
pub fn removals(node: &str, change: &ConfigChange) -> String {
    let mut text = String::new();
    if !change.replaced.is_empty() {
        text += &paragraph(
            "",
            &format!(
                "It replaces the whole entry of {}, with its credentials and other settings.",
                few(&change.replaced)
            ),
        );
    }
    if change.removes_verified {
        text += &paragraph(
            "",
            &format!("{node} loses \"verified: true\", because that vouched for its old wiring."),
        );
    }
    text
}

/// `first` says what must happen before the test.
pub fn next_step(node: &str, first: &str, config: &FenceConfig) -> String {
    let mut text = String::new();
    if config.mode == FenceMode::Observe {
        text += &paragraph(
            "note: ",
            "the mode is observe, so the fencer releases no node until you set mode: enforce.",
        );
    }
    let step = format!("Next, {first}. Then prove the wiring; this drains {node} and cuts its power:");
    text + &paragraph("", &step) + &format!("  outlive fence test --drain {node}\n")
}
