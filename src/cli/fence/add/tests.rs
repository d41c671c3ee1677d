//! Tests the plan for a new device, and the edit of each kind of file.

use std::path::Path;

use clap::Parser;
use outlive_prevent::manifest::SourceFile;
use serde_json::{Value, json};

use super::file::ConfigFile;
use super::flags::{DeviceEntry, DeviceFlags};
use super::plan::{IfItHasOne, ParsedConfig, plan};

fn plug() -> Value {
    json!({"shelly": {"url": "http://plug-b"}})
}

/// Gives node b the entry, and returns the file's new text, or the reason why it is not edited.
fn add_to(name: &str, text: &str, entry: Value, choice: IfItHasOne) -> Result<String, String> {
    let edit = || {
        let file = ConfigFile::of(Path::new(name), true, SourceFile::new(name.into(), text.into()))?;
        let Some(change) = plan(&file.config()?, "b", &DeviceEntry::new(entry)?, choice)? else {
            return Ok(text.to_owned());
        };
        file.edited(&change).ok_or_else(|| anyhow::anyhow!("by hand"))
    };
    edit().map_err(|error: anyhow::Error| error.to_string())
}

fn add(text: &str) -> Result<String, String> {
    add_to("file.yaml", text, plug(), IfItHasOne::Refuse)
}

/// Returns the lines of node b, with its name at this column.
fn node_b(column: usize) -> String {
    let lines = ["b:", "  power:", "  - shelly:", "      url: \"http://plug-b\""];
    lines.map(|line| format!("{}{line}\n", " ".repeat(column))).concat()
}

#[test]
fn a_plain_configuration_keeps_every_byte_with_each_line_ending() {
    let node_a = "# Rack\nversion: 1 # one\nnodes:\n  a: {power: [tasmota: {url: 'http://plug-a'}]} # left\n";
    for (before, after) in [
        (format!("{node_a}mode: enforce\n"), format!("{node_a}{}mode: enforce\n", node_b(2))),
        ("version: 1\nnodes: {} # none\n".into(), format!("version: 1\nnodes: # none\n{}", node_b(2))),
        ("version: 1\nnodes:\n# end\n".into(), format!("version: 1\nnodes:\n{}# end\n", node_b(2))),
        ("---\nversion: 1\n".into(), format!("---\nversion: 1\nnodes:\n{}", node_b(2))),
        ("# Later\n".into(), format!("# Later\nversion: 1\nnodes:\n{}", node_b(2))),
    ] {
        assert_eq!(add(&before), Ok(after.clone()));
        assert_eq!(add(&before.replace('\n', "\r\n")), Ok(after.replace('\n', "\r\n")));
        assert_eq!(add(&after), Ok(after));
    }
}

#[test]
fn the_charts_values_get_the_keys_that_lead_to_the_node() {
    let config = format!("    version: 1\n    nodes:\n{}", node_b(6));
    assert_eq!(
        add("fence:\n  config: {} # mine\n  enabled: true\n"),
        Ok(format!("fence:\n  config: # mine\n{config}  enabled: true\n"))
    );
    assert_eq!(add("fence:\n  enabled: true\n"), Ok(format!("fence:\n  enabled: true\n  config:\n{config}")));
    for before in ["", "replicas: 3\n"] {
        let after = add_to("values.yaml", before, plug(), IfItHasOne::Refuse);
        assert_eq!(after, Ok(format!("{before}fence:\n  config:\n{config}")));
    }
    assert!(add("services: {}\n").unwrap_err().contains("is no configuration of the fencer"));
}

#[test]
fn a_config_map_is_edited_inside_its_string() {
    let head = "apiVersion: v1\nkind: Namespace\nmetadata: {name: outlive-fence}\n---\n\
                apiVersion: v1\nkind: ConfigMap\nmetadata: {name: outlive-fence}\ndata:\n  config.yaml: ";
    for block in ["| # header\n    # Rack\n    version: 1\n", "|-\n    ---\n    version: 1 # one\n"] {
        let before = format!("{head}{block}  other: x\n");
        let after = format!("{head}{block}    nodes:\n{}  other: x\n", node_b(6));
        assert_eq!(add(&before), Ok(after.clone()));
        assert_eq!(add(&before.replace('\n', "\r\n")), Ok(after.replace('\n', "\r\n")));
    }
    let quoted = json!(format!("version: 1\nnodes:\n{}", node_b(2)));
    assert_eq!(add(&format!("{head}\"version: 1\\n\"\n")), Ok(format!("{head}{quoted}\n")));
    assert_eq!(add(&format!("{head}>\n    version: 1\n")), Err("by hand".into()));
}

