use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::*;
use crate::testing::{ClusterBuilder, needs, plain_nodes};
use crate::{ClusterIndex, Forecast, Timers, what_if};

const PINNED: &str = "nodeSelector: {host: n0}";

fn at(seconds: i64) -> Timestamp {
    "2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds)
}

fn ready_at(seconds: i64) -> Value {
    json!({"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": at(seconds)}]})
}

fn labelled_nodes() -> ClusterBuilder {
    ClusterBuilder::of(3, |number| json!({"host": format!("n{number}")}))
}

/// The Deployment `web` has one Pod on n0, which took 10 s to start. Its forecast is 55 s, so its limit is 105 s.
fn site() -> ClusterBuilder {
    let mut site = labelled_nodes().app("web", &[0], 0, "");
    let pod = site.object("Pod", "web-0");
    pod["metadata"]["creationTimestamp"] = json!(at(-1000));
    pod["status"] = ready_at(-990);
    site
}

fn with_a_host(site: ClusterBuilder) -> ClusterBuilder {
    let rules = "[{host: shop.example, http: {paths: [{backend: {service: {name: web}}}]}}]";
    site.with(
        "networking.k8s.io/v1",
        "Ingress",
        &format!("metadata: {{name: web, namespace: web}}, spec: {{rules: {rules}}}"),
    )
}

fn accepting(mut site: ClusterBuilder, name: &str) -> ClusterBuilder {
    site.object("Deployment", name)["metadata"]["annotations"] =
        json!({"outlive.dev/on-node-loss": "accept"});
    site
}

fn forecast_of(index: &ClusterIndex) -> Forecast {
    let mut forecast = what_if(index, &[0], Timers::of_version("v1.34.3"), "");
    forecast.warn_of_what_is_unknown(index, 1);
    forecast
}

fn refusals_of(site: &ClusterBuilder) -> Vec<DrillRefusal> {
    let cluster = site.cluster();
    let index = ClusterIndex::new(&cluster);
    refusals(&index, 0, Timers::of_version("v1.34.3"), &forecast_of(&index))
}

/// The node's clock is an hour behind the reader's, and its last heartbeat is at 0 s by the reader's.
struct DrillRun {
    site: ClusterBuilder,
    drill: Drill,
    renewed: i64,
    now: i64,
}

const NODE_CLOCK: i64 = -3600;

impl DrillRun {
    fn new(mut site: ClusterBuilder) -> DrillRun {
        for pod in site.0.iter_mut().filter(|object| object["spec"]["nodeName"] == "n0") {
            pod["metadata"]["creationTimestamp"] = json!(at(NODE_CLOCK - 1000));
            pod["status"] = ready_at(NODE_CLOCK - 990);
        }
        let cluster = site.cluster();
        let index = ClusterIndex::new(&cluster);
        let node = DrilledNode::new(&cluster.nodes[0], at(NODE_CLOCK - 10), at(-1));
        let drill = Drill::new(node, plan(&index, 0, &forecast_of(&index)), at(-1), at(900));
        DrillRun { site, drill, renewed: 0, now: 0 }
    }

    /// Reads the cluster every second, and stops before the reading at `seconds`.
    fn until(&mut self, seconds: i64) -> &mut Self {
        let cluster = self.site.cluster();
        for now in self.now..seconds {
            self.drill.observe(&cluster, at(NODE_CLOCK + self.renewed), at(now));
        }
        self.now = seconds;
        self
    }

    fn set_ready(&mut self, status: &str) -> &mut Self {
        self.site.object("Node", "n0")["status"]["conditions"][0]["status"] = status.into();
        self
    }

    fn schedule(&mut self, pod: &str, node: &str) -> &mut Self {
        let pod = self.site.object("Pod", pod);
        pod["spec"]["nodeName"] = node.into();
        pod["status"] = json!({});
        self
    }

    fn start(&mut self, pod: &str) -> &mut Self {
        self.site.object("Pod", pod)["status"] = ready_at(self.now);
        self
    }

    fn power_on(&mut self) -> &mut Self {
        self.renewed = self.now;
        self.set_ready("True")
    }

