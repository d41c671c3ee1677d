//! Shows the recorded outages, with each workload's forecast beside what happened.

use std::cmp::Reverse;

use jiff::Timestamp;
use outlive_model::text::{count, few};

use super::text::plain;
use crate::monitor::decide::forecast_result::{ForecastResult, MARGIN_SECONDS};
use crate::monitor::decide::history::{OutageHistory, RecordedOutage, RecordedWorkload, WorkloadEnd};
use crate::monitor::decide::site_history::{SiteOutage, SiteOutageKind};

pub struct PastOutage {
    /// This stays the same when the page refreshes.
    pub id: String,
    pub title: String,
    /// These sentences say whether the forecast held, and name the hosts.
    pub notes: Vec<String>,
    /// Each row has the workload, its forecast, and what happened.
    pub rows: Vec<[String; 3]>,
    pub left_out: usize,
}

impl PastOutage {
    /// Returns the outages of nodes and of the whole site. The latest comes first.
    pub fn all(history: &OutageHistory) -> Vec<PastOutage> {
        let mut all: Vec<_> =
            history.outages.iter().map(|outage| (outage.began, PastOutage::of(outage))).collect();
        for outage in &history.site.outages {
            all.push((outage.earliest_known_time(), PastOutage::of_the_site(outage)));
        }
        all.sort_by_key(|&(began, _)| Reverse(began));
        all.into_iter().map(|(_, outage)| outage).collect()
    }

    pub fn of(outage: &RecordedOutage) -> PastOutage {
        let mut parts = Vec::new();
        if outage.drill.is_some() {
            parts.push("a drill".into());
        }
        if outage.hosts.count() > 0 {
            parts.push(count(outage.hosts.count(), "host"));
        }
        parts.push(count(outage.workloads.len() + outage.left_out, "workload"));
        parts.push(match outage.ended {
            Some(ended) => format!("over within {}", duration(outage.began, ended)),
            None => "not over yet".into(),
        });
        if outage.needed_a_person {
            parts.push("needed a person".into());
        }
        PastOutage {
            id: format!("{}-{}", outage.began.as_second(), outage.node),
            title: plain(format!("{:.0}, {}: {}", outage.began, outage.node, parts.join(", "))),
            notes: [forecast_note(outage), hosts_note(outage)].into_iter().flatten().map(plain).collect(),
            rows: outage.workloads.iter().map(row).collect(),
            left_out: outage.left_out,
        }
    }

    fn of_the_site(outage: &SiteOutage) -> PastOutage {
        let (what, note) = match outage.kind {
            SiteOutageKind::ApiServer => (
                "the API server was out of reach",
                "A replica of the monitor got no answer from the API server, so it saw nothing of the cluster.",
            ),
            SiteOutageKind::Blackout => {
                ("blackout", "The nodes restarted together, and none kept running, as after a power cut.")
            }
        };
        let title = match outage.began {
            Some(began) => format!("{began:.0}, {what}, for about {}", duration(began, outage.ended)),
            None => format!("{:.0}, {what}: it ended then, and its start is unknown", outage.ended),
        };
        let id = outage.earliest_known_time().as_second().to_string();
        PastOutage { id, title, notes: vec![note.into()], rows: Vec::new(), left_out: 0 }
    }
}

/// Never rounds down, so that an outage does not look shorter than it was.
fn duration(began: Timestamp, ended: Timestamp) -> String {
    let seconds = ended.duration_since(began).as_secs().max(0).unsigned_abs();
    let minutes = seconds.div_ceil(60);
    if seconds < 600 {
        format!("{seconds} s")
    } else if minutes < 120 {
        format!("{minutes} min")
    } else {
        format!("{} h {} min", minutes / 60, minutes % 60)
    }
}

fn forecast_note(outage: &RecordedOutage) -> Option<String> {
    match outage.forecast_result() {
        ForecastResult::Held => Some(format!(
            "The forecast held: no workload came back more than {MARGIN_SECONDS} s after its forecast time."
        )),
        ForecastResult::Missed(late) => {
            let names: Vec<_> = late.iter().map(|workload| workload.name()).collect();
            Some(format!("The forecast did not hold: {} needed over {MARGIN_SECONDS} s more.", few(&names)))
        }
        ForecastResult::NodeCameBackFirst => Some(
            "The node came back before the forecast time, so this outage did not test the forecast.".into(),
        ),
        ForecastResult::NothingToCompare if !outage.workloads.is_empty() => {
            Some("This outage has no forecast time to compare with a real one.".into())
        }
        ForecastResult::NothingToCompare | ForecastResult::Open => None,
    }
}

