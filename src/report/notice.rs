//! The short messages that the monitor posts.

use super::forecast::summary::{by_itself, for_a_person, next_step, unreachable};
use crate::oversee::history::{End, Outage, Turn};
use crate::predict::Forecast;
use crate::text::{count, few, printable};

pub const BLIND: &str = "outlive has not heard from the API server for over a minute. If a control-plane node is \
    down, nothing is evicted or released until it is back. Run: outlive why";
pub const SEES_AGAIN: &str = "outlive hears from the API server again.";

/// `now` is what is down for that node. `None` where there is nothing to tell.
pub fn notice(turn: Turn, outage: &Outage, now: &Forecast, is_node_back: bool) -> Option<String> {
    let node = &outage.node;
    let lines = match turn {
        Turn::Began => vec![
            format!("{node} is down since {:.0}.", outage.began),
            format!("Unreachable: {}", unreachable(now)),
            format!("By itself: {}", by_itself(now)),
            format!("Run: outlive why {node}"),
        ],
        Turn::NeedsAPerson => vec![
            format!("{node} needs a person: {}.", for_a_person(now)),
            next_step(now).map_or(format!("Run: outlive why {node}"), |step| format!("Next, {step}")),
        ],
        Turn::Ended if outage.workloads.is_empty() => return None,
        Turn::Ended => ended(outage, is_node_back),
    };
    Some(lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"))
}

fn ended(outage: &Outage, is_node_back: bool) -> Vec<String> {
    let seconds = |end| if let Some(End::BackAfter(seconds)) = end { Some(seconds) } else { None };
    let back: Vec<_> = outage.workloads.iter().filter_map(|workload| seconds(workload.end)).collect();
    let gone = outage.workloads.iter().filter(|workload| workload.end == Some(End::Gone));
    let gone: Vec<_> = gone.map(|workload| workload.name()).collect();
    let mut lines = vec![format!("The outage of {} is over.", outage.node)];
    if let Some(last) = back.iter().max() {
        lines.push(format!("{} came back, the last after {last} s.", count(back.len(), "workload")));
    }
    if !gone.is_empty() {
        lines.push(format!("Gone: {}.", few(&gone)));
    }
    if !is_node_back {
        lines.push("The node itself is still down.".into());
    }
    lines
}