    fn results(&self) -> Vec<String> {
        let line = |each: &Measurement| {
            format!("{}: {} {:?}", each.target.subject, each.result().code(), each.seconds)
        };
        self.drill.measurements().map(line).collect()
    }
}

fn moved(scheduled: i64, ready: i64) -> DrillRun {
    let mut run = DrillRun::new(site());
    run.until(50).set_ready("Unknown").until(scheduled).schedule("web-0", "n1").until(ready).start("web-0");
    run.until(200).power_on().until(211);
    run
}

#[test]
fn a_site_whose_workloads_move_or_are_covered_or_accepted_is_not_refused() {
    assert_eq!(refusals_of(&site()), []);
    assert_eq!(refusals_of(&site().app("pair", &[0, 1], 0, PINNED)), []);
    assert_eq!(refusals_of(&accepting(site().app("stick", &[0], 0, PINNED), "stick")), []);
}

#[test]
fn a_stranded_workload_a_lost_pod_and_a_long_wait_are_each_refused() {
    let site = site().app("stick", &[0], 0, PINNED).app("slow", &[0], 3600, "");
    let site = site.with("v1", "Pod", "metadata: {name: bare, namespace: web}, spec: {nodeName: n0}");
    let texts: Vec<_> = refusals_of(&site).iter().map(ToString::to_string).collect();
    let starts = [
        "Pod web/bare would be lost",
        "Deployment stick/stick would be stranded",
        "Deployment slow/slow needs 3655 s",
    ];
    assert_eq!(texts.len(), 3, "{texts:?}");
    assert!(texts.iter().zip(starts).all(|(text, start)| text.starts_with(start)), "{texts:?}");
}

#[test]
fn the_quorum_of_etcd_is_refused_with_two_members_and_not_with_three() {
    let servers = |count| {
        ClusterBuilder::of(
            count,
            |_| json!({"node-role.kubernetes.io/control-plane": "true", "node-role.kubernetes.io/etcd": "true"}),
        )
    };
    assert_eq!(refusals_of(&servers(2)), [DrillRefusal::ControlPlane { what: "etcd's quorum" }]);
    assert_eq!(refusals_of(&servers(3)), []);
}

#[test]
fn acceptance_does_not_lift_the_quorum_of_ceph() {
    let mut site = plain_nodes(3);
    for (node, mon) in ["mon-a", "mon-b"].into_iter().enumerate() {
        site = accepting(site.app(mon, &[node], 0, ""), mon);
        site.object("Deployment", mon)["metadata"]["namespace"] = "rook".into();
        let pod = site.object("Pod", &format!("{mon}-0"));
        pod["metadata"]["namespace"] = "rook".into();
        pod["metadata"]["labels"]["app"] = "rook-ceph-mon".into();
    }
    assert!(refusals_of(&site).contains(&DrillRefusal::StorageQuorum { system: "Ceph" }));
}

#[test]
fn the_last_copy_of_a_volume_is_refused_although_no_pod_uses_it() {
    let replica = |site: ClusterBuilder, node: &str| {
        let spec =
            format!("{{volumeName: v, nodeID: {node}, healthyAt: '2029-01-01T00:00:00Z', active: true}}");
        site.with("longhorn.io/v1beta2", "Replica", &format!("metadata: {{name: v-{node}}}, spec: {spec}"))
    };
    let one = replica(site(), "n0");
    assert_eq!(refusals_of(&one), [DrillRefusal::LastCopy { volumes: "Longhorn volume v".into() }]);
    assert_eq!(refusals_of(&replica(one, "n1")), []);
}

#[test]
fn another_node_that_is_down_and_a_kind_that_cannot_be_read_are_refused() {
    let mut down = site();
    down.object("Node", "n2")["status"]["conditions"][0]["status"] = "Unknown".into();
    assert!(matches!(&refusals_of(&down)[..], [DrillRefusal::Unsettled(cause)] if cause.contains("n2")));

    let mut cluster = site().cluster();
    let kind = outlive_model::ObjectKind::PersistentVolume;
    cluster.unread.push(outlive_model::cluster::UnreadKind { kind, reason: "forbidden".into() });
    let index = ClusterIndex::new(&cluster);
    let found = refusals(&index, 0, Timers::of_version(""), &forecast_of(&index));
    assert!(matches!(found[..], [DrillRefusal::Unread(_)]), "{found:?}");
}

