//! Prints every workload of a forecast, with its timeline and all its causes.

use std::collections::BTreeSet;

use outlive_model::text::{clip, few};
use outlive_predict::{Downtime, Forecast, Outcome, PodForecast, WorkloadForecast};

use super::summary::{advice_on_an_accepted_root, summary};
use super::text::{
    CAUSE, INDENT, NEXT, address_notes, assumptions, calm, headed, notes, paragraph, remedy, warnings,
};

const LEGEND: &str = "
A timeline starts at the node's last heartbeat.
  detection    until Kubernetes taints the node
  toleration   until it evicts the Pod
  waiting      for a queue, a quota, a volume or another workload
  ─┤ back      a replacement is scheduled and has its volumes; ± is the margin
  ╌╌▶          it waits until someone acts     ╳ nothing recreates it     ? not known
";

/// The summary comes last, where it stays on the screen.
pub fn in_full(forecast: &Forecast, heading: &str, colour: bool) -> String {
    let mut out = String::new();
    for each in &forecast.workloads {
        out += &row(forecast, each, &format!("on {}", clip(&each.node, 63)), colour);
    }
    for each in &forecast.dependents {
        out += &row(forecast, each, "stalls on a healthy node", colour);
    }
    for each in &forecast.elsewhere {
        out += &row(forecast, each, "blocks another workload", colour);
    }
    for each in &forecast.platform {
        out += &downtime_lines(
            &each.downtime,
            each.accepted,
            &format!("the cluster's {}: {}", each.role.name(), each.name),
            colour,
        );
    }
    for each in &forecast.services {
        let title = service_title(&each.namespace, &each.name, &each.hosts);
        out += &downtime_lines(&each.downtime, each.accepted, &title, colour);
    }
    for each in &forecast.degraded {
        let title = service_title(&each.namespace, &each.name, &each.hosts);
        let until = each.seconds.map_or("someone acts".into(), |seconds| format!("{seconds} s"));
        out += &calm("degraded", &format!("{title}: some new connections fail until {until}"), colour);
    }
    out.truncate(out.trim_end().len());
    out += "\n";
    if forecast.workloads.iter().any(|row| timeline(&row.worst_pod).is_some()) {
        out += LEGEND;
    }
    out = out
        + &assumptions(forecast)
        + "\n"
        + &address_notes(forecast, usize::MAX)
        + &warnings(forecast).concat();
    for unread in &forecast.unread {
        out += &paragraph("warning: ", &unread.to_string());
    }
    out += &notes(forecast);
    format!("{}\n\n{}", out.trim(), summary(forecast, heading))
}

fn service_title(namespace: &str, name: &str, hosts: &BTreeSet<String>) -> String {
    let with =
        if hosts.is_empty() { String::new() } else { format!(" with {}", few(&Vec::from_iter(hosts))) };
    format!("Service {namespace}/{name}{with}")
}

fn heading(outcome: Outcome, accepted: bool, text: &str, colour: bool) -> String {
    if accepted {
        calm("accepted", &format!("{text} ({})", outcome.name()), colour)
    } else {
        headed(outcome, text, colour)
    }
}

fn downtime_lines(downtime: &Downtime, accepted: bool, title: &str, colour: bool) -> String {
    let until = downtime.seconds.map(|seconds| format!(", back at about {seconds} s")).unwrap_or_default();
    heading(downtime.outcome, accepted, &format!("{title}{until}"), colour)
}

fn row(forecast: &Forecast, row: &WorkloadForecast, place: &str, colour: bool) -> String {
    let pod = &row.worst_pod;
    let mut out = heading(pod.outcome, row.accepted, &title(row, place), colour);
    if let Some(line) = timeline(pod) {
        out += &format!("{INDENT}{line}\n");
    }
    for cause in &pod.causes {
        out += &paragraph(CAUSE, &cause.to_string());
    }
    match row.remaining_seconds {
        Some(left) if left > 0 => out += &paragraph(NEXT, &format!("back by itself in about {left} s")),
        Some(_) if pod.seconds.is_some() => out += &paragraph(NEXT, "due back any moment"),
        _ => {}
    }
    if let Some(each) = &pod.remedy
        && !row.accepted
    {
        out += &advice_on_an_accepted_root(forecast, row)
            .map_or_else(|| remedy(NEXT, each), |advice| paragraph(NEXT, &advice));
    }
    out + "\n"
}

fn title(row: &WorkloadForecast, place: &str) -> String {
    let meanwhile = if row.worst_pod.outcome == Outcome::PerNode || row.worst_pod.is_already_replaced() {
        ""
    } else if row.worst_pod.has_a_blocked_lease() {
        "; no standby can take over"
    } else if row.serving {
        "; other replicas serve"
    } else if row.standby_seconds.is_some() || row.worst_pod.waits_for_a_promotion() {
        "; a standby takes over"
    } else if row.ready_replicas > 0 {
        "; too few are left for a majority"
    } else {
        "; nothing serves meanwhile"
    };
    format!("{} {}/{} {place}{meanwhile}", clip(&row.kind, 40), clip(&row.namespace, 40), clip(&row.name, 48))
}

fn timeline(pod: &PodForecast) -> Option<String> {
    if pod.outcome == Outcome::PerNode {
        return None;
    }
    let tainted = pod.tainted_at?;
    let toleration = pod.evicted_at.map_or("for ever".into(), |evicted| format!("{} s", evicted - tainted));
    let start = if pod.waits_for_a_promotion() {
        "├─ detection, then the promotion of a standby".into()
    } else if pod.seconds.is_some() && pod.evicted_at.is_none() {
        "├─ detection, then a replacement with no eviction".into()
    } else {
        format!("├─ detection {tainted} s ─┼─ toleration {toleration}")
    };
    if let Some(back) = pod.seconds {
        let evicted = pod.evicted_at.filter(|&evicted| back > evicted);
        let waiting = evicted.map(|evicted| format!(" ─┼─ waiting {} s", back - evicted)).unwrap_or_default();
        let margin =
            if pod.margin_seconds > 0 { format!(" ±{}", pod.margin_seconds) } else { String::new() };
        return Some(format!("{start}{waiting} ─┤ back at {back}{margin} s"));
    }
    let end = match pod.outcome {
        Outcome::Lost => "─╳ gone",
        Outcome::Stuck => "─┼╌ waiting for a release ╌╌▶",
        Outcome::Stranded => "─┼╌ a release does not help ╌╌▶",
        _ => "─┼╌ ?",
    };
    Some(format!("{start} {end}"))
}
