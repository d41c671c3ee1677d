//! Tests the monitor's page in headless Chromium, while the cluster changes under its reader.

use std::time::Duration;

use outlive_lab::{Chromium, Lab, Monitor, PATIENCE, Screen, eventually, is_serving};
use serde_json::{Value, json};

use super::FLAGS;
use crate::cluster::OUTLIVE;
use crate::objects::{WithField, deployment, pod, workload};

const HOSTS: usize = 20;
const CARDS: &str = "[...document.querySelectorAll('.card > b')].map(each => each.textContent).join()";
/// This is what a reader would miss if a refresh moved it.
const PLACE: &str = "({
    shown: [...document.querySelectorAll('.story h2')].filter(each => each.offsetHeight).map(each => each.textContent),
    focus: document.activeElement.getAttribute('href'),
    top: Math.round(document.querySelector('#grid').getBoundingClientRect().top),
    inGrid: document.querySelector('#grid').scrollTop,
})";
const GREEN_TEXTS: &str = "[...document.querySelectorAll('body *')].filter(each => {
    const [red, green, blue] = getComputedStyle(each).color.match(/\\d+/g).map(Number);
    return each.offsetHeight && green > red + 40 && green > blue + 40;
}).length";
const TOP_OF_THE_SCREEN: &str = "document.elementFromPoint(100, 15).closest('p')?.innerText ?? ''";

/// Node `a` runs a StatefulSet with 20 hosts, `b` runs a Deployment, and `c` and `d` run nothing.
fn site() -> (Lab, Monitor) {
    let second = Duration::from_secs(1);
    let lab = Lab::builder().nodes(&["a", "b", "c", "d"]).node_monitor(second, 8 * second).start();
    lab.install_monitor("monitor.yaml");
    run_on(&lab, "a", &workload("StatefulSet", "db").with("spec/replicas", 1), 1);
    run_on(&lab, "b", &deployment("web").with("spec/replicas", 1), 2);
    lab.kubectl("create service clusterip db -n default --tcp 80").ok();
    let rules: Vec<_> = (0..HOSTS).map(|number| format!("--rule host-{number}.example/=db:80")).collect();
    lab.kubectl(&format!("create ingress db -n default {}", rules.join(" "))).ok();
    let monitor = lab.monitor(OUTLIVE, FLAGS);
    (lab, monitor)
}

fn run_on(lab: &Lab, node: &str, object: &Value, pods_in_all: usize) {
    lab.steer_to(node, || {
        lab.apply("default", &object.to_string()).ok();
        eventually("all run", PATIENCE, || {
            lab.pods().iter().filter(|pod| is_serving(pod)).count() == pods_in_all
        });
    });
}

fn top_of_the_screen(browser: &mut Chromium) -> String {
    browser.evaluate(TOP_OF_THE_SCREEN).as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs Chromium"]
fn a_refresh_keeps_the_readers_place_and_a_stopped_monitor_shows_no_green() {
    let (lab, mut monitor) = site();
    let mut browser = Chromium::start(Screen::DESK);
    browser.open(&monitor.page_url);
    browser.wait_until(&format!("{CARDS} === 'a,b,c,d'"));
    browser.screenshot("live");
    browser.evaluate(
        "const card = document.querySelector('#card-node-b'); card.click(); card.focus();
         document.querySelector('#grid').scrollTop = 40; document.querySelector('#overview').scrollIntoView()",
    );
    browser.wait_until("document.querySelector('#node-b.picked') !== null");
    let place = browser.evaluate(PLACE);
    assert_eq!(
        [&place["shown"], &place["focus"], &place["inGrid"]],
        [&json!(["If b dies"]), &json!("#node-b"), &json!(40)]
    );

    // The bare Pod puts `c` before `b`, and adds a fix above the reader's place.
    run_on(&lab, "c", &pod("bare"), 3);
    browser.wait_until(&format!("{CARDS}.endsWith('b,d')"));
    assert_eq!(browser.evaluate(PLACE), place);
    assert_ne!(browser.evaluate(GREEN_TEXTS), 0);

    monitor.process.stop();
    browser.wait_until("document.title.startsWith('Out of reach')");
    assert!(top_of_the_screen(&mut browser).starts_with("The monitor is out of reach."));
    assert_eq!([browser.evaluate(GREEN_TEXTS), browser.evaluate(PLACE)], [json!(0), place]);
    browser.screenshot("out-of-reach");

    monitor.process.restart();
    browser.wait_until(&format!("{GREEN_TEXTS} > 0 && !document.body.innerText.includes('out of reach.')"));
    assert_eq!(browser.evaluate(PLACE)["shown"], json!(["If b dies"]));
}

#[test]
#[ignore = "needs Chromium"]
fn an_outage_stays_in_view_names_every_host_and_ends() {
    let (lab, monitor) = site();
    let mut browser = Chromium::start(Screen::PHONE);
    browser.open(&monitor.page_url);
    lab.kubectl("drain d").ok();
    lab.silence("d");
    browser.wait_until("document.querySelector('#now').innerText.startsWith('No outage')");
    assert_eq!(browser.evaluate("document.title"), "outlive");
    lab.revive("d");

    browser.evaluate("document.querySelector('#overview').scrollIntoView()");
    lab.silence("a");
    browser.wait_until("document.querySelector('#outage code') !== null");
    assert!(top_of_the_screen(&mut browser).starts_with("a is down."));
    browser.screenshot("outage-scrolled");
    assert!(browser.text("#outage h2").starts_with("Now: a down since "));
    assert_eq!(browser.text("#outage .hosts").lines().count(), HOSTS);
    assert_eq!(browser.text("#outage code"), "outlive release a --powered-off");
    assert_eq!(browser.evaluate("document.querySelector('#outage code').getClientRects().length"), 1);
    assert_eq!(browser.evaluate("document.querySelectorAll('#outage .bar .now').length"), 1);
    browser.evaluate("scrollTo(0, 0)");
    browser.screenshot("outage");
    browser.set_screen(Screen::DESK);
    browser.screenshot("outage");

    lab.run(OUTLIVE, "release a --powered-off", &lab.kubeconfig()).ok();
    browser.wait_until("document.querySelector('#now').innerText.startsWith('The outage is over')");
    assert!(!browser.text("#now").contains("--powered-off"));
    assert_eq!(browser.text("#banner").trim(), "");
    browser.screenshot("over");
    browser.wait_until("document.querySelector('#past').innerText.includes('host-19.example')");
    browser.evaluate("document.querySelector('#past').scrollIntoView()");
    browser.screenshot("past");
}
