//! Tests the page of `what-if` in headless Chromium. `OUTLIVE_SCREENSHOTS=FOLDER` keeps pictures of it.

use outlive_lab::{Chromium, Screen};
use serde_json::{Value, json};

use crate::{folder, outlive};

const SITE: &str = include_str!("../fixtures/site/k3s.yaml");
const HOSTILE: &str = r#"</style><img src=x onerror="document.title='run'"><script>1</script>&amp;"#;
const HEADINGS: &str =
    "[...document.querySelectorAll('h2')].filter(each => each.offsetHeight).map(each => each.textContent)";
const FAULTS: &str = "({
    overflows: document.documentElement.scrollWidth > document.documentElement.clientWidth,
    active: document.querySelectorAll('script, img, iframe, form, link[rel=stylesheet]').length,
    loaded: performance.getEntriesByType('resource').length,
    brokenCommands: [...document.querySelectorAll('code')]
        .filter(each => each.getClientRects().length > each.textContent.split('\\n').length).length,
})";

/// Opens the page with scripts turned off, and checks what must hold for every page.
fn open(title: &str, dump: &str, fragment: &str, screen: Screen) -> Chromium {
    let page = outlive(&["what-if", "--from", "-", "-o", "html"], dump).stdout;
    let scratch = folder(&[("page.html", &page)]);
    let mut browser = Chromium::start(screen);
    browser.disable_scripts();
    browser.open(&format!("file://{}/page.html#{fragment}", scratch.path().display()));
    browser.screenshot(title);
    assert_eq!(
        browser.evaluate(FAULTS),
        json!({"overflows": false, "active": 0, "loaded": 0, "brokenCommands": 0}),
        "{title} on a {}",
        screen.name
    );
    browser
}

fn documents(objects: impl IntoIterator<Item = Value>) -> String {
    objects.into_iter().map(|object| format!("---\n{object}\n")).collect()
}

fn node(number: usize) -> Value {
    let status = json!({"allocatable": {"pods": 110}, "conditions": [{"type": "Ready", "status": "True"}]});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("node-{number}")}, "status": status})
}

fn bare_pod(number: usize, node: usize) -> Value {
    let metadata = json!({"name": format!("pod-{number}"), "namespace": "a"});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": format!("node-{node}")}})
}

#[test]
#[ignore = "needs Chromium"]
fn a_site_starts_with_the_verdict_of_doctor_and_shows_one_node_at_a_time() {
    let mut desk = open("site-node", SITE, "node-k3s-2", Screen::DESK);
    let doctor = outlive(&["doctor", "--from", "-"], SITE).stdout;
    let verdict = format!("‼ {}", doctor.lines().next().unwrap());
    assert_eq!(desk.evaluate(HEADINGS), json!([verdict, "What each node takes along", "If k3s-2 dies"]));
    assert!(desk.text("#verdict").contains("outlive tune -n kube-system"));
    assert!(desk.text("#card-node-k3s-2").contains("needs a person"));
    assert!(desk.text("#card-node-k3s-3").contains("nothing goes away"));
    desk.evaluate("scrollTo(0, 0)");
    desk.screenshot("site");

    let mut phone = open("site", SITE, "", Screen::PHONE);
    assert_eq!(phone.evaluate(HEADINGS)[2], "If k3s-1 dies");
    let background = "getComputedStyle(document.body).backgroundColor";
    assert_eq!(
        [desk.evaluate(background), phone.evaluate(background)],
        ["rgb(255, 255, 255)", "rgb(13, 17, 23)"]
    );
    let is_the_safest_node_whole = "const bottom = each => each.getBoundingClientRect().bottom;
        bottom([...document.querySelectorAll('.card')].at(-1)) <= bottom(document.querySelector('nav'))";
    assert_eq!(phone.evaluate(is_the_safest_node_whole), true);
    assert!(phone.text("#overview").contains("Scroll sideways"));
    phone.evaluate("document.querySelector('nav').scrollIntoView()");
    phone.screenshot("site-nodes");
}

#[test]
#[ignore = "needs Chromium"]
fn an_outage_stands_on_top_and_hostile_names_stay_text() {
    let name = json!(format!("{HOSTILE}{}", "x".repeat(200)));
    let down = json!({"conditions": [{"type": "Ready", "status": "Unknown"}]});
    let objects = [
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": down}),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": name}, "spec": {"nodeName": name}}),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "a"}, "spec": {"nodeName": "k3s-2"}}),
    ];
    let dump = SITE.replace("wiki.example.com", &name.to_string()) + &documents(objects);
    for screen in [Screen::DESK, Screen::PHONE] {
        let heading = open("hostile", &dump, "", screen).text("h2");
        assert!(heading.starts_with(&format!("Now: {HOSTILE}")), "{heading}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn among_a_hundred_nodes_no_lost_workload_is_left_out_and_the_header_stays_in_view() {
    // The site's ingress gets 100 more hosts, and each of 100 more nodes gets a Pod that nothing recreates.
    let backend = json!({"service": {"name": "many", "port": {"number": 80}}});
    let rule =
        |number| json!({"host": format!("host-{number}.example"), "http": {"paths": [{"backend": backend}]}});
    let metadata = json!({"name": "many", "namespace": "a"});
    let rules: Vec<_> = (0..100).map(rule).collect();
    let mut served = bare_pod(100, 0);
    served["metadata"]["labels"] = json!({"app": "many"});
    served["status"] = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    let hosts = [
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": {"rules": rules}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": {"app": "many"}}}),
        served,
    ];
    let nodes = (0..100).flat_map(|number| [node(number), bare_pod(number, number)]);
    let dump = SITE.to_owned() + &documents(nodes.chain(hosts));
    for screen in [Screen::DESK, Screen::PHONE] {
        let mut browser = open("hundred", &dump, "nodes", screen);
        let grid = browser.text("#grid");
        assert!(grid.contains("host-0.example"), "{grid}");
        for number in 0..100 {
            assert!(grid.contains(&format!("a/pod-{number} ")), "pod-{number}: {grid}");
        }
        assert!(browser.text("#card-node-node-0").contains("100 hosts"));
        let header_offset =
            "const grid = document.querySelector('#grid'), edge = each => each.getBoundingClientRect().top;
            grid.scrollIntoView(); grid.scrollTo(9999, 4000);
            Math.round(edge(grid.querySelector('thead th:last-child')) - edge(grid))";
        assert_eq!(browser.evaluate(header_offset), 1, "only the border is above the header");
        browser.screenshot("hundred-grid");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn five_hundred_nodes_stay_light_and_the_grid_says_what_it_leaves_out() {
    let dump = documents((0..500).map(node).chain((0..15_000).map(|number| bare_pod(number, number % 500))));
    let mut browser = open("large", &dump, "", Screen::DESK);
    assert_eq!(browser.evaluate("document.querySelectorAll('.card').length"), 500);
    assert!(browser.text("#overview").contains("These lines are left out: 14800 lost."));
    let elements = browser.evaluate("document.querySelectorAll('*').length");
    assert!(elements.as_u64().unwrap() < 50_000, "{elements}");
}
