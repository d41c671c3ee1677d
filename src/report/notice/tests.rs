//! Tests which messages the monitor writes for a cluster and a fencer's history.

mod drills;
mod whether_to_get_up;

use outlive_predict::{ClusterIndex, ReleaseSchedule, Timers};
use outlive_prevent::policy::Policies;
use outlive_prevent::resolver::PolicyResolver;
use outlive_prevent::testing;
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::state::{FencerState, HistoryEntry};
use outlive_recover::fence::status::overview::FencerOverview;
use serde_json::json;

use super::*;
use crate::monitor::decide::Assessment;
use crate::monitor::decide::outage_events::ClusterView;
use crate::monitor::decide::record::{MonitorRecord, StoredRecord};
use crate::report::forecast::account::OutageAccount;

fn time(second: i64) -> Timestamp {
    "2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(second)
}

/// Returns a dump with node `a` as given, a healthy node `b`, and the StatefulSet `db` with its Pod on `db_on`.
fn site(a_is: &str, since: i64, db_on: &str, db_is_ready: &str) -> String {
    let condition =
        |status, since| json!([{"type": "Ready", "status": status, "lastTransitionTime": time(since)}]);
    let node = |name, conditions| {
        let status = json!({"conditions": conditions, "allocatable": {"pods": "110"}, "nodeInfo": {"bootID": "first"}});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {}, "status": status})
    };
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": true});
    let objects = [
        node("a", condition(a_is, since)),
        node("b", condition("True", 0)),
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db", "namespace": "shop"}}),
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "db-0", "namespace": "shop", "ownerReferences": [owner]},
            "spec": {"nodeName": db_on}, "status": {"conditions": condition(db_is_ready, since)},
        }),
    ];
    objects.map(|object| format!("---\n{object}\n")).concat()
}

/// A replica of the monitor that started at second 0.
struct MonitorReplica {
    record: MonitorRecord,
    state: FencerState,
    releases: ReleaseSchedule,
    /// What a fencer on `b` reports about `a`, if one runs.
    report_on_a: Option<serde_json::Value>,
    /// A host that every account lists as staying down, although no workload explains that.
    lost_host: Option<&'static str>,
    /// Every account says that it is too early to tell, as it does while a released node's volumes detach.
    is_too_early_to_tell: bool,
}

impl MonitorReplica {
    fn new() -> MonitorReplica {
        MonitorReplica {
            record: MonitorRecord::new(true),
            state: FencerState::default(),
            releases: ReleaseSchedule::Never,
            report_on_a: None,
            lost_host: None,
            is_too_early_to_tell: false,
        }
    }

    fn fencer_records(&mut self, second: i64, reason: &str, message: &str) {
        let entry = HistoryEntry {
            at: time(second),
            node: "a".into(),
            reason: reason.into(),
            message: message.into(),
        };
        self.state.history.push(entry);
    }

    fn fencer(&self, now: Timestamp) -> Option<FencerOverview> {
        let report = json!({
            "version": 1, "at": now, "node": "b", "mode": "enforce", "paused": false, "suspectAfter": 20,
            "forceAfter": 300, "onLoss": "wait", "mayChangePods": true, "problems": [], "warnings": [],
            "nodes": {"a": self.report_on_a.as_ref()?},
        });
        Some(FencerOverview::new(Ok(self.state.clone()), [report.to_string()].iter(), now))
    }

    fn round(&mut self, dump: &str, second: i64) -> Vec<String> {
        self.messages(dump, second).iter().map(text).collect()
    }

    /// Runs one round, and returns its new messages. The record is stored and read again each time.
    fn messages(&mut self, dump: &str, second: i64) -> Vec<HookMessage> {
        let (cluster, policies) = (testing::cluster(dump), Policies::default());
        let (timers, now) = (Timers::of_version(""), time(second));
        let mut index = ClusterIndex::new(&cluster);
        let fencer = self.fencer(now);
        index.releases = fencer.as_ref().map_or(self.releases.clone(), FencerOverview::releases);
        let mut assessment =
            Assessment::of(&index, &PolicyResolver::new(&cluster, &policies, now), timers, now);
        assessment.accounts = OutageAccount::all(&index, &assessment.outage, fencer.as_ref(), timers, now);
        if let Some(host) = self.lost_host {
            for account in &mut assessment.accounts {
                account.stays_down.push(host.into());
                account.must_act_now = true;
            }
        }
        for account in &mut assessment.accounts {
            account.is_too_early_to_tell |= self.is_too_early_to_tell;
        }
        assessment.fencer = fencer.map(Into::into);
        let view = ClusterView { index: &index, timers, assessment: &assessment, earlier_forecast: None };
        let history = FencerHistory { entries: &self.state.history, monitor_started: time(0) };
        let mut messages = new_messages(&mut self.record, Some(&view), Some(history), now);
        let outbox = self.record.outbox.as_mut().unwrap();
        messages.retain(|message| !outbox.knows(&message.id));
        messages.iter().for_each(|message| outbox.mark_taken(&message.id));

        let data = self.record.changes(&StoredRecord::default()).unwrap().into_iter().collect();
        self.record = MonitorRecord::new(true);
        self.record.merge(&StoredRecord::read(&data));
        messages
    }

