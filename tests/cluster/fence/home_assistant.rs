//! `outlive fence status` warns where Home Assistant runs on the node that it would fence.

use outlive_lab::{PATIENCE, eventually};
use serde_json::json;

use super::FencedSite;
use crate::cluster::OUTLIVE;
use crate::objects::deployment;

#[test]
fn the_status_names_only_the_node_that_runs_home_assistant() {
    let site = FencedSite::new("");
    let mut home_assistant = deployment("hass");
    home_assistant["spec"]["template"]["spec"]["containers"][0]["image"] =
        json!("ghcr.io/home-assistant/home-assistant:2026.12.4");
    site.run_on("a", 1, &home_assistant.to_string());
    // The warning needs no answer from Home Assistant, so the entries have no token.
    let url = site.plugs[0].url();
    let node = |name| {
        let entities = format!("switch: switch.{name}, powerSensor: sensor.{name}");
        format!("{name}: {{power: [homeassistant: {{url: '{url}', {entities}, credentials: token}}]}}")
    };
    site.lab.configure_fencer(&format!("{{version: 1, nodes: {{{}, {}}}}}", node("a"), node("b")));
    let _replica = site.lab.fencer(OUTLIVE, "--use-last-good");
    eventually("the status warns of node a", PATIENCE, || {
        let warnings = site.status()["warnings"].to_string();
        assert!(!warnings.contains("b cannot be fenced"), "{warnings}");
        let warns =
            warnings.contains("a cannot be fenced") && warnings.contains("on this node (Pod plant/hass-");
        if warns { Ok(()) } else { Err(warnings) }
    });
}
