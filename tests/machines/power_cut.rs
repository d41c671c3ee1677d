//! Pulls the plug of a machine at Kubernetes' default timers, and compares what happens with the forecast.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use outlive_lab::{CommandOutput, Lab, NAMESPACE, is_serving};
use serde_json::{Value, json};

use crate::disk::check_whole;
use crate::site::{PLANT, SURVIVOR, Site, VICTIM, readiness, takes_pods, wait};

/// The DaemonSet is last, because its Pods start on a cordoned node too.
const APPS: [&str; 5] = ["web", "sensor", "queue", "db", "agent"];
const STATELESS: [&str; 2] = ["web", "sensor"];
/// Each of these has a disk of the same name.
const STATEFUL: [&str; 2] = ["queue", "db"];
/// A forecast may be wrong by this many seconds.
const TOLERANCE: f64 = 10.0;
const RELEASE_AT: Duration = Duration::from_secs(120);

pub fn run() {
    let site = Site::start(Lab::builder(), &STATEFUL);
    install(&site);
    site.deploy(&APPS);
    let forecast = rows(&site.outlive(&format!("what-if {VICTIM} -o json")));

    let well_before: Vec<_> = site.disks.iter().map(|disk| site.await_records(disk)).collect();
    let last_heartbeat = site.await_heartbeat(VICTIM);
    // If the API server could keep connections to the victim's replica, it would now have some.
    call_the_webhook(&site);
    site.victim.cut_power();
    let records: Vec<_> = site.disks.iter().map(|disk| disk.records()).collect();
    for (earlier, at_the_cut) in well_before.iter().zip(&records) {
        check_whole(earlier, at_the_cut).unwrap();
    }

    let mut timeline = Timeline::new(&site, last_heartbeat);
    while last_heartbeat.elapsed() < RELEASE_AT {
        timeline.poll(&site);
    }
    compare_with_forecast(&forecast, &timeline, &site);
    release(&site, &mut timeline);
    timeline.print(&forecast);

    for (disk, earlier) in site.disks.iter().zip(&records) {
        site.await_more_records(disk, earlier, SURVIVOR);
    }
    for app in STATELESS.into_iter().chain(STATEFUL) {
        let tolerations = site.pods_of(app, SURVIVOR)[0]["spec"]["tolerations"].to_string();
        assert!(!tolerations.contains("300"), "the replacement of {app} is not tuned: {tolerations}");
    }
    return_to_service(&site);
    spread_the_webhook(&site);
    for (disk, earlier) in site.disks.iter().zip(&records) {
        site.await_more_records(disk, earlier, SURVIVOR);
        assert_eq!(
            site.writers.writers_in_order(disk.name),
            [VICTIM, SURVIVOR],
            "who wrote to {}",
            disk.name
        );
    }
}

fn install(site: &Site) {
    let lab = &site.lab;
    lab.kubectl("apply -f manifests/install.yaml").ok();
    let secret = format!("/api/v1/namespaces/{NAMESPACE}/secrets/outlive-tls");
    wait("the certificate exists", || lab.api().get(&secret).unwrap().status == 200);
    wait("a replica of the webhook serves on each machine", || webhook_nodes(site).len() == 2);
    let events = lab.kubectl(&format!("get events -n {NAMESPACE} --field-selector reason=FailedMount"));
    assert!(!events.ok().stdout.contains("outlive-tls"), "a replica waited for its Secret: {events}");

    // Each Pod that starts takes many seconds from the others, so none of these two starts during the outage.
    lab.kubectl(&format!(
        r#"patch cronjob outlive-certs -n {NAMESPACE} -p '{{"spec": {{"suspend": true}}}}'"#
    ))
    .ok();
    lab.steer_to(SURVIVOR, || {
        lab.kubectl("apply -f manifests/rewrite.yaml -f policies/rewrite.yaml").ok();
        lab.kubectl(&format!("rollout status -n {NAMESPACE} deployment/outlive-rewriter --timeout 200s"))
            .ok();
    });
    lab.namespace(PLANT, &[("outlive.dev/mode", "enforce"), ("outlive.dev/policy", "rewrite")]);
    wait("status reports no problem", || site.outlive("status").success());
}

