//! Tests the outages of the whole site, and the key of the record that holds them.

use jiff::{SignedDuration, Timestamp};
use outlive_predict::{ClusterIndex, Timers};
use outlive_prevent::policy::Policies;
use outlive_prevent::resolver::PolicyResolver;
use outlive_prevent::testing;
use serde_json::{Value, json};

use super::Assessment;
use super::blackout::{Blackout, find_blackout};
use super::outage_events::{ClusterView, OutageEvent, update_history};
use super::record::{MonitorRecord, StoredRecord};

const LONG_AGO: i64 = -900_000;
const NOTHING: [&str; 0] = [];

fn time(second: i64) -> Timestamp {
    "2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(second)
}

fn node(name: &str, boot: u32, ready: &str, since: i64) -> Value {
    let condition = json!({"type": "Ready", "status": ready, "lastTransitionTime": time(since)});
    let status = json!({"conditions": [condition], "nodeInfo": {"bootID": format!("{name}{boot}")}});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {}, "status": status})
}

fn up(name: &str, boot: u32) -> Value {
    node(name, boot, "True", LONG_AGO)
}

fn silent(name: &str, marked_at: i64) -> Value {
    node(name, 1, "Unknown", marked_at)
}

/// The ConfigMap's data. Each round runs in a new replica, so it knows only what is stored.
#[derive(Clone)]
struct StoredSite {
    data: Value,
    writes: usize,
    blackouts: Vec<Blackout>,
}

impl StoredSite {
    fn with_three_nodes() -> StoredSite {
        let mut site = StoredSite { data: json!({}), writes: 0, blackouts: Vec::new() };
        site.round(LONG_AGO, &[up("a", 1), up("b", 1), up("c", 1)]);
        site
    }

    fn open(&self) -> MonitorRecord {
        let mut record = MonitorRecord::new(false);
        record.merge(&StoredRecord::read(&self.data));
        record
    }

    fn store(&mut self, mut record: MonitorRecord) {
        let stored = StoredRecord::read(&self.data);
        record.merge(&stored);
        for (key, text) in record.changes(&stored).unwrap() {
            self.data[key] = text.into();
            self.writes += 1;
        }
    }

    fn api_server_was_away(&mut self, began: i64, ended: i64) {
        let mut record = MonitorRecord::new(false);
        record.history.site.record_api_server_outage(time(began), time(ended));
        self.store(record);
    }

    /// Returns the nodes whose outage begins in this round.
    fn round(&mut self, second: i64, objects: &[Value]) -> Vec<String> {
        let dump: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
        let (cluster, policies) = (testing::cluster(&dump), Policies::default());
        let (timers, now) = (Timers::of_version(""), time(second));
        let index = ClusterIndex::new(&cluster);
        let assessment = Assessment::of(&index, &PolicyResolver::new(&cluster, &policies, now), timers, now);
        let view = ClusterView { index: &index, timers, assessment: &assessment, earlier_forecast: None };
        let mut record = self.open();
        self.blackouts.extend(find_blackout(&mut record.history, &view));
        let events = update_history(&mut record.history, &view);
        self.store(record);
        events
            .into_iter()
            .filter(|(event, _)| *event == OutageEvent::Began)
            .map(|(_, outage)| outage.node)
            .collect()
    }

    fn key(&self, key: &str) -> Value {
        serde_json::from_str(self.data[key].as_str().unwrap()).unwrap()
    }
}

#[test]
fn an_outage_of_the_api_server_is_one_entry_and_only_a_node_that_stays_down_gets_an_alarm() {
    let mut site = StoredSite::with_three_nodes();
    site.api_server_was_away(0, 300);
    site.api_server_was_away(7, 302);
    assert_eq!(site.round(305, &[silent("a", 301), silent("b", 301), silent("c", 301)]), NOTHING);
    let only_c = [node("a", 1, "True", 310), node("b", 1, "True", 312), silent("c", 301)];
    assert_eq!(site.round(320, &only_c), NOTHING);
    assert_eq!(site.round(350, &only_c), ["c"]);
    assert_eq!(
        site.key("site.json")["outages"],
        json!([{"kind": "apiServer", "began": "2030-01-01T00:00:00Z", "ended": "2030-01-01T00:05:02Z"}])
    );
}

