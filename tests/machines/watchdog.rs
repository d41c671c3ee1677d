//! No machine has a plug. The agents run as Pods from `manifests/watchdog.yaml`, on QEMU's watchdog.

use std::thread::sleep;
use std::time::{Duration, Instant};

use outlive_lab::{Lab, WATCHDOG_NAMESPACE, has_taint, is_serving};
use serde_json::{Value, json};

use crate::machine::ResetCounter;
use crate::site::{PLANT, SURVIVOR, Site, VICTIM, takes_pods, wait};

const CONFIG: &str = "
version: 1
mode: enforce
returnAfter: 5
acceptResetOnApiOutage: true
nodes:
  edge-1: {watchdog: true, neverPaused: true}
  edge-2: {watchdog: true, neverPaused: true, verified: true}
";
/// A device that was left running has reset its machine after this time.
const TIMEOUT: Duration = Duration::from_secs(12);
/// The disk must be attached to the other machine this soon after the last heartbeat.
const TARGET_SECONDS: u64 = 70;

pub fn run() {
    let site = Site::start(Lab::builder(), &["queue"]);
    site.lab.install_fencer(CONFIG);
    site.lab.install_watchdog();
    let _fencer = site.lab.fencer(env!("CARGO_BIN_EXE_outlive"), "");
    site.lab.kubectl(&format!("label nodes {VICTIM} {SURVIVOR} outlive.dev/watchdog=true")).ok();
    let mut victim = site.victim.count_resets();

    pass_the_test(&site, &mut victim);
    site.lab.namespace(PLANT, &[]);
    site.deploy(&["queue"]);
    await_watchdogs(&site, ["armed", "nothing-to-free"]);
    println!("{}", site.outlive("fence status").stdout);
    use_an_image_that_lacks_the_agent(&site);
    replace_the_agents(&site, &["/outlive", "fence", "watchdog"]);
    replace_the_agents(&site, &["/outlive-watchdog"]);
    stop_the_api_server(&site, Duration::from_secs(15));
    await_watchdogs(&site, ["armed", "nothing-to-free"]);
    assert_eq!(victim.so_far(), 1, "an upgrade or a restart of the API server has reset it");

    let attached_after = [cut_off(&site, &mut victim), cut_the_power(&site)];
    assert_eq!(site.writers.writers_in_order("queue"), [VICTIM, SURVIVOR, VICTIM]);

    let mut resets = [victim, site.survivor.count_resets()];
    arm_both(&site);
    stop_the_api_server(&site, Duration::from_secs(120));
    await_watchdogs(&site, ["watchdog-rests"; 2]);
    assert_eq!(resets.each_mut().map(ResetCounter::so_far), [3, 1]);
    println!("{}", site.outlive("fence status --history").stdout);

    end_the_rest(&site);
    site.lab
        .kubectl("delete -f manifests/watchdog.yaml -f manifests/fence.yaml --ignore-not-found --wait=false")
        .ok();
    wait("the agents' namespace is gone", || {
        site.lab.api().get(&format!("/api/v1/namespaces/{WATCHDOG_NAMESPACE}")).unwrap().json().is_err()
    });
    sleep(TIMEOUT);
    assert_eq!(resets.each_mut().map(ResetCounter::so_far), [3, 1], "the uninstall has reset one");
    assert!(!site.writers.two_wrote_at_once("queue"));
    assert!(
        attached_after.iter().all(|seconds| *seconds <= TARGET_SECONDS),
        "after the partition and the power cut, the disk was attached at {attached_after:?} s"
    );
}

/// Each expected value is `armed`, or the code of the reason why the node is not armed.
fn await_watchdogs(site: &Site, expected: [&str; 2]) {
    wait(&format!("the watchdogs are {expected:?}"), || {
        let status = site.fence_status();
        let state = |node: usize| match &status["nodes"][node] {
            node if node["watchdog"]["armed"] == true && node["fenceable"] == true => Some("armed"),
            node => node["watchdog"]["notArmed"]["code"].as_str(),
        };
        [0, 1].map(state) == expected.map(Some)
    });
}

fn pass_the_test(site: &Site, victim: &mut ResetCounter) {
    await_watchdogs(site, ["watchdog-untested", "nothing-to-free"]);
    site.lab.kubectl(&format!("cordon {VICTIM}")).ok();
    println!("{}", site.outlive(&format!("fence test {VICTIM}")).ok().stdout);
    assert_eq!(victim.so_far(), 1);
    site.lab.kubectl(&format!("uncordon {VICTIM}")).ok();
}

