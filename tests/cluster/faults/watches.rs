//! The webhook serves from its last state while it cannot hear the API server, and then catches up.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use outlive_lab::{Lab, NAMESPACE, PATIENCE, Webhook, eventually};

use super::denies_directly;
use crate::cluster::{Cluster, MODE, POLICY};

/// Relays connections to the lab's API server. Those from before a cut stay open, and carry nothing.
struct Relay {
    address: SocketAddr,
    /// Odd while the link is cut.
    era: Arc<AtomicUsize>,
}

impl Relay {
    fn to(target: SocketAddr) -> Relay {
        let listener = TcpListener::bind((target.ip(), 0)).unwrap();
        let relay = Relay { address: listener.local_addr().unwrap(), era: Arc::default() };
        let era = relay.era.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (Ok(server), born) = (TcpStream::connect(target), era.load(Ordering::Relaxed)) else {
                    continue;
                };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let from = from.try_clone().unwrap();
                    let to = to.try_clone().unwrap();
                    let era = era.clone();
                    std::thread::spawn(move || {
                        pump(from, to, || born % 2 == 0 && era.load(Ordering::Relaxed) == born)
                    });
                }
            }
        });
        relay
    }

    fn toggle(&self) {
        self.era.fetch_add(1, Ordering::Relaxed);
    }
}

fn pump(mut from: TcpStream, mut to: TcpStream, carries: impl Fn() -> bool) {
    let mut buffer = [0; 16 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if carries() && to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    if carries() {
        let _ = to.shutdown(Shutdown::Both);
    }
}

fn age(webhook: &Webhook) -> f64 {
    webhook.metrics().sum("outlive_cache_age_seconds", &[("resource", "configmaps")])
}

fn assert_live(webhook: &Webhook) {
    assert_eq!(["/healthz", "/readyz"].map(|path| webhook.probes.get(path).unwrap().status), [200, 200]);
}

#[test]
fn it_serves_while_the_api_server_is_down_and_follows_it_after_a_restart() {
    let cluster = Cluster::start();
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
    let mut cluster = Cluster::on(Lab::start(), "");
    cluster.webhook.stop();
    let config = std::fs::read_to_string(cluster.lab.kubeconfig_for(NAMESPACE, "outlive")).unwrap();
    let server = config.split("https://").nth(1).unwrap().split(['"', '\n', ',', ' ', '}']).next().unwrap();
    let relay = Relay::to(server.parse().unwrap());
    let relayed = cluster.lab.folder().join("relayed.kubeconfig");
    std::fs::write(&relayed, config.replace(server, &relay.address.to_string())).unwrap();
    cluster.apply_policy("lax", "rules: {bare-pod: warn}").ok();
    let namespace = cluster.labelled(&[(MODE, "enforce"), (POLICY, "lax")]);
    let webhook =
        cluster.lab.serve(crate::cluster::OUTLIVE, &format!("--kubeconfig '{}'", relayed.display()));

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