fn webhook_nodes(site: &Site) -> BTreeSet<String> {
    let path =
        format!("/api/v1/namespaces/{NAMESPACE}/pods?labelSelector=app.kubernetes.io/component%3Dwebhook");
    let pods = site.lab.api().list(&path).unwrap();
    pods.iter().filter(|pod| is_serving(pod)).map(|pod| text(&pod["spec"]["nodeName"])).collect()
}

/// Makes several calls at once, so that both replicas get some.
fn call_the_webhook(site: &Site) {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "probe", "uid": "1", "controller": true});
    let pod = json!({
        "metadata": {"name": "probe", "ownerReferences": [owner]},
        "spec": {"containers": [{"name": "app", "image": "busybox:lab"}]},
    });
    let api = site.lab.api();
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                api.post(&format!("/api/v1/namespaces/{PLANT}/pods?dryRun=All"), &pod)
                    .unwrap()
                    .text()
                    .unwrap()
            });
        }
    });
}

fn compare_with_forecast(forecast: &BTreeMap<String, Value>, timeline: &Timeline, site: &Site) {
    let outcome = |app: &str| text(&forecast[app]["outcome"]);
    for app in STATELESS.into_iter().chain(["outlive"]) {
        let seen = timeline.scheduled[app];
        assert_eq!(outcome(app), "recovers", "{app}");
        let forecast_time = forecast[app]["seconds"].as_f64().unwrap();
        assert!(
            (seen - forecast_time).abs() <= TOLERANCE,
            "{app} was scheduled after {seen:.0} s, and forecast for {forecast_time} s"
        );
    }
    assert!(
        timeline.scheduled["outlive"] + TOLERANCE < timeline.scheduled["web"],
        "the webhook leaves first"
    );
    for app in STATEFUL {
        assert_eq!(outcome(app), "stuck", "{app}");
        assert!(!timeline.ready.contains_key(app), "{app} came back by itself");
        let old = site.pods_of(app, VICTIM);
        assert!(old[0]["metadata"]["deletionTimestamp"].is_string(), "{app} is not evicted yet");
    }
    assert_eq!(outcome("agent"), "per-node");
    assert!(site.pods_of("agent", VICTIM)[0]["metadata"]["deletionTimestamp"].is_null());

    let why = site.outlive("why -o json");
    let now = rows(&why);
    for app in APPS {
        assert_eq!(now[app]["outcome"], forecast[app]["outcome"], "why on {app}");
    }
    assert_eq!(why.status, Some(1));
}

/// Until every workload is Ready, neither command may say that all is well.
fn release(site: &Site, timeline: &mut Timeline) {
    let released = thread::scope(|scope| {
        let command = scope.spawn(|| site.outlive(&format!("release {VICTIM} --powered-off --timeout 240")));
        while !command.is_finished() {
            let why = rows(&site.outlive("why -o json"));
            timeline.poll(site);
            for app in STATEFUL {
                // Between a StatefulSet's old Pod and its new one there is a moment with no Pod to report on.
                let has_started = timeline.scheduled.get(app).is_some_and(|at| timeline.now() > at + 5.0);
                assert!(
                    !has_started || timeline.ready.contains_key(app) || why.contains_key(app),
                    "why leaves {app} out"
                );
            }
            timeline.poll(site);
        }
        command.join().unwrap()
    });
    println!("{}", released.ok().stdout);
    timeline.poll(site);
    for app in STATELESS.into_iter().chain(STATEFUL).chain(["outlive"]) {
        assert!(timeline.ready.contains_key(app), "release ended before {app} was Ready");
    }
    for app in STATEFUL {
        assert!(released.stdout.contains(&format!("{app} (claim {PLANT}/{app})")), "{released}");
    }
}

