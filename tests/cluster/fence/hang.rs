//! A machine that hangs is switched off once, and only while the fencer enforces and is not paused.

use outlive_lab::{PATIENCE, eventually};

use super::FencedSite;
use crate::cluster::{OUTLIVE, words};

#[test]
fn a_hung_machine_is_watched_under_observe_left_under_a_pause_and_then_switched_once() {
    let site = FencedSite::new("");
    site.deploy();
    let mut replicas = [(); 2].map(|()| site.lab.fencer(OUTLIVE, ""));
    site.await_status("/nodes/0/notFenceable/code", "observing");

    site.lab.silence("a");
    site.await_event("a", "WouldSwitchOff");
    // The Event can come before the report that `why` reads.
    eventually("why says so too", PATIENCE, || {
        words(&site.outlive("why").stdout).contains("under enforce it would switch it off")
    });

    site.outlive("fence pause --for 1h").ok();
    site.lab.configure_fencer(&site.config("mode: enforce"));
    site.await_status("/mode", "enforce");
    site.await_status("/nodes/0/waiting/code", "paused");
    assert_eq!(site.outlive("fence status").status, Some(1));
    assert!(site.plugs[0].commands().is_empty() && !site.is_released("a"));

    site.outlive("fence resume").ok();
    eventually("it is switched off", PATIENCE, || !site.plugs[0].is_on());
    // Both replicas stop at whichever step they have reached, and only one starts again.
    replicas[0].process.stop();
    replicas[1].restart();
    eventually("it is switched on again", PATIENCE, || site.plugs[0].is_on());
    let attachments = site.lab.get("volumeattachments")["items"].to_string();
    assert!(!attachments.contains(r#""nodeName":"a""#), "{attachments}");
    site.await_event("a", "Returned");
    eventually("the workloads are back", PATIENCE, || site.ready_on(|node| node != "a") == 3);
    assert_eq!(site.plugs.each_ref().map(|plug| plug.commands()), [vec![false, true], vec![], vec![]]);
    site.await_status("/nodes/0/notForceable/code", "forced-within-the-hour");
}