fn hosts_note(outage: &RecordedOutage) -> Option<String> {
    let mut hosts = outage.hosts.names.clone();
    if hosts.is_empty() {
        return None;
    }
    if outage.hosts.left_out > 0 {
        hosts.push(format!("and {} that the record had no room for", outage.hosts.left_out));
    }
    Some(format!("Affected hosts: {}.", hosts.join(", ")))
}

fn row(workload: &RecordedWorkload) -> [String; 3] {
    let forecast =
        workload.forecast_seconds.map_or(plain(&workload.forecast), |seconds| format!("back at {seconds} s"));
    let happened = match workload.end {
        Some(WorkloadEnd::BackAfter(seconds)) => format!("Ready at {seconds} s"),
        Some(WorkloadEnd::Gone) => "gone".into(),
        None => "not back yet".into(),
    };
    [plain(workload.name()), forecast, happened]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn time(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// Returns an outage that began at second 0, with one workload whose forecast was 85 s.
    fn outage(end: Value, ended: Option<i64>, node_back: Option<i64>) -> RecordedOutage {
        let web = json!({
            "kind": "Deployment", "namespace": "shop", "name": "web", "forecast": "recovers", "forecastSeconds": 85,
            "ready": 1, "end": end,
        });
        let outage = json!({
            "node": "a", "began": time(0), "ended": ended.map(time), "downUntil": node_back.map(time),
            "neededAPerson": false, "workloads": [web], "leftOut": 0,
        });
        serde_json::from_value(outage).unwrap()
    }

    #[test]
    fn an_outage_never_looks_shorter_than_it_was() {
        for (seconds, text) in [(218, "218 s"), (600, "10 min"), (601, "11 min"), (10_799, "3 h 0 min")] {
            let title = PastOutage::of(&outage(json!("gone"), Some(seconds), None)).title;
            assert_eq!(title, format!("1970-01-01T00:00:00Z, a: 1 workload, over within {text}"));
        }
    }

    #[test]
    fn the_forecast_held_only_if_a_failover_was_seen_in_time() {
        for (end, ended, node_back, start) in [
            (json!({"backAfter": 115}), Some(120), None, "The forecast held"),
            (json!({"backAfter": 87}), Some(90), Some(900), "The forecast held"),
            (json!({"backAfter": 116}), Some(120), None, "The forecast did not hold: "),
            (json!({"backAfter": 116}), None, None, "The forecast did not hold: "),
            (Value::Null, Some(900), None, "The forecast did not hold: "),
            (json!({"backAfter": 55}), Some(60), Some(60), "The node came back before"),
            (json!("gone"), Some(90), None, "This outage has no forecast time"),
        ] {
            let notes = PastOutage::of(&outage(end.clone(), ended, node_back)).notes;
            assert!(notes[0].starts_with(start), "{end} {ended:?} {node_back:?}: {notes:?}");
        }
        assert!(PastOutage::of(&outage(json!({"backAfter": 87}), None, None)).notes.is_empty());
    }

    #[test]
    fn every_host_is_named_and_outages_of_the_site_take_their_place_in_time() {
        let mut history = OutageHistory::default();
        history.outages.push(outage(Value::Null, None, None));
        history.outages[0].hosts.names =
            ["a", "b", "c", "d", "e"].map(|name| format!("{name}.example")).into();
        history.site.record_api_server_outage(time(100), time(318));
        let all = PastOutage::all(&history);
        assert_eq!(all[0].title, "1970-01-01T00:01:40Z, the API server was out of reach, for about 218 s");
        assert_eq!(all[1].title, "1970-01-01T00:00:00Z, a: 5 hosts, 1 workload, not over yet");
        assert_eq!(all[1].notes, ["Affected hosts: a.example, b.example, c.example, d.example, e.example."]);
    }
}
