//! Checks that Home Assistant's switch and sensor are two reports of one real device.
//!
//! A sensor is evidence only if it is a measurement. A template may turn a missing value into zero, and an integration
//! may compute a zero from its own switch. States do not say where they come from, but the registries do.

use anyhow::{Context, Result, bail, ensure};
use outlive_model::text::quoted;
use outlive_recover::fence::config::home_assistant::HomeAssistant;
use serde::Deserialize;
use serde_json::json;

/// Each of these passes on what a device in the home reports, so the sensor of a plug that is out of reach does
/// not fall.
const INTEGRATIONS: [&str; 8] =
    ["esphome", "matter", "mqtt", "shelly", "tasmota", "tplink", "zha", "zwave_js"];

/// The REST API reaches the registries only through a template. This one gives an `EntityOrigin` for each entity.
const TEMPLATE: &str = "[{% for id in entities %}{% set entry = config_entry_id(id) %}\
    {{ {'integration': config_entry_attr(entry, 'domain') if entry else none, 'device': device_id(id)} | to_json }}\
    {{ '' if loop.last else ',' }}{% endfor %}]";

#[derive(Deserialize, PartialEq)]
struct EntityOrigin {
    integration: Option<String>,
    device: Option<String>,
}

/// Returns the body for `POST /api/template`.
pub fn question(settings: &HomeAssistant) -> String {
    json!({"template": TEMPLATE, "variables": {"entities": [settings.switch, settings.power_sensor]}})
        .to_string()
}

pub fn check(settings: &HomeAssistant, answer: &[u8]) -> Result<()> {
    let [switch, sensor]: [EntityOrigin; 2] = serde_json::from_slice(answer)
        .ok()
        .context("Home Assistant does not say where its entities come from")?;
    for (id, origin) in [(&settings.switch.0, &switch), (&settings.power_sensor.0, &sensor)] {
        match origin.integration.as_deref() {
            Some(integration) if INTEGRATIONS.contains(&integration) => {}
            Some("unifi") => bail!(
                "{id} comes from UniFi, whose controller shows off and 0 W even for a device that it cannot reach; \
                 use the driver snmp if the device allows that, or a plug or a watchdog"
            ),
            Some(other) => {
                bail!(
                    "{id} comes from the integration {}, and not from one of {}",
                    quoted(other),
                    INTEGRATIONS.join(", ")
                )
            }
            None => bail!("{id} is a template or belongs to no integration; use the plug's own entity"),
        }
    }
    ensure!(
        switch.device.is_some() && switch == sensor,
        "its switch and its sensor do not belong to one device"
    );
    Ok(())
}
