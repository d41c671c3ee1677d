//! `fence test`, and the trust that follows from it.

use super::scenes::site_with;
use super::site::SimulatedSite;
use crate::fence::state::FenceTest;

/// Only n1's wiring is `verified`.
fn site() -> SimulatedSite {
    site_with(5, &[], |config| config.nodes.get_mut("n0").unwrap().verified = false)
}

impl SimulatedSite {
    fn ask_for_a_test(&mut self) {
        // Its Pods are drained.
        self.world.edit_node(0, |node| node.cordoned = true);
        let wiring = self.config.nodes["n0"].wiring.clone();
        self.world.state.record_mut("n0").test =
            Some(FenceTest::Asked { until: jiff::Timestamp::MAX, by: "admin".into(), wiring });
        self.world.state.writes += 1;
    }

    fn verdict(&mut self) -> String {
        self.run(200);
        match &self.world.state.record("n0").test {
            Some(FenceTest::Passed) => "passed".into(),
            Some(FenceTest::Failed { cause } | FenceTest::Refused { cause }) => cause.clone(),
            other => panic!("{other:?}"),
        }
    }

    pub fn test(&mut self) -> String {
        self.ask_for_a_test();
        self.verdict()
    }

    /// What holds the node's release back when its plug is pulled, if anything.
    fn pull_the_plug(&mut self, number: usize) -> &'static str {
        self.world.machines[number].cut_off = true;
        self.world.plugs[number].is_on = false;
        self.world.machines[number].runs_old_pods = false;
        self.run(20);
        self.wait_code(number)
    }
}

#[test]
fn a_test_that_passes_is_proof_for_that_hardware_alone() {
    for (hardware, wait_code) in [(0, "still-down"), (1, "untested")] {
        let mut site = site();
        assert_eq!(site.test(), "passed");
        site.world.machines[0].hardware = hardware;
        site.world.edit_node(0, |node| node.cordoned = false);
        assert_eq!(site.pull_the_plug(0), wait_code);
    }
}

#[test]
fn swapped_plugs_end_the_trust_in_both_nodes_whatever_else_is_edited() {
    let mut site = site();
    site.world.plugs[0].powers = 1;
    site.world.plugs[1].powers = 0;
    let verdict = site.test();
    assert!(verdict.contains("powers something else") && verdict.contains("n1 went down"), "{verdict}");
    assert!(site.world.plugs[0].is_on);
    site.config.nodes.get_mut("n1").unwrap().wiring = "with new credentials".into();
    site.restart(0);
    site.restart(1);
    assert_eq!(site.pull_the_plug(1), "distrusted");
}

#[test]
fn a_failed_test_takes_an_earlier_pass_back_only_if_it_shows_wrong_wiring() {
    let mut site = site();
    assert_eq!(site.test(), "passed");
    site.world.plugs[0].obeys = false;
    assert!(site.test().contains("ignored the command"));
    assert!(site.world.state.record("n0").tested.is_some());
    site.world.plugs[0].obeys = true;
    site.world.plugs[0].powers = 4;
    assert!(site.test().contains("powers something else"));
    assert!(site.world.state.record("n0").tested.is_none());
    site.world.plugs[0].powers = 0;
    assert_eq!(site.test(), "passed");
    assert_eq!(site.pull_the_plug(0), "still-down");
}

#[test]
fn a_device_that_takes_a_second_machine_along_fails() {
    let mut site = site();
    site.ask_for_a_test();
    site.run(7);
    site.world.set_power(3, true);
    assert!(site.verdict().contains("n3 went down"));
}

#[test]
fn a_replica_with_an_older_configuration_leaves_the_test_to_the_other() {
    let mut site = site();
    site.replicas[0].observations.config.nodes.insert("n0".into(), site.config.nodes["n1"].clone());
    assert_eq!(site.test(), "passed");
}

#[test]
fn a_test_that_takes_the_api_server_down_is_undone_without_it() {
    let mut site = site();
    site.ask_for_a_test();
    site.run(2);
    site.world.api_is_down = true;
    site.run(29);
    assert!(!site.world.plugs[0].is_on);
    site.run(2);
    assert!(site.world.plugs[0].is_on);
}
