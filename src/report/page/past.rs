//! Shows a recorded outage, with each workload's forecast beside what happened.

use outlive_model::text::{age, count};

use super::plain;
use crate::monitor::decide::history::{RecordedOutage, RecordedWorkload, WorkloadEnd};

pub struct PastOutage {
    pub title: String,
    /// Each row has the workload, its forecast, and what happened.
    pub rows: Vec<[String; 3]>,
    pub left_out: usize,
}

impl PastOutage {
    pub fn of(outage: &RecordedOutage) -> PastOutage {
        let lasted = outage
            .ended
            .map_or("not over yet".into(), |ended| format!("over within {}", age(outage.began, ended)));
        let workloads = count(outage.workloads.len() + outage.left_out, "workload");
        let person = if outage.needed_a_person { ", needed a person" } else { "" };
        PastOutage {
            title: plain(format!("{:.0}, {}: {workloads}, {lasted}{person}", outage.began, outage.node)),
            rows: outage.workloads.iter().map(row).collect(),
            left_out: outage.left_out,
        }
    }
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
