//! Tests each way in which a message could be lost between an outage and the hook.
//!
//! The cases share one API server, and run in parallel. Each case has its own namespace, and so its own record. No
//! controller runs, so a Node stays as the test writes it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use outlive_lab::{Lab, NAMESPACE, PATIENCE, Process, Signal, eventually};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::hook::{MockHook, OK};
use super::{await_metric, stored};
use crate::cluster::OUTLIVE;

const DOWN: &str = "dead is down since";
const UNAVAILABLE: &str = "503 Service Unavailable";
const ALL_VERBS: &str = "get,list,watch,update";

type NamedCase = (&'static str, fn(&MonitoredSite));

struct MonitoredSite {
    lab: Lab,
    /// The kubeconfig of the monitor's ServiceAccount.
    monitor_kubeconfig: PathBuf,
}

impl MonitoredSite {
    /// Creates a namespace with a record that holds `data`, and grants the monitor `verbs` on its ConfigMaps.
    fn create_namespace(&self, namespace: &str, verbs: &str, data: Value) {
        self.lab.namespace(namespace, &[]);
        self.apply_config_map(namespace, "outlive-outages", data);
        self.lab
            .kubectl(&format!("create role monitor -n {namespace} --resource configmaps --verb {verbs}"))
            .ok();
        let subject = format!("--serviceaccount {NAMESPACE}:outlive-monitor");
        self.lab.kubectl(&format!("create rolebinding monitor -n {namespace} --role monitor {subject}")).ok();
    }

    fn apply_config_map(&self, namespace: &str, name: &str, data: Value) {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
        self.lab.apply(namespace, &map.to_string()).ok();
    }

    fn monitor(&self, namespace: &str, url: &str) -> Process {
        self.monitor_through(&self.monitor_kubeconfig, namespace, url)
    }

    fn monitor_through(&self, kubeconfig: &Path, namespace: &str, url: &str) -> Process {
        let args = format!(
            "monitor --interval 2 --outlive-namespace {namespace} --fence-namespace {namespace} --notify {url}"
        );
        self.lab.spawn(OUTLIVE, &args, kubeconfig)
    }

    fn add_an_unreachable_node(&self, name: &str) {
        let ready = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": Timestamp::now()});
        let node = json!({"metadata": {"name": name}, "status": {"conditions": [ready]}});
        self.lab.api().post("/api/v1/nodes", &node).unwrap().text().unwrap();
    }

    /// Waits until the record has the outage, and this number of waiting messages.
    #[track_caller]
    fn await_waiting(&self, namespace: &str, number: usize) {
        eventually(&format!("{number} wait in {namespace}"), PATIENCE, || {
            let outbox = stored(&self.lab, namespace, "messages.json");
            let has_the_outage = stored(&self.lab, namespace, "outages.json").to_string().contains("dead");
            let is_as_expected =
                has_the_outage && outbox["waiting"].as_array().is_some_and(|all| all.len() == number);
            if is_as_expected { Ok(()) } else { Err(outbox) }
        });
    }
}

#[test]
fn a_message_reaches_the_hook_whatever_happens_to_the_record_the_replica_or_the_hook() {
    let lab = Lab::start();
    lab.install_monitor("monitor.yaml");
    let site = &MonitoredSite { monitor_kubeconfig: lab.kubeconfig_for(NAMESPACE, "outlive-monitor"), lab };
    site.add_an_unreachable_node("dead");
    // Each case runs in a thread with its name, so that a failure names the case. Each row takes about a minute.
    let rows: [&[NamedCase]; 5] = [
        &[("no API server", a_start_without_an_api_server_is_posted)],
        &[("later version", a_later_record_is_left_alone_and_stops_no_message)],
        &[
            ("SIGTERM", a_sigterm_while_the_hook_is_down_leaves_the_message_to_the_next_replica),
            ("late answer", a_write_that_is_answered_late_is_posted),
            ("damaged", a_damaged_record_is_kept_and_reported),
        ],
        &[
            ("redirects", a_redirect_is_followed_with_the_message_and_without_the_login),
            ("refusals", no_refusal_drops_a_message),
            ("no watch", a_monitor_that_may_list_but_not_watch_backs_off),
        ],
        &[
            ("not writable", a_record_that_is_not_writable_stops_no_message_even_at_a_sigterm),
            ("fencer", the_fencers_actions_are_posted_and_one_that_the_hook_refuses_blocks_no_other),
            ("no hook", a_replica_without_a_hook_leaves_its_messages_to_one_that_has_one),
        ],
    ];
    std::thread::scope(|scope| {
        for row in rows {
            scope.spawn(move || {
                for &(name, case) in row {
                    let thread = std::thread::Builder::new().name(name.into());
                    thread.spawn_scoped(scope, move || case(site)).unwrap().join().expect(name);
                }
            });
        }
    });
    // This case runs last, because it adds a node that the other cases would see.
    a_deleted_record_comes_back_and_a_long_interval_delays_no_alarm(site);
}

fn a_start_without_an_api_server_is_posted(site: &MonitoredSite) {
    site.create_namespace("blind", ALL_VERBS, json!({}));
    let (hook, relay) = (MockHook::start(), site.lab.relay(&site.monitor_kubeconfig));
    relay.toggle();
    let _monitor = site.monitor_through(&relay.kubeconfig, "blind", &hook.url);
    hook.await_message("outlive has not heard from the API server");
    relay.toggle();
    hook.await_message("outlive hears from the API server again");
    hook.await_message(DOWN);
}

fn a_later_record_is_left_alone_and_stops_no_message(site: &MonitoredSite) {
    let data = json!({"outages.json": r#"{"version":2,"new":true}"#});
    site.create_namespace("later", ALL_VERBS, data.clone());
    let hook = MockHook::start();
    let _monitor = site.monitor("later", &hook.url);
    hook.await_message(DOWN);
    hook.await_message("outages.json has version 2");
    assert_eq!((hook.taken().len(), &site.lab.get("configmap outlive-outages -n later")["data"]), (2, &data));
}

fn a_sigterm_while_the_hook_is_down_leaves_the_message_to_the_next_replica(site: &MonitoredSite) {
    site.create_namespace("sigterm", ALL_VERBS, json!({}));
    let hook = MockHook::answering(|_| UNAVAILABLE.into());
    let mut first = site.monitor("sigterm", &hook.url);
    hook.await_requests(1);
    first.signal(Signal::TERM);
    assert!(first.wait().success());
    hook.recover();
    let _next = site.monitor("sigterm", &hook.url);
    hook.await_message(DOWN);
    site.await_waiting("sigterm", 0);
    assert_eq!(hook.taken().len(), 1);
}

fn a_write_that_is_answered_late_is_posted(site: &MonitoredSite) {
    site.create_namespace("late", ALL_VERBS, json!({}));
    let proxy =
        site.lab.spawn(site.lab.programs().join("kubectl"), "proxy --port 0", &site.monitor_kubeconfig);
    let address = eventually("the proxy listens", PATIENCE, || {
        Some(proxy.logs().split_once("Starting to serve on ")?.1.split_once('\n')?.0.to_owned())
    });
    let cluster = json!({"server": delay_answers_to_writes(address), "insecure-skip-tls-verify": true});
    let config = json!({
        "current-context": "late", "clusters": [{"name": "late", "cluster": cluster}],
        "users": [{"name": "late", "user": {}}],
        "contexts": [{"name": "late", "context": {"cluster": "late", "user": "late"}}],
    });
    let kubeconfig = site.lab.folder().join("late.kubeconfig");
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    let hook = MockHook::start();
    let monitor = site.monitor_through(&kubeconfig, "late", &hook.url);
    hook.await_message(DOWN);
    site.await_waiting("late", 0);
    assert!(monitor.logs().contains("no answer within 5 s"), "{}", monitor.logs());
}

/// Starts a relay for plain HTTP, and returns its URL. The relay passes a PUT on at once, but holds the answer back
/// until the monitor's time limit has passed.
fn delay_answers_to_writes(target: String) -> String {
    fn pump(mut from: TcpStream, mut to: TcpStream, see: impl Fn(&[u8]) + Send + 'static) {
        std::thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                see(&buffer[..length]);
                let _ = to.write_all(&buffer[..length]);
            }
            to.shutdown(std::net::Shutdown::Both)
        });
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(&target) else { return };
            let is_a_write = Arc::new(AtomicBool::new(false));
            let seen = is_a_write.clone();
            pump(client.try_clone().unwrap(), server.try_clone().unwrap(), move |request| {
                seen.fetch_or(request.starts_with(b"PUT "), Ordering::SeqCst);
            });
            pump(server, client, move |_| {
                if is_a_write.load(Ordering::SeqCst) {
                    std::thread::sleep(Duration::from_secs(7));
                }
            });
        }
    });
    url
}