#[test]
fn an_edit_that_would_change_another_node_is_not_made() {
    assert_eq!(
        add("version: 1\nnodes:\n  b: &same\n    watchdog: true\n  c: *same\n"),
        Err("by hand".into())
    );
}

#[test]
fn a_broken_configuration_is_refused_with_its_line() {
    let error = add("fence:\n  config:\n    version: 1\n    onLos: wait\n").unwrap_err();
    assert!(error.starts_with("file.yaml:4: "), "{error}");
}

#[test]
fn a_device_of_another_node_is_refused_in_any_spelling() {
    let error = add("version: 1\nnodes: {a: {power: [shelly: {url: 'http://PLUG-B:80', relay: 0}]}}");
    assert!(error.unwrap_err().starts_with("a has shelly plug-b relay 0 already"));
}

#[test]
fn a_new_wiring_needs_a_choice_and_is_never_verified() {
    let head = "version: 1\nnodes:\n  b:\n";
    let power = "    power: # supplies\n";
    let old = "      - tasmota: {url: 'http://old'}\n";
    let new = "      - shelly:\n          url: \"http://plug-b\"\n";
    let before = format!("{head}    verified: true\n{power}{old}");
    let with = |choice| add_to("file.yaml", &before, plug(), choice);
    assert!(with(IfItHasOne::Refuse).unwrap_err().contains("--second-supply"));
    assert_eq!(with(IfItHasOne::SecondSupply), Ok(format!("{head}{power}{old}{new}")));
    assert_eq!(with(IfItHasOne::Replace), Ok(format!("{head}{power}{new}")));
}

#[test]
fn a_new_pin_keeps_the_second_supply_and_the_wiring() {
    let config = |pin: &str| {
        format!(
            "version: 1\nnodes:\n  b:\n    verified: true\n    power:\n    - tasmota: {{url: 'http://second'}}\n    \
             - shelly: {{url: 'https://plug-b', pinSha256: {}}}\n",
            pin.repeat(64)
        )
    };
    let entry = json!({"shelly": {"url": "https://plug-b", "pinSha256": "b".repeat(64)}});
    let with = |choice| add_to("file.yaml", &config("a"), entry.clone(), choice);
    assert!(with(IfItHasOne::SecondSupply).unwrap_err().contains("--replace"));
    assert_eq!(with(IfItHasOne::Replace), Ok(config("b")));
}

#[test]
fn a_key_that_another_device_uses_is_not_taken() {
    let text = "version: 1\nnodes: {b: {power: [shelly: {url: 'http://first', credentials: b-shelly}]}}";
    let config = ParsedConfig::of_text(text).unwrap();
    let key_for = |url: &str| {
        config.free_key("b-shelly", &DeviceEntry::new(json!({"shelly": {"url": url}})).unwrap().device)
    };
    assert_eq!([key_for("http://first"), key_for("http://second")], ["b-shelly", "b-shelly-2"]);
}

#[test]
fn each_drivers_flags_become_its_settings() {
    #[derive(Parser)]
    struct CommandLine {
        #[command(flatten)]
        device: DeviceFlags,
    }
    for (flags, expected) in [
        ("--shelly http://plug/ --relay 1", json!({"shelly": {"url": "http://plug", "relay": 1}})),
        (
            "--snmp switch --poe-group 2 --poe-port 5",
            json!({"snmp": {"address": "switch", "poeGroup": 2, "poePort": 5, "credentials": "key"}}),
        ),
        (
            "--snmp pdu --apc-outlet 7",
            json!({"snmp": {"address": "pdu", "apcOutlet": 7, "credentials": "key"}}),
        ),
        (
            "--proxmox https://a --proxmox https://b --vmid 103 --ca-file ca.pem",
            json!({"proxmox": {"url": ["https://a", "https://b"], "vmid": 103, "credentials": "key", "caFile": "key-ca"}}),
        ),
        (
            "--homeassistant http://home --switch switch.a --power-sensor sensor.a",
            json!({"homeassistant": {"url": "http://home", "switch": "switch.a", "powerSensor": "sensor.a", "credentials": "key"}}),
        ),
    ] {
        let line = CommandLine::parse_from(["add"].into_iter().chain(flags.split(' ')));
        assert_eq!(line.device.check().unwrap().entry("key", &[]).unwrap().written, expected);
    }
}
