//! The pause of one node leaves that node alone, and every report says so.

use outlive_lab::{PATIENCE, eventually};

use super::{FencedSite, assert_says};
use crate::cluster::OUTLIVE;

#[test]
#[ignore = "slow"]
fn slow_a_paused_node_is_not_covered_and_not_released_until_it_is_resumed() {
    let site = FencedSite::new("mode: enforce");
    site.deploy();
    let replica = site.lab.fencer(OUTLIVE, "--node-name elsewhere");
    eventually("every node can be fenced", PATIENCE, || site.outlive("fence status").success());
    assert_says(&site.outlive("fence pause --node nowhere --for 1h").failed(), "the cluster has no node");

    assert_says(site.outlive("fence pause --node a --for 1h").ok(), "The fencing of a is paused until");
    let status = site.status();
    assert_eq!(status["nodes"][0]["notFenceable"]["code"], "node-paused", "{status}");
    assert!(status["nodes"][1]["notFenceable"].is_null() && status["pausedUntil"].is_null(), "{status}");
    assert_says(&site.outlive("fence status").failed(), "outlive fence resume --node a");
    assert_says(&site.outlive("what-if a"), "it would not release a: its fencing is paused");
    assert_says(&site.outlive("doctor"), "outlive fence resume --node a");
    let releasable = |node| replica.metrics().sum("outlive_fence_node_releasable", &[("node", node)]);
    assert_eq!((releasable("a"), releasable("b")), (0.0, 1.0));

    site.plugs[0].set(false);
    site.await_status("/nodes/0/waiting/code", "node-paused");
    assert_says(site.outlive("fence resume").ok(), "The fencing of a is still paused");
    assert!(!site.is_released("a"));
    site.outlive("fence resume --node a").ok();
    site.await_event("a", "Released");
}
