//! Prints whether nodes can be drained and rebooted now.

use outlive_model::text::{count, few};
use outlive_predict::{DrainObstacle, DrainObstacleKind, DrainOptions, Forecast, Outcome};

use super::summary::accepted;
use super::text::{address_notes, notes, paragraph};

/// Without `--verbose`, the report shows at most this many obstacles of each kind.
const SHOWN: usize = 5;

pub fn drain(
    forecast: &Forecast,
    obstacles: &[DrainObstacle],
    options: DrainOptions,
    verbose: bool,
) -> String {
    let nodes: Vec<_> = forecast.nodes.iter().map(|impact| impact.name.as_str()).collect();
    let verdict = if obstacles.is_empty() { "Safe" } else { "Not safe" };
    let proviso =
        if obstacles.is_empty() && !forecast.missing.is_empty() { ", if the dump is complete" } else { "" };
    let mut out = paragraph("", &format!("{verdict} to drain and reboot {} now{proviso}.", nodes.join(", ")));
    for alike in obstacles.chunk_by(|a, b| a.kind == b.kind) {
        let lead = lead(alike[0].kind);
        let shown = if verbose { alike.len() } else { alike.len().min(SHOWN) };
        out.extend(alike[..shown].iter().map(|each| paragraph(lead, &each.text)));
        if shown < alike.len() {
            out += &paragraph(lead, &format!("{} more; --verbose shows them", alike.len() - shown));
        }
    }
    let with = |is_wanted: &dyn Fn(Outcome, bool) -> bool| -> Vec<_> {
        let rows = forecast
            .workloads
            .iter()
            .filter(|row| !row.accepted && is_wanted(row.worst_pod.outcome, row.serving));
        rows.map(|row| row.workload().path()).collect()
    };
    let short = with(&|outcome, serving| outcome == Outcome::Stranded && serving);
    if !short.is_empty() {
        out += &paragraph(
            "meanwhile:  ",
            &format!("no other node takes a Pod of {}; other replicas serve", few(&short)),
        );
    }
    let moving = with(&|outcome, _| outcome == Outcome::Recovers);
    if !moving.is_empty() {
        out += &paragraph("moves:      ", &format!("{}: {}", count(moving.len(), "workload"), few(&moving)));
    }
    if let Some(names) = accepted(forecast) {
        out += &paragraph("accepted:   ", &names);
    }
    out += &address_notes(forecast, if verbose { usize::MAX } else { SHOWN });
    for warning in forecast.warnings.iter().filter(|&text| obstacles.iter().all(|each| each.text != *text)) {
        out += &paragraph("warning:    ", warning);
    }
    out += &notes(forecast);
    let restarts = forecast.outcomes().any(|outcome| outcome == Outcome::Recovers);
    if restarts
        && !options.allows_restarts
        && obstacles.iter().any(|each| each.kind == DrainObstacleKind::GoesDown)
    {
        out += "If a short outage while the Pods move is acceptable, add --allow-restarts.\n";
    }
    if obstacles.iter().any(|each| each.kind == DrainObstacleKind::LosesEmptyDir) {
        out += "Where an emptyDir holds only scratch files, add --delete-emptydir-data, here and to kubectl drain.\n";
    }
    out
}

fn lead(kind: DrainObstacleKind) -> &'static str {
    match kind {
        DrainObstacleKind::OtherNodeAway | DrainObstacleKind::Rebuilding | DrainObstacleKind::NotBack => {
            "not yet:    "
        }
        DrainObstacleKind::Quorum => "quorum:     ",
        DrainObstacleKind::Blocks => "blocks:     ",
        DrainObstacleKind::Loses | DrainObstacleKind::LosesEmptyDir => "loses:      ",
        DrainObstacleKind::StaysDown => "stays down: ",
        DrainObstacleKind::GoesDown => "goes down:  ",
        DrainObstacleKind::Unknown => "unknown:    ",
    }
}