    fn headlines(&mut self, dump: &str, second: i64) -> Vec<String> {
        self.round(dump, second).iter().map(|text| text.lines().next().unwrap().to_owned()).collect()
    }
}

const NOTHING: [&str; 0] = [];
const NEEDS_A_PERSON: &str = "a needs a person for shop/db.";

fn healthy_site() -> String {
    site("True", -9000, "a", "True")
}

#[test]
fn a_second_outage_is_posted_while_a_crash_looping_pod_keeps_the_first_open() {
    for (is_seen_ready, second_time, began) in
        [(true, "Unknown", "00:05"), (false, "Unknown", "00:05"), (true, "False", "00:06")]
    {
        let mut replica = MonitorReplica::new();
        assert_eq!(replica.headlines(&site("Unknown", 100, "a", "True"), 100), [NEEDS_A_PERSON]);
        if is_seen_ready {
            assert_eq!(replica.round(&site("True", 200, "b", "False"), 200), NOTHING);
        }
        // A node whose kubelet reports NotReady is in an outage only if it has a Pod.
        let again = site(second_time, 400, if second_time == "False" { "a" } else { "b" }, "False");
        let posted = replica.round(&again, 400);
        assert!(posted[0].contains(&format!("a is down since {began} UTC.")), "{posted:?}");
        assert!(!posted.concat().contains("over"), "db is not back: {posted:?}");
        assert_eq!(replica.round(&again, 410), NOTHING);
        assert_eq!(replica.headlines(&site("True", 500, "b", "True"), 500), ["The outage of a is over."]);
    }
}

#[test]
fn a_shutdown_and_the_boot_that_follows_are_one_outage() {
    let mut replica = MonitorReplica::new();
    let mut posted = Vec::new();
    for (status, second) in [("False", 100), ("Unknown", 170), ("False", 400), ("True", 410)] {
        posted.extend(replica.headlines(&site(status, second, "a", "True"), second));
    }
    assert_eq!(posted, [NEEDS_A_PERSON, "The outage of a is over."]);
}

#[test]
fn a_person_is_called_for_a_workload_that_stays_down_after_its_node_is_back() {
    let mut replica = MonitorReplica { releases: ReleaseSchedule::After(20), ..MonitorReplica::new() };
    assert_eq!(replica.round(&site("Unknown", 100, "a", "True"), 100).len(), 1);
    let back = site("True", 130, "a", "False");
    assert_eq!(replica.round(&back, 900), NOTHING);
    assert_eq!(
        replica.round(&back, 960),
        ["a needs a person: its outage is not over after 15 min.\nNot back: StatefulSet shop/db.\n\
          The node itself is not down any more. You must act now. Run: kubectl get pods -A"]
    );
    assert_eq!(replica.round(&back, 2000), NOTHING);
}

#[test]
fn a_person_who_is_called_learns_why_the_fencer_does_not_act() {
    let mut replica = MonitorReplica::new();
    replica.fencer_records(25, "NotFenced", "It is cordoned.");
    let posted = replica.round(&site("Unknown", 50, "a", "True"), 50);
    assert!(
        posted[0].starts_with(NEEDS_A_PERSON) && posted[0].contains("\nThe fencer says: It is cordoned.\n"),
        "{posted:#?}"
    );
}

#[test]
fn after_never_off_no_message_says_that_all_is_well() {
    let mut replica = MonitorReplica::new();
    replica.round(&site("Unknown", 100, "a", "True"), 100);
    replica.fencer_records(150, "NeverOff", "Its wiring is wrong.");
    replica.fencer_records(160, "Returned", "It is in service again.");
    let mut posted = replica.round(&site("True", 150, "b", "True"), 170);
    assert_eq!(
        posted[0],
        "DANGER: the fencer released a while it still ran.\nIts wiring is wrong.\nYou must act now. Run: outlive fence status"
    );
    // The person reboots the node, as the fencer asks.
    replica.round(&site("Unknown", 900, "a", "True"), 900);
    posted.extend(replica.round(&site("True", 950, "a", "True"), 950));
    assert_eq!(posted.len(), 4, "{posted:#?}");
    assert!(posted.iter().all(|text| text.contains("DANGER") && !text.contains("is over")), "{posted:#?}");

    replica.round(&site("Unknown", 200_000, "a", "True"), 200_000);
    assert_eq!(replica.headlines(&site("True", 200_050, "a", "True"), 200_050), ["The outage of a is over."]);
}