fn a_damaged_record_is_kept_and_reported(site: &MonitoredSite) {
    site.create_namespace(
        "damaged",
        ALL_VERBS,
        json!({"outages.json": "{\"version\":1,", "messages.json": "oops"}),
    );
    let hook = MockHook::start();
    let _monitor = site.monitor("damaged", &hook.url);
    for part in [DOWN, "keeps that text as outages.json.damaged", "keeps that text as messages.json.damaged"]
    {
        hook.await_message(part);
    }
    site.await_waiting("damaged", 0);
    let data = &site.lab.get("configmap outlive-outages -n damaged")["data"];
    assert_eq!([&data["outages.json.damaged"], &data["messages.json.damaged"]], ["{\"version\":1,", "oops"]);
}

fn a_redirect_is_followed_with_the_message_and_without_the_login(site: &MonitoredSite) {
    site.create_namespace("redirect", ALL_VERBS, json!({}));
    let last = MockHook::answering(|_| "200 OK\r\ncontent-type: text/html\r\n\r\n<form>Log in</form>".into());
    let elsewhere = last.url.clone();
    let first = MockHook::answering(move |request| match request.head.starts_with("POST /site ") {
        true => "301 Moved Permanently\r\nlocation: /moved".into(),
        false => format!("307 Temporary Redirect\r\nlocation: {elsewhere}"),
    });
    let monitor = site.monitor("redirect", &first.url.replace("//", "//user:secret@"));
    last.await_requests(2);
    site.await_waiting("redirect", 1);
    last.recover();
    last.await_message(DOWN);
    site.await_waiting("redirect", 0);
    assert!(
        first.requests().iter().all(|request| request.head.contains("authorization: Basic dXNlcjpzZWNyZXQ="))
    );
    assert!(
        last.requests()
            .iter()
            .all(|request| request.head.starts_with("POST ") && !request.head.contains("authorization"))
    );
    assert!(!monitor.logs().contains("secret"));
}