#[test]
fn the_api_server_delays_no_alarm_that_it_cannot_explain() {
    let mut released = silent("c", 301);
    released["spec"]["taints"] = json!([{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}]);
    for (away_since, c) in [(0, silent("c", -5)), (0, released), (290, silent("c", 301))] {
        let mut site = StoredSite::with_three_nodes();
        site.api_server_was_away(away_since, 300);
        assert_eq!(site.round(305, &[up("a", 1), up("b", 1), c]), ["c"]);
    }
}

#[test]
fn a_blackout_is_found_once_and_a_quiet_site_causes_no_write() {
    let mut site = StoredSite::with_three_nodes();
    site.round(-60, &[up("a", 1), up("b", 1), up("c", 1)]);
    assert_eq!(site.writes, 1);
    let mut other_replica = site.clone();

    site.round(0, &[up("a", 2), up("b", 2), up("c", 1)]);
    assert_eq!(site.blackouts, [], "c may have kept running");
    let all_back = [up("a", 2), up("b", 2), up("c", 2)];
    site.round(15, &all_back);
    let writes = site.writes;
    site.round(16, &[up("a", 1), up("b", 1), up("c", 1)]);
    for second in [30, 200, 605, 700] {
        site.round(second, &all_back);
    }
    let [blackout] = &site.blackouts[..] else { panic!("{:?}", site.blackouts) };
    assert_eq!((blackout.began, blackout.power_back, blackout.restarted.len()), (None, time(0), 3));
    assert_eq!(site.writes, writes);

    other_replica.round(50, &[up("a", 2), up("b", 2), silent("c", 50)]);
    assert_eq!(other_replica.blackouts[0].id, blackout.id);
    let first_id = blackout.id.clone();
    site.round(900, &[up("a", 3), up("b", 3), up("c", 3)]);
    assert_ne!(site.blackouts[1].id, first_id);
}

#[test]
fn a_node_that_does_not_start_after_a_blackout_gets_its_own_alarm() {
    let mut site = StoredSite::with_three_nodes();
    site.round(0, &[up("a", 2), up("b", 2), up("c", 1)]);
    let without_c = [up("a", 2), up("b", 2), silent("c", 50)];
    assert_eq!(site.round(50, &without_c), NOTHING);
    assert_eq!(site.blackouts[0].not_back, ["c"]);
    assert_eq!(site.round(120, &without_c), ["c"]);
    site.round(400, &[up("a", 2), up("b", 2), node("c", 2, "True", 400)]);
    assert_eq!(site.blackouts.len(), 1);
}

#[test]
fn a_kubelet_that_is_starting_gets_an_alarm_only_if_it_stays_not_ready() {
    let metadata = json!({"name": "bare", "namespace": "shop"});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": "a"}});
    let objects = [node("a", 2, "False", 0), up("b", 1), up("c", 1), pod];
    let mut site = StoredSite::with_three_nodes();
    assert_eq!(site.round(0, &objects), NOTHING);
    assert_eq!(site.round(45, &objects), ["a"]);
}

#[test]
fn a_blackout_is_found_when_the_agents_start_long_after_the_only_server() {
    let mut site = StoredSite::with_three_nodes();
    site.round(0, &[up("a", 2), up("b", 1), up("c", 1)]);
    site.round(60, &[up("a", 2), silent("b", 60), silent("c", 60)]);
    assert_eq!(site.blackouts, [], "only the server is known to have restarted");
    site.round(200, &[up("a", 2), up("b", 2), up("c", 2)]);
    assert_eq!(site.blackouts.len(), 1);
}

