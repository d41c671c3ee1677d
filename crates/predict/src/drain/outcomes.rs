//! Finds the obstacles among the outcomes that a drain's forecast reports.

use std::collections::HashSet;

use outlive_model::text::few;

use super::{DrainObstacle, DrainObstacleKind, DrainOptions};
use crate::forecast::Forecast;
use crate::forecast::pod::Outcome;
use crate::index::workload_name::WorkloadName;

/// The storage serves without the `redundant` daemons, so they may stay down.
pub fn obstacles(
    forecast: &Forecast,
    redundant: &HashSet<WorkloadName>,
    options: DrainOptions,
) -> Vec<DrainObstacle> {
    let is_allowed = |outcome| options.allows_restarts && outcome == Outcome::Recovers;
    let mut obstacles = Vec::new();
    let mut add = |kind, text| obstacles.push(DrainObstacle { kind, text });
    for row in forecast.unaccepted_rows() {
        if is_allowed(row.worst_pod.outcome) || redundant.contains(&row.workload()) {
            continue;
        }
        let text = format!(
            "{}: {}",
            row.title(),
            row.worst_pod.main_cause().map(ToString::to_string).unwrap_or_default()
        );
        match row.worst_pod.outcome {
            Outcome::Lost => add(DrainObstacleKind::Loses, text),
            Outcome::Stranded | Outcome::Stuck if !row.serving => add(DrainObstacleKind::StaysDown, text),
            Outcome::Unknown => add(DrainObstacleKind::Unknown, text),
            // A standby takes over, and the Services below show who notices that.
            Outcome::Recovers if row.worst_pod.waits_for_a_promotion() || row.standby_seconds.is_some() => {}
            Outcome::Recovers if !row.serving && row.ready_replicas > 0 => {
                add(DrainObstacleKind::GoesDown, format!("{}: it loses its majority", row.title()))
            }
            Outcome::Stranded | Outcome::Stuck | Outcome::Recovers | Outcome::PerNode => {}
        }
    }
    let how_long = |outcome| {
        if outcome == Outcome::Recovers {
            "until its Pods have moved"
        } else {
            "perhaps until the reboot is over"
        }
    };
    for row in forecast.platform.iter().filter(|row| !row.accepted && !is_allowed(row.downtime.outcome)) {
        add(
            DrainObstacleKind::GoesDown,
            format!("the cluster's {}, {}, {}", row.role.name(), row.name, how_long(row.downtime.outcome)),
        );
    }
    let mut services: Vec<_> =
        forecast.services.iter().filter(|row| !row.accepted && !is_allowed(row.downtime.outcome)).collect();
    services.sort_by_key(|service| service.hosts.is_empty());
    for service in services {
        let hosts: Vec<_> = service.hosts.iter().collect();
        let through = if hosts.is_empty() { String::new() } else { format!("{} through ", few(&hosts)) };
        let text = format!(
            "{through}Service {}/{}, {}",
            service.namespace,
            service.name,
            how_long(service.downtime.outcome)
        );
        add(DrainObstacleKind::GoesDown, text);
    }
    for text in forecast.warnings.iter().cloned().chain(forecast.unread.iter().map(ToString::to_string)) {
        add(DrainObstacleKind::Unknown, text);
    }
    obstacles
}
