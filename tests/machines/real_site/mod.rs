//! PostgreSQL, CoreDNS and Traefik run on one machine, and `outlive drill` cuts its power while clients use them.

mod clients;
pub mod programs;

use std::collections::BTreeSet;
use std::time::Instant;

use outlive_lab::{Lab, eventually, fence_config, is_serving};
use serde_json::Value;

use self::clients::{Client, PAGE_HOST, query};
use self::programs::Programs;
use crate::disk::Disk;
use crate::images::Images;
use crate::shell::ip;
use crate::site::{HOST, PATIENCE, PLANT, SURVIVOR, Site, VICTIM, takes_pods, wait};

const DISK: &str = "postgres";
/// These workloads start on the victim.
const MOVED: [&str; 3] = ["coredns", "traefik", "postgres"];

pub fn run() {
    let site = Site::start_with(Lab::builder(), Images::RealSite, |folder| {
        vec![Disk::filled(folder, DISK, 1, &Programs::cached().folder("database"))]
    });
    deploy(&site);
    eventually("the table is made", PATIENCE, || {
        query("CREATE TABLE IF NOT EXISTS commits (number integer)")
    });
    let clients = [Client::looking_up_a_name(), Client::fetching_the_page(), Client::committing_rows()];
    let [resolver, reader, writer] = &clients;
    wait("every client is served", || clients.iter().all(Client::is_served));

    let plugs = [site.victim.plug(HOST), site.survivor.plug(HOST)];
    site.lab.install_fencer(&fence_config("mode: enforce", &[(VICTIM, &plugs[0]), (SURVIVOR, &plugs[1])]));
    let _fencers = [(); 2].map(|()| site.lab.fencer(env!("CARGO_BIN_EXE_outlive"), ""));
    wait("the fencer can release the victim", || site.fence_status()["nodes"][0]["fenceable"] == true);

    let started = Instant::now();
    let before = writer.acknowledged().len();
    let drill = site.outlive(&format!("drill {VICTIM} --yes -o json"));
    println!("{drill}");
    let result: Value = serde_json::from_str(&drill.stdout).expect("the drill prints its result");
    assert!(takes_pods(&site.node(VICTIM)), "the drill has ended before its node was back in service");
    wait("every client is served again", || clients.iter().all(Client::is_served));
    report("The name lookup", resolver, started, row(&result["workloads"], "name", "coredns"));
    report("The page", reader, started, row(&result["hosts"], "host", PAGE_HOST));
    report("The commit", writer, started, row(&result["workloads"], "name", "postgres"));
    for workload in MOVED {
        assert!(serves_on(&site, workload, SURVIVOR), "{workload} has not moved");
    }

    check_commits(&writer.acknowledged(), before);
    assert_eq!(site.writers.writers_in_order(DISK), [VICTIM, SURVIVOR]);
    assert!(!site.writers.two_wrote_at_once(DISK));
    assert_eq!(plugs.each_ref().map(|plug| plug.commands()), [vec![false, true], vec![]]);
    assert_eq!(drill.ok().json()["passed"], true);
}

fn deploy(site: &Site) {
    let apply = |name: &str| {
        site.lab.kubectl(&format!("apply -f tests/machines/workloads/real-site/{name}.yaml")).ok();
    };
    // The API server itself has this Service's address. The Service has no endpoints, so kube-proxy would reject its traffic.
    site.lab.kubectl("label service kubernetes service.kubernetes.io/service-proxy-name=none").ok();
    // The clients reach every Service through the survivor's kube-proxy.
    ip("route add 10.96.0.0/24 via 10.96.1.2");
    site.lab.namespace(PLANT, &[]);
    site.lab.apply(PLANT, &site.disks[0].objects().to_string()).ok();
    apply("kube-proxy");
    for (node, workloads) in [(SURVIVOR, &["page"][..]), (VICTIM, &MOVED)] {
        site.lab.steer_to(node, || {
            workloads.iter().for_each(|name| apply(name));
            wait(&format!("{workloads:?} are scheduled"), || {
                workloads.iter().all(|name| !pods(site, name, node).is_empty())
            });
        });
    }
    wait("every Pod is Ready", || {
        MOVED.iter().all(|name| serves_on(site, name, VICTIM))
            && serves_on(site, "page", SURVIVOR)
            && [VICTIM, SURVIVOR].iter().all(|node| serves_on(site, "kube-proxy", node))
    });
}

fn pods(site: &Site, app: &str, node: &str) -> Vec<Value> {
    let path = format!("/api/v1/pods?labelSelector=app%3D{app}&fieldSelector=spec.nodeName%3D{node}");
    site.lab.api().list(&path).unwrap()
}

fn serves_on(site: &Site, app: &str, node: &str) -> bool {
    pods(site, app, node).iter().any(is_serving)
}

fn row<'a>(rows: &'a Value, key: &str, name: &str) -> &'a Value {
    let found = rows.as_array().into_iter().flatten().find(|row| row[key] == name);
    found.unwrap_or_else(|| panic!("the drill does not name {name}"))
}

/// Prints how long the client failed, beside the drill's row for what the client uses.
fn report(title: &str, client: &Client, started: Instant, row: &Value) {
    let outages = client.outages(started);
    let (longest, others) = outages.split_first().unwrap_or_else(|| panic!("{title} never failed"));
    println!(
        "{title} failed for {longest:.0?}. Forecast: {} s. The drill measured {} s. Other failures: {others:.0?}",
        row["forecastSeconds"], row["seconds"]
    );
}

/// The first `before` of the commits were acknowledged before the drill.
fn check_commits(acknowledged: &[usize], before: usize) {
    let rows = eventually("the rows are read", PATIENCE, || query("SELECT number FROM commits"));
    let stored: BTreeSet<usize> = rows.lines().map(|row| row.parse().unwrap()).collect();
    let lost: Vec<_> = acknowledged.iter().filter(|number| !stored.contains(number)).collect();
    assert!(lost.is_empty(), "these acknowledged commits are lost: {lost:?}");
    println!(
        "All {} acknowledged commits are there, {before} of them from before the drill",
        acknowledged.len()
    );
}