#[test]
fn the_margin_is_30_s_and_twice_the_last_start() {
    let on_time = moved(55, 105);
    assert_eq!(on_time.results(), ["Deployment web/web: on-time Some(105)"]);
    assert!(on_time.drill.is_over());
    assert_eq!((on_time.drill.end(), on_time.drill.slowest_seconds()), (DrillEnd::Passed, Some(105)));
    let late = moved(55, 106);
    assert_eq!(late.results(), ["Deployment web/web: late Some(106)"]);
    assert_eq!(late.drill.end(), DrillEnd::Failed);
}

#[test]
fn the_time_allowed_for_starting_does_not_hide_a_pod_that_is_scheduled_late() {
    assert_eq!(moved(90, 91).results(), ["Deployment web/web: late Some(91)"]);
}

#[test]
fn a_dead_pod_that_still_shows_ready_is_not_back() {
    let mut run = DrillRun::new(with_a_host(site()));
    run.until(50).set_ready("Unknown").until(100);
    assert!(!run.drill.has_seen_the_failover());
    run.until(110);
    assert!(run.drill.has_seen_the_failover());
    run.power_on().until(120);
    assert!(!run.drill.is_over());
    run.until(240);
    assert_eq!(run.results(), ["host shop.example: not-back None", "Deployment web/web: not-back None"]);
    assert!(run.drill.is_over());
    assert_eq!((run.drill.end(), run.drill.slowest_seconds()), (DrillEnd::Failed, None));
}

#[test]
fn a_workload_that_is_back_only_with_its_node_is_told_apart() {
    let back_with_the_node = |site, seconds| {
        let mut run = DrillRun::new(site);
        run.until(30).set_ready("Unknown").until(seconds).power_on().start("web-0").until(seconds + 1);
        (run.drill.measurements().next().unwrap().result(), run.drill.end())
    };
    assert_eq!(back_with_the_node(site(), 70), (TargetResult::DidNotMove, DrillEnd::Failed));
    assert_eq!(back_with_the_node(site(), 40), (TargetResult::NotProven, DrillEnd::NotProven));
    assert_eq!(
        back_with_the_node(accepting(site(), "web"), 70),
        (TargetResult::DidNotMove, DrillEnd::Passed)
    );
    let covered = labelled_nodes().app("web", &[0, 1], 0, PINNED);
    assert_eq!(back_with_the_node(covered, 70), (TargetResult::BackWithTheNode, DrillEnd::Passed));
}

#[test]
fn a_covered_host_is_whole_once_its_dead_pod_is_marked_and_its_workload_once_it_has_every_replica() {
    let mut run = DrillRun::new(with_a_host(plain_nodes(3).app("web", &[0, 1], 0, "")));
    run.until(50).set_ready("Unknown").schedule("web-0", "n0").until(55).schedule("web-0", "n2");
    run.until(60).start("web-0").until(61);
    assert_eq!(
        run.results(),
        ["host shop.example: on-time Some(50)", "Deployment web/web: on-time Some(60)"]
    );
    assert_eq!(run.drill.end(), DrillEnd::Failed, "the node is not back");
}

#[test]
fn a_workload_that_stalls_is_back_when_what_it_needs_is_back() {
    let mut run = DrillRun::new(needs(site().app("api", &[1], 0, ""), "api", "web/web"));
    run.until(50).set_ready("Unknown").until(55).schedule("web-0", "n1").until(60).start("web-0").until(61);
    assert_eq!(
        run.results(),
        ["Deployment api/api: on-time Some(60)", "Deployment web/web: on-time Some(60)"]
    );
}

#[test]
fn a_workload_that_crashes_after_its_move_fails_the_drill() {
    let mut run = moved(55, 60);
    run.schedule("web-0", "n1").until(212);
    assert_eq!(run.results(), ["Deployment web/web: down-again Some(60)"]);
    assert_eq!(run.drill.end(), DrillEnd::Failed);
}