#[test]
fn a_node_that_kept_running_during_a_release_by_hand_is_posted_without_any_fencer() {
    let mut replica = MonitorReplica::new();
    replica.round(&site("Unknown", 100, "a", "True"), 100);
    let released = r#""name":"a","annotations":{"outlive.dev/released-boot":"first"}},"spec":{"taints":[{"key":"node.kubernetes.io/out-of-service","effect":"NoExecute"}]}"#;
    let back = site("True", 150, "b", "True").replace(r#""name":"a"},"spec":{}"#, released);
    let danger = "DANGER: a was released while it still ran, so two Pods may have written to its volumes.";
    assert_eq!(replica.headlines(&back, 150), [danger; 2]);
    assert_eq!(replica.round(&back, 160), NOTHING);
}

#[test]
fn every_reason_but_the_quiet_ones_is_posted_and_so_is_an_unknown_one() {
    let quiet = ["NotFenced", "HeardAgain", "WouldRelease", "WouldSwitchOff", "WouldReset", "WorkloadsBack"];
    for reason in EventReason::ALL.map(EventReason::name).iter().map(String::as_str).chain(["OfALaterFencer"])
    {
        let mut replica = MonitorReplica::new();
        replica.round(&healthy_site(), 0);
        replica.fencer_records(10, reason, "So\nit goes.");
        let posted = replica.round(&healthy_site(), 20);
        assert_eq!(posted.len(), usize::from(!quiet.contains(&reason)), "{reason}");
        for text in posted {
            let lines: Vec<_> = text.lines().collect();
            assert!(
                lines[0].split([' ', '.', ',']).any(|word| word == "a")
                    && lines[0].contains(reason) == (reason == "OfALaterFencer")
                    && lines[1] == "So\\nit goes.",
                "{text}"
            );
        }
        assert_eq!(replica.round(&healthy_site(), 30), NOTHING);
    }
}

#[test]
fn a_first_start_replays_only_the_last_minutes_of_a_node_that_is_still_down() {
    let posted_at_the_start = |dump: &str| {
        let mut replica = MonitorReplica::new();
        replica.fencer_records(-90_000, "Released", "Yesterday.");
        replica.fencer_records(-30, "SwitchingOff", "Just before the start.");
        replica.fencer_records(5, "SwitchingOn", "While the monitor waited for the API server.");
        let mut posted = replica.headlines(dump, 70);
        posted.extend(replica.headlines(dump, 80));
        posted.retain(|headline| headline.contains("fencer"));
        posted
    };
    assert_eq!(posted_at_the_start(&healthy_site()), ["The fencer is switching a on."]);
    assert_eq!(
        posted_at_the_start(&site("Unknown", -40, "a", "True")),
        ["The fencer is switching a off.", "The fencer is switching a on."]
    );
}

#[test]
fn a_command_that_is_repeated_for_hours_is_posted_once_an_hour() {
    let mut replica = MonitorReplica::new();
    let mut posted = Vec::new();
    for second in (0..9000).step_by(30) {
        replica.fencer_records(second, "SwitchFailed", &format!("No answer, after {second} s."));
        replica.state.history.drain(..replica.state.history.len().saturating_sub(200));
        posted.extend(replica.round("", second).iter().map(|_| second));
    }
    assert_eq!(posted, [0, 3600, 7200]);

    replica.fencer_records(9000, "HeardAgain", "");
    for word in ["one", "two", "three", "four", "five"] {
        replica.fencer_records(9010, "SwitchFailed", word);
    }
    assert_eq!(
        replica.round("", 9020).len(),
        3,
        "a new outage resets the repeats, and only three different texts are posted"
    );
}

#[test]
fn a_state_that_is_deleted_or_restored_hides_no_later_entry_and_replays_no_old_one() {
    let mut replica = MonitorReplica::new();
    replica.fencer_records(-90_000, "Released", "Yesterday.");
    let backup = replica.state.clone();
    replica.round("", 0);
    replica.fencer_records(10, "TestStarted", "");
    assert_eq!(replica.round("", 20).len(), 1);
    for (state, second) in [(backup, 5000), (FencerState::default(), 10_000)] {
        replica.state = state;
        replica.fencer_records(second, "SwitchingOff", "");
        assert_eq!(replica.headlines("", second), ["The fencer is switching a off."]);
    }
}

#[test]
fn a_late_message_says_when_it_is_from() {
    let message =
        HookMessage::new("1".into(), time(0), "outage-began", MessageBody::Text("a is down.".into()));
    let post = NextPost { message, is_a_refusal_note: false };
    assert_eq!(
        [text_to_post(&post, time(30)), text_to_post(&post, time(600))],
        ["a is down.", "a is down.\nThis message is 10 min late: it is from 2030-01-01T00:00:00Z."]
    );
}