fn no_refusal_drops_a_message(site: &MonitoredSite) {
    site.create_namespace("refusal", ALL_VERBS, json!({}));
    let answers = [
        "429 Too Many Requests\r\nretry-after: 4",
        "303 See Other\r\nlocation: /site",
        "404 Not Found",
        "401 Unauthorized",
        "500 Internal Server Error",
    ];
    let (answers, times) = (Mutex::new(answers.into_iter()), Arc::new(Mutex::new(Vec::new())));
    let noted = times.clone();
    let hook = MockHook::answering(move |_| {
        noted.lock().push(Instant::now());
        answers.lock().next().unwrap_or(OK).into()
    });
    let _monitor = site.monitor("refusal", &hook.url);
    hook.await_message(DOWN);
    let times = times.lock();
    assert!(times.len() == 6 && times[1] - times[0] >= Duration::from_secs(4), "{times:?}");
}

fn a_monitor_that_may_list_but_not_watch_backs_off(site: &MonitoredSite) {
    site.create_namespace("no-watch", "get,list,update", json!({}));
    let hook = MockHook::start();
    let monitor = site.monitor("no-watch", &hook.url);
    hook.await_message(DOWN);
    std::thread::sleep(Duration::from_secs(15));
    let is_a_list = |event: &&Value| event["verb"] == "list" && event["objectRef"]["namespace"] == "no-watch";
    let lists = site.lab.audit_log().iter().filter(is_a_list).count();
    assert!((3..=11).contains(&lists), "without a pause that grows, there are five a second: {lists}");
    assert_eq!(monitor.logs().matches("the watch failed").count(), 1, "{}", monitor.logs());
}