#[test]
fn a_gap_in_the_readings_is_neither_silence_nor_lateness() {
    let mut run = DrillRun::new(site());
    run.until(1).now = 40;
    assert!(!run.until(41).drill.node.went_silent());
    run.now = 60;
    run.set_ready("Unknown").schedule("web-0", "n1").start("web-0").now = 500;
    assert_eq!(run.until(501).results(), ["Deployment web/web: on-time Some(60)"]);
}

#[test]
fn what_came_back_at_an_unknown_time_during_a_gap_is_neither_late_nor_on_time() {
    let mut run = DrillRun::new(with_a_host(plain_nodes(3).app("web", &[0, 1], 0, "")));
    run.until(30).now = 60;
    run.set_ready("Unknown").schedule("web-0", "n2").start("web-0").now = 200;
    run.until(201).power_on().until(202);
    assert_eq!(
        run.results(),
        ["host shop.example: not-proven Some(200)", "Deployment web/web: on-time Some(60)"]
    );
    assert_eq!(run.drill.end(), DrillEnd::NotProven);
}

/// `web` moves in time, and the node is in service again at 100 s. `meanwhile` runs at 70 s.
fn with_a_failover(site: ClusterBuilder, meanwhile: impl FnOnce(&mut DrillRun)) -> DrillRun {
    let mut run = DrillRun::new(site);
    run.until(50).set_ready("Unknown").until(55).schedule("web-0", "n1").start("web-0").until(70);
    meanwhile(&mut run);
    run.until(100).power_on().until(115);
    run
}

#[test]
fn a_workload_on_another_node_that_goes_down_is_reported_and_fails_the_drill_if_it_stays_down() {
    let site = || site().app("api", &[2], 0, "");
    assert_eq!(with_a_failover(site(), |_| {}).results(), ["Deployment web/web: on-time Some(55)"]);

    let mut run = with_a_failover(site(), |run| _ = run.schedule("api-0", "n2"));
    assert!(!run.drill.is_over());
    assert!(run.until(230).drill.is_over());
    assert_eq!(
        (&*run.results()[1], run.drill.end()),
        ("Deployment api/api: not-back None", DrillEnd::Failed)
    );

    let run = with_a_failover(site(), |run| _ = run.schedule("api-0", "n2").until(80).start("api-0"));
    assert_eq!(
        (&*run.results()[1], run.drill.end()),
        ("Deployment api/api: not-forecast Some(80)", DrillEnd::Passed)
    );

    let scaled_down = with_a_failover(site(), |run| {
        run.schedule("api-0", "n2").site.object("Deployment", "api")["spec"]["replicas"] = 0.into();
    });
    assert_eq!((scaled_down.results().len(), scaled_down.drill.end()), (1, DrillEnd::Passed));
}

#[test]
fn the_nodes_own_daemon_must_be_ready_again() {
    let owner = "[{apiVersion: apps/v1, kind: DaemonSet, name: cni, controller: true}]";
    let daemon = format!(
        "metadata: {{name: cni-0, namespace: web, ownerReferences: {owner}}}, spec: {{nodeName: n0}}"
    );
    let mut run = with_a_failover(site().with("v1", "Pod", &daemon), |run| _ = run.schedule("cni-0", "n0"));
    assert_eq!((&*run.results()[1], run.drill.end()), ("DaemonSet web/cni: not-back None", DrillEnd::Failed));
    assert!(!run.start("cni-0").until(120).drill.is_over(), "it may still crash");
    assert!(run.until(126).drill.is_over());
    assert_eq!((run.results().len(), run.drill.end()), (1, DrillEnd::Passed));
}

#[test]
fn a_return_that_nobody_watched_is_not_proven() {
    let end = |watched_until, next_reading| {
        let mut run = DrillRun::new(site());
        run.until(50).set_ready("Unknown").until(55).schedule("web-0", "n1").start("web-0");
        run.until(watched_until).now = next_reading;
        run.power_on().until(next_reading + 1).drill.end()
    };
    assert_eq!(end(70, 130), DrillEnd::Passed);
    assert_eq!(end(70, 500), DrillEnd::NotProven);
    // The drill's deadline is at 900 s.
    assert_eq!(end(890, 950), DrillEnd::NotProven);
}
