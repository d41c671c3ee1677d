use crate::fence::config::{FenceConfig, FenceMode, OnLoss};

fn with_entries(first: &str, second: &str) -> String {
    format!("version: 1\nnodes:\n  a:\n    power:\n      - {first}\n  b:\n    power:\n      - {second}\n")
}

fn refusal(text: &str) -> String {
    FenceConfig::parse(text).unwrap_err().to_string()
}

#[test]
fn the_defaults_observe() {
    let config = FenceConfig::parse("version: 1").unwrap();
    let timers = [config.suspect_after, config.force_after, config.boot_grace, config.return_after];
    assert_eq!(timers.map(|timer| timer.as_secs()), [20, 300, 600, 60]);
    assert_eq!((config.mode, config.on_loss, config.power_on), (FenceMode::Observe, OnLoss::Wait, true));
}

#[test]
fn a_bad_setting_is_refused_with_its_line() {
    for (text, expected) in [
        ("", "line 1: a fence configuration must say \"version: 1\""),
        ("mode: enforce\nversion: 2", "line 2: a fence configuration must say"),
        ("version: 1\nmode: enforced", "line 2: "),
        ("version: 1\nsuspectAfer: 5", "did you mean \"suspectAfter\""),
        ("version: 1\n\nsuspectAfter: 0", "line 3: "),
        ("version: 1\nsuspectAfter: 301", "line 2: \"forceAfter\" (300) must not be less"),
        ("version: 1\nnodes:\n  a:\n    power: []", "line 4: node \"a\" has no device"),
        (
            "version: 1\nnodes:\n  a: {power: [command: {agent: x}]}\n  a: {power: [command: {agent: y}]}",
            "line 4: ",
        ),
    ] {
        assert!(refusal(text).contains(expected), "{text:?}: {}", refusal(text));
    }
}

#[test]
fn a_bad_entry_is_refused_with_its_line_and_without_its_password() {
    for (entry, expected) in [
        ("tasmota: {url: 'http://admin:hunter2@plug'}", "no user or password"),
        ("tasmota: {url: 'http://plug/cm?password=hunter2'}", "no path"),
        ("tasmota: {url: 'http://plug', credentials: 'admin:hunter2'}", "the name of a key"),
        ("tasmota: {url: 'http://plug', credentials: ../token}", "the name of a key"),
        ("tasmota: {url: 'http://plug', relay: 0}", "from 1 to 32"),
        ("redfish: {url: 'https://bmc'}", "https needs"),
        ("redfish: {url: 'https://bmc', pinSha256: abc}", "64 hex digits"),
        ("redfish: {url: 'http://bmc', caFile: ca.crt}", "verify nothing over http"),
        ("snmp: {address: pdu, credentials: pdu}", "either"),
        ("command: {agent: x, options: {password: hunter2}}", "in the Secret"),
        ("command: {agent: x, options: {snmp_priv_passwd: hunter2}}", "secretOptions"),
        ("command: {agent: x, options: {action: reboot}}", "set by outlive"),
        ("command: {agent: x, options: {ip: \"a\\naction=off\"}}", "on one line"),
        ("{}", "exactly one of"),
    ] {
        let refusal = refusal(&with_entries("command: {agent: first}", entry));
        assert!(refusal.starts_with("line 8: ") && refusal.contains(expected), "{entry}: {refusal}");
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn an_unsafe_entry_is_refused_alone_and_the_other_nodes_keep_their_devices() {
    for (entry, cause) in [
        ("redfish: {url: 'http://bmc', credentials: bmc}", Some("its password would cross")),
        ("proxmox: {url: 'http://pve:8006', vmid: 100, credentials: pve}", Some("its token would cross")),
        ("command: {agent: x, options: {missing_as_off: 1}}", Some("\"missing_as_off\" would take")),
        ("command: {agent: x, options: {missing-as-off: 0}}", Some("\"missing-as-off\" would take")),
        ("command: {agent: x, options: {missing_as-off: 1}}", Some("\"missing_as-off\" would take")),
        ("command: {agent: x, secretOptions: {missing-as_off: key}}", Some("\"missing-as_off\" would take")),
        ("redfish: {url: 'http://bmc'}", None),
        ("redfish: {url: 'https://bmc', caFile: ca, credentials: bmc}", None),
        ("tasmota: {url: 'http://plug', credentials: plugs}", None),
    ] {
        let config = FenceConfig::parse(&with_entries("command: {agent: first}", entry)).unwrap();
        assert_eq!(config.nodes["a"].power[0].refusal(), None);
        match (&config.refused_devices[..], cause) {
            ([], None) => {}
            ([problem], Some(cause)) => {
                assert!(problem.line == 8 && problem.cause.contains(cause), "{problem}")
            }
            (refused, _) => panic!("{entry}: {refused:?}"),
        }
    }
}

#[test]
fn one_device_cannot_serve_two_nodes_however_it_is_spelt() {
    for (first, second, is_the_same) in [
        ("tasmota: {url: 'http://plug'}", "tasmota: {url: 'http://PLUG:80/', relay: 1}", true),
        ("tasmota: {url: 'http://plug'}", "tasmota: {url: 'http://plug', relay: 2}", false),
        ("shelly: {url: 'http://plug'}", "shelly: {url: 'http://plug', relay: 0, credentials: x}", true),
        ("redfish: {url: 'http://bmc'}", "redfish: {url: 'http://bmc', system: 1}", true),
        ("redfish: {url: 'http://bmc', system: '2'}", "redfish: {url: 'http://bmc', system: 1}", false),
        (
            "proxmox: {url: 'http://b', vmid: 100, credentials: x}",
            "proxmox: {url: ['http://a', 'http://b'], vmid: 100, credentials: x}",
            true,
        ),
        (
            "snmp: {address: s, poePort: 3, credentials: x}",
            "snmp: {address: 's:161', poeGroup: 1, poePort: 3, credentials: z}",
            true,
        ),
        ("command: {agent: x, options: {plug: 1}}", "command: {agent: x, options: {plug: '1'}}", true),
    ] {
        match FenceConfig::parse(&with_entries(first, second)) {
            Ok(_) => assert!(!is_the_same, "{second}"),
            Err(problem) => {
                assert!(is_the_same && problem.line == 8 && problem.cause.contains("in line 5"), "{problem}")
            }
        }
    }
}

#[test]
fn timers_shorter_than_a_late_heartbeat_and_no_nodes_draw_a_warning() {
    let warnings = FenceConfig::parse("version: 1\nsuspectAfter: 10\nforceAfter: 20").unwrap().warnings;
    assert_eq!(warnings.iter().map(|warning| warning.line).collect::<Vec<_>>(), [2, 3, 1]);
}

#[test]
fn a_watchdog_needs_no_power_device_and_warns_until_its_cost_is_accepted() {
    let parse = |settings: &str| {
        FenceConfig::parse(&format!("version: 1\nnodes:\n  a: {{watchdog: true}}\n{settings}")).unwrap()
    };
    assert!(!parse("").accept_reset_on_api_outage);
    assert!(parse("").warnings[0].to_string().starts_with("line 3: no watchdog is armed until"));
    assert_eq!(parse("acceptResetOnApiOutage: true").warnings, []);
    assert!(
        refusal("version: 1\nnodes:\n  a: {watchdog: false}").contains("line 3: node \"a\" has no device")
    );
}
