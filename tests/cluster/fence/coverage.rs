//! What the commands promise for each node, before anything fails.

use jiff::Timestamp;
use outlive_lab::{FENCE_NAMESPACE, PATIENCE, eventually, fence_config};
use serde_json::json;

use super::{FencedSite, TIMERS, assert_says};
use crate::cluster::{OUTLIVE, words};

#[test]
fn the_commands_count_on_the_fencer_only_for_what_would_really_happen() {
    let site = FencedSite::new("mode: enforce");
    let lab = &site.lab;
    site.plugs[0].remove_meter();
    site.deploy();
    let _webhook = lab.install(OUTLIVE);
    let mut replica = lab.fencer(OUTLIVE, "");
    let await_exit = |args: &str, status: i32, says: &str| {
        eventually(&format!("{args} exits with {status}"), PATIENCE, || {
            let output = site.outlive(args);
            let is_so = output.status == Some(status) && words(&output.stdout).contains(says);
            if is_so { Ok(()) } else { Err(output) }
        })
    };
    let scan_warns = || site.outlive("scan -n plant --no-notes").stdout.contains("statefulset-stuck");

    // A bare relay is switched off at forceAfter, and the other nodes then have 12 s for a heartbeat.
    site.await_status("/nodes/0/afterPowerLoss", json!({"by": "switch-off", "seconds": 22}));
    site.await_status("/nodes/1/afterPowerLoss", json!({"by": "no-draw", "seconds": 6}));
    await_exit("fence status", 0, "a heard on is released at 22 s is switched off, released at 22 s");
    assert_says(&site.outlive("what-if a"), "it releases a only at 23 s, once it has switched it off");
    assert!(!scan_warns());
    await_exit("status", 0, "The fencer enforces");

    for (change, undo, code, forecast) in [
        ("cordon a", "uncordon a", "cordoned", "it would not release a"),
        (
            "label node a node-role.kubernetes.io/control-plane=",
            "label node a node-role.kubernetes.io/control-plane-",
            "needed-for-quorum",
            "3 stranded",
        ),
    ] {
        lab.kubectl(change).ok();
        site.await_status("/nodes/0/notFenceable/code", code);
        assert_eq!(site.outlive("fence status").status, Some(1), "{code}");
        assert_says(&site.outlive("what-if a"), forecast);
        assert!(scan_warns(), "{code}");
        lab.kubectl(undo).ok();
    }
    site.await_status("/nodes/0/fenceable", true);

    let swapped = lab.folder().join("swapped.yaml");
    let plugs = [("a", &site.plugs[1]), ("b", &site.plugs[0]), ("c", &site.plugs[2])];
    std::fs::write(&swapped, fence_config(&format!("{TIMERS}\nmode: enforce"), &plugs)).unwrap();
    let run = format!("fence run --config '{}' --probe-listen 127.0.0.1:0", swapped.display());
    let other = lab.spawn(OUTLIVE, &run, &lab.kubeconfig_for(FENCE_NAMESPACE, "outlive-fence"));
    await_exit("fence status", 1, "the replicas have different devices for a, b");
    site.await_status("/nodes/0/notFenceable/code", "wirings-differ");
    assert!(scan_warns());
    drop(other);

    lab.configure_fencer("version: 1\nmode: enforec");
    await_exit("status", 1, "broken: the fencer: its configuration is refused");

    lab.configure_fencer(&site.config("mode: observe"));
    site.await_status("/mode", "observe");
    lab.silence("c");
    site.await_status("/nodes/2/state", "silent");
    let silent_since = || site.status()["nodes"][2]["silentSince"].as_str()?.parse::<Timestamp>().ok();
    let before = eventually("the silence has a time", PATIENCE, silent_since);
    replica.process.stop();
    lab.kubectl(&format!(
        "patch configmap outlive-fence-replicas -n {FENCE_NAMESPACE} -p '{}'",
        json!({"data": null})
    ))
    .ok();
    replica.restart();
    // The API server tells its time in whole seconds.
    let after = silent_since().expect("the new replica knows of the silence at once");
    assert!(after.duration_since(before).as_secs() <= 3, "it began at {before}, and then at {after}");
}
