//! The fencer keeps working through a bad configuration and through outages of the API servers.

use outlive_lab::{FENCE_NAMESPACE, PATIENCE, eventually};

use super::{FencedSite, assert_says};
use crate::cluster::OUTLIVE;

#[test]
fn the_fencer_outlasts_a_bad_configuration_and_the_loss_of_one_or_all_api_servers() {
    let site = FencedSite::new("mode: enforce");
    let lab = &site.lab;
    site.deploy();
    site.run_something_on("c");
    lab.publish_the_api_server();
    let relay = lab.relay(&lab.kubeconfig_for(FENCE_NAMESPACE, "outlive-fence"));
    let mut replica =
        lab.fencer(OUTLIVE, &format!("--use-last-good --kubeconfig '{}'", relay.kubeconfig.display()));

    lab.configure_fencer("version: 1\nmode: observed\n");
    eventually("the configuration is refused", PATIENCE, || {
        site.status()["problems"].to_string().contains("line 2")
    });
    let refused = site.outlive(&format!("fence run --config '{}'", lab.fence_config_path().display()));
    assert_says(&refused, "line 2");
    assert_eq!(refused.status, Some(2));
    replica.restart();
    assert_eq!(replica.metrics().sum("outlive_fence_problems", &[]), 1.0);

    // The server that it talks to goes dark with the node.
    eventually("it knows the other", PATIENCE, || {
        replica.process.logs().matches("found an API server").count() == 2
    });
    relay.toggle();
    site.plugs[2].set(false);
    eventually("c is released", PATIENCE, || site.is_released("c"));
    site.plugs[2].set(true);
    site.await_event("c", "Returned");

    // After a cut of the whole site, a machine that reads On may be slow to boot.
    lab.stop_api_server();
    lab.silence("a");
    std::thread::sleep(std::time::Duration::from_secs(7));
    lab.restart_api_server();
    site.await_status("/nodes/0/waiting/code", "may-be-booting");
    assert_eq!(site.plugs.each_ref().map(|plug| plug.commands().len()), [0; 3]);
}