fn return_to_service(site: &Site) {
    site.victim.switch_on();
    wait("the victim is Ready again", || readiness(&site.node(VICTIM)) == "True");
    let undone = site.outlive(&format!("release {VICTIM} --undo"));
    assert_eq!(undone.ok().stdout, format!("{VICTIM} is in service again.\n"));
    wait("it takes Pods", || takes_pods(&site.node(VICTIM)));
    wait("its DaemonSet Pod runs", || site.pods_of("agent", VICTIM).iter().any(is_serving));
    assert_eq!(site.outlive("why").ok().stdout, "Every node is Ready.\n");
}

/// Both replicas are on the survivor now. The test runs the very command that `status` advises.
fn spread_the_webhook(site: &Site) {
    assert_eq!(webhook_nodes(site), BTreeSet::from([SURVIVOR.to_owned()]));
    let warning = text(&site.outlive("status -o json").json()["warnings"][0]);
    let (_, command) = warning.split_once("kubectl ").unwrap_or_else(|| panic!("no remedy in {warning:?}"));
    site.lab.kubectl(command).ok();
    site.lab.kubectl(&format!("rollout status -n {NAMESPACE} deployment/outlive --timeout 200s")).ok();
    assert_eq!(webhook_nodes(site).len(), 2);
    assert_eq!(site.outlive("status -o json").json()["warnings"], json!([]));
}

/// The timeline records when each app's new Pod was first seen on the survivor, in seconds since the last heartbeat.
struct Timeline {
    last_heartbeat: Instant,
    old_pods: BTreeSet<String>,
    scheduled: BTreeMap<String, f64>,
    ready: BTreeMap<String, f64>,
}

impl Timeline {
    fn new(site: &Site, last_heartbeat: Instant) -> Timeline {
        let old_pods = site.lab.pods().iter().map(|pod| text(&pod["metadata"]["uid"])).collect();
        Timeline { last_heartbeat, old_pods, scheduled: BTreeMap::new(), ready: BTreeMap::new() }
    }

    fn now(&self) -> f64 {
        self.last_heartbeat.elapsed().as_secs_f64()
    }

    fn poll(&mut self, site: &Site) {
        let pods = site.lab.pods();
        let now = self.now();
        for pod in pods.iter().filter(|pod| pod["spec"]["nodeName"] == SURVIVOR) {
            if self.old_pods.contains(&text(&pod["metadata"]["uid"])) {
                continue;
            }
            let labels = &pod["metadata"]["labels"];
            let app = if labels["app.kubernetes.io/component"] == "webhook" {
                "outlive".into()
            } else {
                text(&labels["app"])
            };
            if is_serving(pod) {
                self.ready.entry(app.clone()).or_insert(now);
            }
            self.scheduled.entry(app).or_insert(now);
        }
        thread::sleep(Duration::from_millis(500));
    }

    fn print(&self, forecast: &BTreeMap<String, Value>) {
        println!("Seconds from the last heartbeat, with release run at {}:", RELEASE_AT.as_secs());
        for app in ["outlive"].into_iter().chain(STATELESS).chain(STATEFUL) {
            let row = &forecast[app];
            let forecast_time =
                row["seconds"].as_i64().map_or_else(|| text(&row["outcome"]), |seconds| seconds.to_string());
            println!(
                "  {app:<8} forecast {forecast_time:<6} scheduled {:<4.0} Ready {:.0}",
                self.scheduled[app], self.ready[app]
            );
        }
    }
}

/// Returns the rows of a forecast by the workloads' names.
fn rows(output: &CommandOutput) -> BTreeMap<String, Value> {
    let answer: Value =
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON from {output}"));
    answer["workloads"].as_array().unwrap().iter().map(|row| (text(&row["name"]), row.clone())).collect()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
