//! Releases a machine that is only cut off, which shows that the lab does see two writers.

use std::time::Duration;

use outlive_lab::Lab;

use crate::site::{PLANT, Site, VICTIM, readiness, wait};

pub fn run() {
    let builder = Lab::builder().node_monitor(Duration::from_secs(2), Duration::from_secs(25));
    let site = Site::start(builder, &["db"]);
    site.lab.namespace(PLANT, &[]);
    site.deploy(&["db"]);

    site.victim.cut_network();
    wait("the node's Ready condition is Unknown", || readiness(&site.node(VICTIM)) == "Unknown");
    assert_eq!(site.writers.writers_in_order("db"), [VICTIM]);

    // The confirmation that the machine is off is false, and nothing in the cluster can show that.
    site.outlive(&format!("release {VICTIM} --powered-off --timeout 0")).ok();
    wait("two machines write at once", || site.writers.two_wrote_at_once("db"));

    site.victim.restore_network();
    wait("the node is back", || readiness(&site.node(VICTIM)) == "True");
    let why = site.outlive("why");
    assert!(why.stdout.contains(&format!("{VICTIM} was never off")), "{why}");
}
