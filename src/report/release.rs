//! What `release` says: before it acts, while it follows, and at its end.

use std::time::Duration;

use outlive_model::ObjectKind;
use outlive_model::cluster::Cluster;
use outlive_model::text::{count, printable};
use outlive_predict::{Outcome, WorkloadForecast};
use outlive_recover::effects;
use outlive_recover::heartbeat::SignOfLife;
use outlive_recover::manual::follow::{ReleaseEnd, ReleaseSummary};
use outlive_recover::manual::undo::NodeAfterUndo;

use super::forecast::paragraph;

/// What the release would do. The worst comes last, right above the question.
pub fn preview(cluster: &Cluster, node: &str, rows: &[WorkloadForecast]) -> String {
    let volumes = effects::volumes_to_detach(cluster, node);
    let detaches = match (volumes.is_empty(), cluster.unread(ObjectKind::VolumeAttachment)) {
        (true, None) => "no volume.",
        (true, Some(_)) => "its volumes, which could not be listed.",
        (false, None) => "these volumes:",
        (false, Some(_)) => "at least these volumes:",
    };
    let mut out = paragraph("", &format!("Releasing {node} removes its Pods and detaches {detaches}"));
    for volume in &volumes {
        out += &paragraph("  ", volume);
    }
    for row in with(Outcome::Stuck, rows) {
        out += &paragraph("frees: ", &row.title());
    }
    for (outcome, lead) in
        [(Outcome::Stranded, "stays down: "), (Outcome::Unknown, "at risk: "), (Outcome::Lost, "loses: ")]
    {
        for row in with(outcome, rows) {
            out += &paragraph(lead, &with_its_cause(row));
        }
    }
    if with(Outcome::Unknown, rows).next().is_some() {
        out += "What is at risk may start elsewhere within seconds. To prevent that, scale it to 0 first.\n";
    }
    out
}

pub fn question(node: &str, rows: &[WorkloadForecast]) -> String {
    let mut out = String::new();
    let lost: Vec<_> = with(Outcome::Lost, rows).map(WorkloadForecast::title).collect();
    if !lost.is_empty() {
        out += &format!("This loses for good: {}.\n", printable(&lost.join(", ")));
    }
    let at_risk = with(Outcome::Unknown, rows).count();
    if at_risk > 0 {
        out += &format!("It puts {} at risk.\n", count(at_risk, "workload"));
    }
    out + &format!("If {} still runs, this can corrupt data. Is it powered off? [y/N]", printable(node))
}

pub fn back(row: &WorkloadForecast, after: Duration) -> String {
    paragraph(&format!("{:>4} s  ", after.as_secs()), &format!("{} is Ready", row.title()))
}

pub fn end(node: &str, end: &ReleaseEnd) -> String {
    match end {
        ReleaseEnd::CameBack(alive) => came_back(node, alive),
        ReleaseEnd::TakenBack => {
            paragraph("warning: ", &format!("someone has taken the release of {node} back; run: outlive why"))
        }
        ReleaseEnd::Done(left) => {
            remains(left)
                + &paragraph("", &format!("When the machine is repaired: outlive release {node} --undo"))
        }
    }
}

pub fn undone(node: &str, afterwards: &NodeAfterUndo) -> String {
    match afterwards {
        NodeAfterUndo::StillDown => {
            format!(
                "The release is taken back, but {node} is still not Ready: nothing runs there until it is."
            )
        }
        NodeAfterUndo::Cordoned => {
            format!("The release is taken back, but {node} is cordoned; run: kubectl uncordon {node}")
        }
        NodeAfterUndo::InService => format!("{node} is in service again."),
    }
}

fn came_back(node: &str, alive: &SignOfLife) -> String {
    let sign = match alive {
        SignOfLife::ReportsNotReady => "its kubelet reports again".to_owned(),
        other => other.to_string(),
    };
    let advice = "If it was only cut off, its old Pods may have written to their volumes beside their replacements: \
        switch it off now, and check that data. If it has rebooted, it stays out of service; once outlive why shows \
        that its Pods have moved, run:";
    paragraph("DANGER: ", &format!("{node} came back during its release: {sign}."))
        + &paragraph("", advice)
        + &paragraph("  ", &format!("outlive release {node} --undo"))
}

fn remains(remains: &ReleaseSummary) -> String {
    let mut out = String::new();
    for leftover in &remains.leftovers {
        out += &paragraph("remains: ", &format!("{leftover} is not gone yet; Kubernetes goes on by itself"));
    }
    if let Some(unread) = &remains.attachments_unread {
        out += &paragraph("remains: ", &format!("cannot tell whether volumes are still attached: {unread}"));
    }
    for row in &remains.not_back {
        let text = format!("{} is not Ready yet; see kubectl get events -n {}", row.title(), row.namespace);
        out += &paragraph("remains: ", &text);
    }
    for row in &remains.beyond_help {
        out += &match row.worst_pod.outcome {
            Outcome::Lost => paragraph("lost: ", &format!("{}: nothing recreates it", row.title())),
            Outcome::Stranded => {
                paragraph("still down: ", &format!("{}: no other node can run it", row.title()))
            }
            _ => paragraph("look at: ", &with_its_cause(row)),
        };
    }
    out
}

fn with(outcome: Outcome, rows: &[WorkloadForecast]) -> impl Iterator<Item = &WorkloadForecast> {
    rows.iter().filter(move |row| row.worst_pod.outcome == outcome && !row.worst_pod.waits_for_its_new_pod())
}

fn with_its_cause(row: &WorkloadForecast) -> String {
    match row.worst_pod.causes.last() {
        Some(cause) => format!("{}: {cause}", row.title()),
        None => row.title(),
    }
}