/// Rolls the DaemonSet out with another command, and waits until the victim is armed again.
fn replace_the_agents(site: &Site, command: &[&str]) {
    let agents = || site.lab.api().list(&format!("/api/v1/namespaces/{WATCHDOG_NAMESPACE}/pods")).unwrap();
    let old: Vec<_> = agents().iter().map(|pod| pod["metadata"]["uid"].clone()).collect();
    set_the_agents_command(site, command);
    let is_new = |pod: &&Value| is_serving(pod) && !old.contains(&pod["metadata"]["uid"]);
    wait("both agents are replaced", || agents().iter().filter(is_new).count() == 2);
    await_watchdogs(site, ["armed", "nothing-to-free"]);
}

/// A user who applies new manifests with an old image gets an agent that cannot start.
fn use_an_image_that_lacks_the_agent(site: &Site) {
    set_the_agents_command(site, &["/missing"]);
    // The rollout stops at its first node, which may be the other one.
    let on_the_victim = format!("-n {WATCHDOG_NAMESPACE} --field-selector spec.nodeName={VICTIM}");
    site.lab.kubectl(&format!("delete pods {on_the_victim} --ignore-not-found")).ok();
    sleep(TIMEOUT);
}

fn set_the_agents_command(site: &Site, command: &[&str]) {
    let path = format!("/apis/apps/v1/namespaces/{WATCHDOG_NAMESPACE}/daemonsets/outlive-watchdog");
    let containers = json!([{"name": "watchdog", "command": command}]);
    let patch = json!({"spec": {"template": {"spec": {"containers": containers}}}});
    site.lab.api().patch(&path, &patch).unwrap().text().unwrap();
}

fn stop_the_api_server(site: &Site, time: Duration) {
    let stopped = Instant::now();
    site.lab.stop_api_server();
    sleep(time);
    site.lab.restart_api_server();
    println!("The API server was away for {} s", stopped.elapsed().as_secs());
    sleep(TIMEOUT);
}

/// Returns the seconds until the disk was attached elsewhere.
fn cut_off(site: &Site, victim: &mut ResetCounter) -> u64 {
    let last_heartbeat = site.await_heartbeat(VICTIM);
    site.victim.cut_network();
    wait("its watchdog resets it", || victim.so_far() == 2);
    assert!(!is_released(site, VICTIM), "it was released before its reset");
    let at_the_end = site.records();
    await_the_release(site, VICTIM, last_heartbeat);
    let attached_after = site.await_failover("Partition", last_heartbeat, SURVIVOR, &at_the_end);
    site.victim.restore_network();
    wait("the fencer takes the machine back", || takes_pods(&site.node(VICTIM)));
    await_watchdogs(site, ["watchdog-rests", "armed"]);
    attached_after
}

/// Returns the seconds until the disk was attached elsewhere.
fn cut_the_power(site: &Site) -> u64 {
    let last_heartbeat = site.await_heartbeat(SURVIVOR);
    site.survivor.cut_power();
    let at_the_end = site.records();
    await_the_release(site, SURVIVOR, last_heartbeat);
    let attached_after = site.await_failover("Power cut", last_heartbeat, VICTIM, &at_the_end);
    site.survivor.switch_on();
    wait("the fencer takes the machine back", || takes_pods(&site.node(SURVIVOR)));
    attached_after
}

fn is_released(site: &Site, node: &str) -> bool {
    has_taint(&site.node(node), "node.kubernetes.io/out-of-service")
}

fn await_the_release(site: &Site, node: &str, last_heartbeat: Instant) {
    wait("it is released", || is_released(site, node));
    println!("Released {} s after the last heartbeat", last_heartbeat.elapsed().as_secs());
}

/// A StatefulSet's Pod waits for a release, even with no volume.
fn arm_both(site: &Site) {
    site.lab.steer_to(SURVIVOR, || {
        site.lab.kubectl(&format!("apply -n {PLANT} -f tests/machines/workloads/cache.yaml")).ok();
        wait("it is scheduled", || !site.pods_of("cache", SURVIVOR).is_empty());
    });
    await_watchdogs(site, ["watchdog-rests"; 2]);
    end_the_rest(site);
}

fn end_the_rest(site: &Site) {
    site.lab.kubectl(&format!("delete leases --all -n {WATCHDOG_NAMESPACE} --wait=false")).ok();
    await_watchdogs(site, ["armed"; 2]);
}
