//! Tests the page in headless Chromium. `OUTLIVE_SCREENSHOTS=FOLDER` keeps a picture of each.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::{folder, outlive};

const SITE: &str = include_str!("../fixtures/site/k3s.yaml");
const HOSTILE: &str = r#"</style><img src=x onerror="document.title='run'"><script>1</script>&amp;"#;

/// The page allows no script, so it is looked at from a frame around it.
const FRAME: &str = r#"<!doctype html><body style="margin:0"><iframe src="page.html#FRAGMENT" style="border:0;width:WIDTHpx;height:100vh" onload="
    const page = this.contentDocument, shown = each => each.offsetParent !== null;
    document.body.dataset.seen = encodeURIComponent(JSON.stringify({
        overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
        active: page.querySelectorAll('script, img, iframe, form, link[rel=stylesheet]').length,
        loaded: this.contentWindow.performance.getEntriesByType('resource').length,
        elements: page.querySelectorAll('*').length,
        background: this.contentWindow.getComputedStyle(page.body).backgroundColor,
        headings: [...page.querySelectorAll('h2')].filter(shown).map(each => each.textContent),
        nodes: [...page.querySelectorAll('nav a')].map(each => each.innerText.replace(/\s+/g, ' ')),
        text: page.body.innerText,
    }))"></iframe>"#;

struct Screen {
    name: &'static str,
    width: usize,
    is_dark: bool,
}

const DESK: Screen = Screen { name: "desk", width: 1000, is_dark: false };
const PHONE: Screen = Screen { name: "phone", width: 375, is_dark: true };

fn see(title: &str, dump: &str, fragment: &str, screen: &Screen) -> Value {
    let page = outlive(&["what-if", "--from", "-", "-o", "html"], dump).stdout;
    let frame = FRAME.replace("FRAGMENT", fragment).replace("WIDTH", &screen.width.to_string());
    let scratch = folder(&[("page.html", &page), ("frame.html", &frame)]);
    let mut chromium = Command::new("chromium");
    chromium
        .args([
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
        ])
        .args([
            "--disable-sync",
            "--disable-quic",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--allow-file-access-from-files",
            "--hide-scrollbars",
            "--dump-dom",
        ])
        .arg(format!("--window-size={},1500", screen.width))
        .arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!screen.is_dark)))
        .arg(format!("--user-data-dir={}", scratch.path().join("profile").display()))
        .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    if let Some(folder) = std::env::var_os("OUTLIVE_SCREENSHOTS") {
        chromium.arg(format!(
            "--screenshot={}",
            Path::new(&folder).join(format!("{title}-{}.png", screen.name)).display()
        ));
    }
    let output = chromium
        .arg(format!("file://{}/frame.html", scratch.path().display()))
        .output()
        .expect("chromium is on the PATH");
    let dom = String::from_utf8_lossy(&output.stdout);
    let seen = dom
        .split("data-seen=\"")
        .nth(1)
        .and_then(|rest| rest.split('"').next())
        .unwrap_or_else(|| panic!("{output:?}"));
    let seen: Value =
        serde_json::from_slice(&percent_encoding::percent_decode_str(seen).collect::<Vec<_>>()).unwrap();
    assert_eq!(
        [&seen["overflows"], &seen["active"], &seen["loaded"]],
        [&json!(false), &json!(0), &json!(0)],
        "{title} on a {}",
        screen.name
    );
    seen
}

#[test]
#[ignore = "needs Chromium"]
fn a_site_reads_on_a_desk_and_on_a_dark_phone_with_one_node_at_a_time() {
    let desk = see("site", SITE, "node-1", &DESK);
    assert_eq!(desk["headings"], json!(["What each node takes along", "If k3s-2 dies"]));
    assert_eq!(
        [&desk["nodes"][1], &desk["nodes"][3]],
        ["k3s-2 ‼ needs a person", "k3s-3 ✓ nothing goes away"]
    );
    assert!(desk["text"].as_str().unwrap().contains("outlive tune -n kube-system"));
    let phone = see("site", SITE, "", &PHONE);
    let without_its_server = SITE.replace("node-role.kubernetes.io/control-plane", "other");
    assert_eq!(see("agents", &without_its_server, "", &DESK)["headings"][1], "If k3s-2 dies");
    assert_eq!(phone["headings"][1], "If k3s-1 dies");
    assert_eq!([&desk["background"], &phone["background"]], ["rgb(255, 255, 255)", "rgb(13, 17, 23)"]);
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
    let dump = SITE.replace("wiki.example.com", &name.to_string())
        + &objects.map(|object| format!("---\n{object}\n")).concat();
    for screen in [DESK, PHONE] {
        let seen = see("hostile", &dump, "", &screen);
        assert!(
            seen["headings"][0].as_str().unwrap().starts_with(&format!("Now: {HOSTILE}")),
            "{}",
            seen["headings"]
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn five_hundred_nodes_stay_light() {
    let status = json!({"allocatable": {"pods": 110}, "conditions": [{"type": "Ready", "status": "True"}]});
    let node = |number| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("node-{number}")}, "status": status});
    let pod = |number: usize| {
        let metadata = json!({"name": format!("pod-{number}"), "namespace": "a"});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": format!("node-{}", number % 500)}})
    };
    let dump: String =
        (0..500).map(node).chain((0..15_000).map(pod)).map(|object| format!("---\n{object}\n")).collect();
    let seen = see("large", &dump, "", &DESK);
    assert_eq!(
        (seen["nodes"].as_array().unwrap().len(), seen["headings"].as_array().unwrap().len()),
        (500, 2)
    );
    assert!(seen["elements"].as_u64().unwrap() < 50_000, "{}", seen["elements"]);
}