fn a_record_that_is_not_writable_stops_no_message_even_at_a_sigterm(site: &MonitoredSite) {
    site.create_namespace("read-only", "get,list,watch", json!({}));
    let hook = MockHook::answering(|_| UNAVAILABLE.into());
    let mut monitor = site.monitor("read-only", &hook.url);
    hook.await_requests(1);
    monitor.signal(Signal::TERM);
    std::thread::sleep(Duration::from_secs(3));
    hook.recover();
    assert!(monitor.wait().success());
    assert_eq!(hook.taken().iter().filter(|text| text.contains(DOWN)).count(), 1, "{}", monitor.logs());
}

fn the_fencers_actions_are_posted_and_one_that_the_hook_refuses_blocks_no_other(site: &MonitoredSite) {
    site.create_namespace("fenced", ALL_VERBS, json!({}));
    let entry =
        |at: Timestamp, reason: &str| json!({"at": at, "node": "dead", "reason": reason, "message": "So."});
    let write = |history: &[Value]| {
        let state =
            json!({"version": 1, "writes": 1, "pause": null, "turn": null, "nodes": {}, "history": history});
        site.apply_config_map("fenced", "outlive-fence-state", json!({"state.json": state.to_string()}));
    };
    let mut history = vec![entry(Timestamp::now() - SignedDuration::from_hours(2), "SwitchingOn")];
    write(&history);
    let hook = MockHook::answering(|request| {
        if request.body.contains("switching") { "400 Bad Request" } else { OK }.into()
    });
    let _monitor = site.monitor("fenced", &hook.url);
    hook.await_message(DOWN);
    history
        .extend(["SwitchingOff", "WorkloadsBack", "NeverOff"].map(|reason| entry(Timestamp::now(), reason)));
    write(&history);
    hook.await_message("DANGER: the fencer released dead while it still ran.");
    hook.await_message("This hook has refused a message that outlive wrote");
    site.await_waiting("fenced", 1);
    hook.recover();
    hook.await_message("The fencer is switching dead off.");
    assert_eq!(hook.taken().len(), 4, "{:#?}", hook.taken());
}

fn a_replica_without_a_hook_leaves_its_messages_to_one_that_has_one(site: &MonitoredSite) {
    let outbox = json!({"version": 1, "waiting": [], "taken": {}, "fencer": null, "neverOff": {}});
    site.create_namespace("no-hook", ALL_VERBS, json!({"messages.json": outbox.to_string()}));
    let _without_a_hook =
        site.lab.spawn(OUTLIVE, "monitor --outlive-namespace no-hook", &site.monitor_kubeconfig);
    site.await_waiting("no-hook", 1);
    let hook = MockHook::start();
    let _monitor = site.monitor("no-hook", &hook.url);
    hook.await_message(DOWN);
}

/// This case uses the chart's own Role.
fn a_deleted_record_comes_back_and_a_long_interval_delays_no_alarm(site: &MonitoredSite) {
    let hook = MockHook::start();
    let monitor = site.lab.monitor(OUTLIVE, &format!("--interval 3600 --notify {}", hook.url));
    hook.await_message(DOWN);
    site.await_waiting(NAMESPACE, 0);
    site.lab.kubectl(&format!("delete configmap outlive-outages -n {NAMESPACE}")).ok();
    site.add_an_unreachable_node("second");
    hook.await_message("second is down since");
    site.await_waiting(NAMESPACE, 0);
    assert_eq!(hook.taken().len(), 2, "{:#?}", hook.taken());
    await_metric(&monitor, "outlive_monitor_problems", &[], 0.0);

    let policy = site.lab.folder().join("policy.json");
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "default"}});
    std::fs::write(&policy, map.to_string()).unwrap();
    for verb in ["create", "apply --server-side"] {
        let args = format!("{verb} -n {NAMESPACE} -f '{}'", policy.display());
        let refusal =
            site.lab.run(site.lab.programs().join("kubectl"), &args, &site.monitor_kubeconfig).failed();
        assert!(refusal.stderr.contains("forbidden"), "the monitor may create no other ConfigMap: {refusal}");
    }
}
