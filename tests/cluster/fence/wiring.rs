//! `outlive fence test` finds swapped plugs, and only a passed test makes a wiring trusted.

use outlive_lab::fence_config;

use super::{FencedSite, TIMERS, assert_says};
use crate::cluster::OUTLIVE;

#[test]
fn only_a_test_that_passed_for_this_very_entry_makes_it_proof() {
    let site = FencedSite::new("");
    let [a, b, c] = &site.plugs;
    let configure = |plugs: &[_]| {
        let config = fence_config(&format!("{TIMERS}\nmode: enforce"), plugs);
        site.lab.configure_fencer(&config.replace("verified: true, ", ""));
    };
    configure(&[("a", b), ("b", a), ("c", c)]);
    let _replica = site.lab.fencer(OUTLIVE, "");
    site.await_status("/nodes/0/notFenceable/code", "untested");
    assert_says(&site.outlive("fence test cc"), "the cluster has no node");
    let undrained = site.outlive("fence test a");
    assert_says(&undrained, "kubectl drain a");
    assert_eq!((undrained.status, b.commands().len()), (Some(2), 0));

    site.lab.kubectl("cordon a c").ok();
    let swapped = site.outlive("fence test a");
    assert_says(&swapped, "that device powers something else. Meanwhile b went down");
    assert_eq!((swapped.status, b.commands()), (Some(1), vec![false, true]));
    assert!(!site.is_released("a") && !site.is_released("b"));

    assert_says(site.outlive("fence test c").ok(), "Passed");
    assert_eq!(c.commands(), [false, true]);
    assert!(!site.is_released("c"));
    site.await_status("/nodes/2/fenceable", true);

    configure(&[("c", a)]);
    site.await_status("/nodes/2/notFenceable/code", "untested");
    c.set(false);
    a.set(false);
    site.await_status("/nodes/2/waiting/code", "untested");
    assert!(!site.is_released("c"));
}
