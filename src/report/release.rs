//! Writes the output of `outlive release`: the preview, the question, the progress and the summary.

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

/// Says what the release would do. The worst effects come last, so that they stand right above the question.
pub fn preview(cluster: &Cluster, node: &str, workloads: &[WorkloadForecast]) -> String {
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
    for workload in with_outcome(Outcome::Stuck, workloads) {
        out += &paragraph("frees: ", &workload.title());
    }
    for (outcome, lead) in
        [(Outcome::Stranded, "stays down: "), (Outcome::Unknown, "at risk: "), (Outcome::Lost, "loses: ")]
    {
        for workload in with_outcome(outcome, workloads) {
            out += &paragraph(lead, &with_its_cause(workload));
        }
    }
    if with_outcome(Outcome::Unknown, workloads).next().is_some() {
        out += "A workload at risk may start on another node within seconds. To prevent that, scale it to 0 first.\n";
    }
    out
}

pub fn question(node: &str, workloads: &[WorkloadForecast]) -> String {
    let mut out = String::new();
    let lost: Vec<_> = with_outcome(Outcome::Lost, workloads).map(WorkloadForecast::title).collect();
    if !lost.is_empty() {
        out += &format!("You will permanently lose {}.\n", printable(&lost.join(", ")));
    }
    let at_risk = with_outcome(Outcome::Unknown, workloads).count();
    if at_risk > 0 {
        out += &format!("The release puts {} at risk.\n", count(at_risk, "workload"));
    }
    let node = printable(node);
    out += &format!(
        "DANGER: If {node} is still running, two Pods can write to one volume and corrupt its data.\n"
    );
    out + &format!("Is {node} powered off? [y/N]")
}

pub fn workload_is_back(workload: &WorkloadForecast, after: Duration) -> String {
    paragraph(&format!("{:>4} s  ", after.as_secs()), &format!("{} is Ready", workload.title()))
}

pub fn end(node: &str, end: &ReleaseEnd) -> String {
    match end {
        ReleaseEnd::NodeCameBack(sign) => came_back(node, sign),
        ReleaseEnd::TaintRemoved => paragraph(
            "warning: ",
            &format!("someone else has undone the release of {node}; run: outlive why"),
        ),
        ReleaseEnd::Done(summary) => {
            what_remains(summary)
                + &paragraph("", &format!("When the machine is repaired, run: outlive release {node} --undo"))
        }
    }
}

pub fn undone(node: &str, afterwards: &NodeAfterUndo) -> String {
    match afterwards {
        NodeAfterUndo::StillDown => {
            format!(
                "The release is undone, but {node} is still not Ready. No Pod runs there until it is Ready."
            )
        }
        NodeAfterUndo::Cordoned => {
            format!("The release is undone, but {node} is cordoned; run: kubectl uncordon {node}")
        }
        NodeAfterUndo::InService => format!("{node} is in service again."),
    }
}

fn came_back(node: &str, sign: &SignOfLife) -> String {
    let cause = match sign {
        // The usual text tells the user to try again, which is wrong after the taint is set.
        SignOfLife::ReportsNotReady => "its kubelet posts its status again".to_owned(),
        SignOfLife::Ready
        | SignOfLife::RenewedLease
        | SignOfLife::PostedStatus
        | SignOfLife::ProgramRuns(_) => sign.to_string(),
    };
    let if_never_off = format!(
        "If {node} did not reboot, POWER IT OFF NOW. Its old Pods and their replacements may be writing to the same \
         volumes. Then check the data on those volumes."
    );
    let if_rebooted = format!(
        "If {node} has rebooted, it stays out of service. Wait until outlive why shows that its Pods have moved, \
         then run:"
    );
    paragraph("DANGER: ", &format!("{node} came back during its release: {cause}."))
        + &paragraph("", &if_never_off)
        + &paragraph("", &if_rebooted)
        + &paragraph("  ", &format!("outlive release {node} --undo"))
}

fn what_remains(summary: &ReleaseSummary) -> String {
    let mut out = String::new();
    for leftover in &summary.leftovers {
        out += &paragraph(
            "remains: ",
            &format!("{leftover} still exists; Kubernetes keeps trying to remove it"),
        );
    }
    if let Some(unread) = &summary.attachments_unread {
        out += &paragraph("remains: ", &format!("cannot tell whether volumes are still attached: {unread}"));
    }
    for workload in &summary.not_back {
        let text = format!(
            "{} is not Ready yet; see kubectl get events -n {}",
            workload.title(),
            workload.namespace
        );
        out += &paragraph("remains: ", &text);
    }
    for workload in &summary.not_helped {
        out += &match workload.worst_pod.outcome {
            Outcome::Lost => paragraph("lost: ", &format!("{}: nothing recreates it", workload.title())),
            Outcome::Stranded => {
                paragraph("still down: ", &format!("{}: no other node can run it", workload.title()))
            }
            Outcome::Unknown | Outcome::Stuck | Outcome::Recovers | Outcome::PerNode => {
                paragraph("look at: ", &with_its_cause(workload))
            }
        };
    }
    out
}

fn with_outcome(outcome: Outcome, workloads: &[WorkloadForecast]) -> impl Iterator<Item = &WorkloadForecast> {
    workloads.iter().filter(move |workload| {
        workload.worst_pod.outcome == outcome && !workload.worst_pod.waits_for_its_new_pod()
    })
}

fn with_its_cause(workload: &WorkloadForecast) -> String {
    match workload.worst_pod.causes.last() {
        Some(cause) => format!("{}: {cause}", workload.title()),
        None => workload.title(),
    }
}
