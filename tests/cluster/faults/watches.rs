//! The webhook serves from its last state while it cannot hear the API server, and then catches up.

use outlive_lab::{Lab, NAMESPACE, PATIENCE, Webhook, eventually};

use super::denies_directly;
use crate::cluster::{MODE, POLICY, TestCluster};

fn age(webhook: &Webhook) -> f64 {
    webhook.metrics().sum("outlive_cache_age_seconds", &[("resource", "configmaps")])
}

fn assert_live(webhook: &Webhook) {
    assert_eq!(["/healthz", "/readyz"].map(|path| webhook.probes.get(path).unwrap().status), [200, 200]);
}

#[test]
fn it_serves_while_the_api_server_is_down_and_follows_it_after_a_restart() {
    let cluster = TestCluster::start();
    let namespace = cluster.namespace("enforce");
    cluster.namespace_under("rules: {}");
    cluster.lab.stop_api_server();
    eventually("the watches have failed", PATIENCE, || cluster.webhook.logs().contains("the watch failed"));
    assert!(denies_directly(&cluster.webhook, &namespace.name));
    assert_live(&cluster.webhook);
    cluster.lab.restart_api_server();
    cluster.apply_policy("default", "rules: {bare-pod: warn}").ok();
    eventually("it catches up", PATIENCE, || !denies_directly(&cluster.webhook, &namespace.name));
}

#[test]
fn a_silent_watch_shows_in_the_metric_and_an_expired_one_is_listed_anew() {
    let mut cluster = TestCluster::on(Lab::start(), "");
    cluster.webhook.stop();
    let relay = cluster.lab.relay(&cluster.lab.kubeconfig_for(NAMESPACE, "outlive"));
    cluster.apply_policy("lax", "rules: {bare-pod: warn}").ok();
    let namespace = cluster.labelled(&[(MODE, "enforce"), (POLICY, "lax")]);
    let webhook =
        cluster.lab.serve(crate::cluster::OUTLIVE, &format!("--kubeconfig '{}'", relay.kubeconfig.display()));

    relay.toggle();
    cluster.lab.kubectl(&format!("delete configmap lax -n {NAMESPACE}")).ok();
    // A new API server has no history, so the watch cannot resume where it stopped.
    cluster.lab.restart_api_server();
    eventually("the silence is noticed", PATIENCE, || {
        webhook.logs().contains("no answer within 25 s") && age(&webhook) > 25.0
    });
    assert!(!denies_directly(&webhook, &namespace.name));
    assert_live(&webhook);

    relay.toggle();
    eventually("the deleted policy gives way to default", PATIENCE, || {
        denies_directly(&webhook, &namespace.name)
    });
    assert!(age(&webhook) < 25.0);
}