#[test]
fn a_blackout_that_a_monitor_outside_saw_begin_is_one_entry() {
    let mut site = StoredSite::with_three_nodes();
    site.api_server_was_away(0, 3600);
    site.round(3610, &[up("a", 2), up("b", 2), up("c", 2)]);
    site.api_server_was_away(5, 3615);
    assert_eq!(site.blackouts[0].began, Some(time(0)));
    assert_eq!(
        site.key("site.json")["outages"],
        json!([{"kind": "blackout", "began": "2030-01-01T00:00:00Z", "ended": "2030-01-01T01:00:10Z"}])
    );
}

#[test]
fn restarts_in_turn_and_planned_restarts_are_no_blackout() {
    let mut watched = StoredSite::with_three_nodes();
    watched.round(0, &[up("a", 2), up("b", 1), up("c", 1)]);
    watched.round(120, &[up("a", 2), up("b", 2), up("c", 1)]);
    watched.round(200, &[up("a", 2), up("b", 2), silent("c", 200)]);
    watched.round(240, &[up("a", 2), up("b", 2), up("c", 2)]);
    assert_eq!(watched.blackouts, []);

    let mut unwatched = StoredSite::with_three_nodes();
    unwatched
        .round(0, &[node("a", 2, "True", -9000), node("b", 2, "True", -6000), node("c", 2, "True", -3000)]);
    assert_eq!(unwatched.blackouts, []);

    let mut planned = StoredSite::with_three_nodes();
    let mut nodes = [up("a", 2), up("b", 2), up("c", 2)];
    nodes.iter_mut().for_each(|node| node["spec"]["unschedulable"] = true.into());
    planned.round(0, &nodes);
    assert_eq!(planned.blackouts, []);
}

const OUTAGES: &str = r#"{"version":1,"outages":[{"node":"a","began":"2030-01-01T00:00:10Z","ended":null,"neededAPerson":false,"workloads":[],"leftOut":0}]}"#;
const SITE: &str = r#"{"version":1,"outages":[{"kind":"blackout","began":null,"ended":"2029-12-01T00:00:00Z"}],"boots":{"a":{"id":"a2","firstSeen":"2029-12-01T00:00:00Z","previous":{"id":"a1","firstSeen":"2029-01-01T00:00:00Z"},"cordoned":false}},"hosts":[{"node":"a","began":"2030-01-01T00:00:10Z","names":["shop.example"],"leftOut":2}]}"#;

#[test]
fn a_replica_of_an_earlier_version_loses_nothing_when_it_writes_the_keys_that_it_knows() {
    let data = json!({"outages.json": OUTAGES, "site.json": SITE});
    let mut site = StoredSite { data: data.clone(), writes: 0, blackouts: Vec::new() };
    let running = site.open();
    let written: Value = running.changes(&StoredRecord::default()).unwrap().into_iter().collect();
    assert_eq!(written, data, "outages.json has no field that an earlier version would drop");

    site.data["outages.json"] = OUTAGES.replace("null", r#""2030-01-01T00:03:48Z""#).into();
    site.store(running);
    assert_eq!(site.writes, 0);
    let history = site.open().history;
    assert_eq!((history.outages[0].ended, history.outages[0].hosts.count()), (Some(time(228)), 3));
    assert_eq!(history.site.outages.len(), 1);
}

#[test]
fn an_outage_keeps_the_hosts_that_went_down_with_its_node() {
    let mut objects = vec![silent("a", 50), up("b", 1)];
    for (app, node) in [("web", "a"), ("wiki", "b")] {
        let metadata = json!({"name": app, "namespace": "shop", "labels": {"app": app}});
        let path = json!({"path": "/", "backend": {"service": {"name": app}}});
        let rule = json!({"host": format!("{app}.example"), "http": {"paths": [path]}});
        let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        objects.extend([
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": node}, "status": status}),
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": {"app": app}}}),
            json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": {"rules": [rule]}}),
        ]);
    }
    let mut site = StoredSite::with_three_nodes();
    site.round(50, &objects);
    assert_eq!(site.open().history.outages[0].hosts.names, ["web.example"]);
}
