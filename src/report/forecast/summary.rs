//! Sums up an outage in five lines, for someone who has just been woken.

use std::collections::{BTreeMap, BTreeSet};

use outlive_model::ObjectKind;
use outlive_model::text::count;
use outlive_predict::{Downtime, Forecast, Outcome, PlatformRole, Remedy, WorkloadForecast};

use super::text::{WIDTH, list, paragraph, remedy};

const UNREACHABLE: &str = "Unreachable:  ";
const BY_ITSELF: &str = "By itself:    ";
const FOR_A_PERSON: &str = "For a person: ";
const NEXT: &str = "Next:         ";

pub fn summary(forecast: &Forecast, heading: &str) -> String {
    let next = match next_step(forecast) {
        Some(step) => remedy(NEXT, step),
        None if forecast.outcomes().any(Outcome::needs_a_person) => paragraph(NEXT, "look at the causes"),
        None if forecast.nodes.iter().any(|impact| impact.released_at.is_some()) => {
            paragraph(NEXT, "no command is needed once the node is released, as this forecast assumes")
        }
        None => paragraph(NEXT, "no command is needed"),
    };
    paragraph("", &format!("{heading}."))
        + &paragraph(UNREACHABLE, &unreachable(forecast))
        + &paragraph(BY_ITSELF, &by_itself(forecast))
        + &paragraph(FOR_A_PERSON, &for_a_person(forecast))
        + &next
}

/// Returns the one remedy to try first.
pub fn next_step(forecast: &Forecast) -> Option<&Remedy> {
    let open =
        forecast.rows().chain(&forecast.elsewhere).filter(|row| row.worst_pod.outcome.needs_a_person());
    open.filter_map(|row| row.worst_pod.remedy.as_ref()).min_by_key(|remedy| remedy.priority())
}

/// Lists what users cannot reach. Hosts mean the most to a user, so they come before Services that have no host.
pub fn unreachable(forecast: &Forecast) -> String {
    let mut away: Vec<(String, &Downtime)> = Vec::new();
    for row in &forecast.platform {
        match row.role {
            PlatformRole::Dns => away.push(("DNS".into(), &row.downtime)),
            PlatformRole::Ingress => away.push(("ingress".into(), &row.downtime)),
            PlatformRole::Webhook | PlatformRole::Storage => {}
        }
    }
    let (with_hosts, without): (Vec<_>, Vec<_>) =
        forecast.services.iter().partition(|row| !row.hosts.is_empty());
    away.extend(with_hosts.iter().flat_map(|row| row.hosts.iter().map(|host| (host.clone(), &row.downtime))));
    away.extend(without.iter().map(|row| (format!("{}/{}", row.namespace, row.name), &row.downtime)));
    if away.is_empty() {
        let is_unchecked = forecast.unchecked().any(|kind| kind == ObjectKind::Service);
        return if is_unchecked { "not known, because the Services were not read" } else { "no Service" }
            .into();
    }
    let (lasting, passing): (Vec<_>, Vec<_>) = away.iter().partition(|(_, gap)| gap.outcome.needs_a_person());
    let mut seen = BTreeSet::new();
    let mut names = |part: &[&(String, &Downtime)]| -> Vec<String> {
        part.iter().map(|(name, _)| name.clone()).filter(|name| seen.insert(name.clone())).collect()
    };
    let longest =
        passing.iter().filter_map(|(_, gap)| gap.remaining_seconds.or(gap.seconds)).max().unwrap_or(0);
    let is_certain = lasting.iter().any(|(_, gap)| gap.outcome != Outcome::Unknown);
    let mut parts = vec![
        (names(&lasting), if is_certain { " until someone acts" } else { " for an unknown time" }.to_owned()),
        (
            names(&passing),
            if longest > 0 { format!(" for up to {longest} s") } else { " for a moment".into() },
        ),
    ];
    parts.retain(|(names, _)| !names.is_empty());
    // What needs a person gets most of the line, and the rest gets the columns that are left.
    let mut room = WIDTH - UNREACHABLE.len();
    let mut told = Vec::new();
    for (place, (names, time)) in parts.iter().enumerate() {
        let kept = if place + 1 < parts.len() { WIDTH / 4 } else { 0 };
        let mut part = list(names, room.saturating_sub(kept + time.len())) + time;
        if place > 0 && part.chars().count() > room {
            part = format!("{} more{time}", names.len());
        }
        room = room.saturating_sub(part.chars().count() + 2);
        told.push(part);
    }
    told.join("; ")
}

/// Returns the worst row of each workload.
fn workloads(forecast: &Forecast) -> Vec<&WorkloadForecast> {
    let mut worst = BTreeMap::new();
    for row in forecast.rows() {
        let kept = worst.entry((&row.namespace, &row.name, &row.kind)).or_insert(row);
        if row.worst_pod.rank() < kept.worst_pod.rank() {
            *kept = row;
        }
    }
    worst.into_values().collect()
}

pub fn by_itself(forecast: &Forecast) -> String {
    let mut rows = workloads(forecast);
    rows.retain(|row| row.worst_pod.outcome == Outcome::Recovers);
    let (back, coming): (Vec<&WorkloadForecast>, Vec<_>) =
        rows.into_iter().partition(|row| row.worst_pod.is_already_replaced());
    let mut parts = Vec::new();
    if !back.is_empty() {
        parts.push(format!("{} back already", count(back.len(), "workload")));
    }
    if !coming.is_empty() {
        let remaining = coming.iter().filter_map(|row| row.remaining_seconds).max();
        let when = match (remaining, coming.iter().filter_map(|row| row.worst_pod.seconds).max()) {
            (Some(left @ 1..), _) => format!("within about {left} s from now"),
            (None, Some(seconds)) => format!("within {seconds} s"),
            _ => "any moment".into(),
        };
        parts.push(format!("{} back {when}", count(coming.len(), "workload")));
    }
    if parts.is_empty() { "nothing".into() } else { parts.join(", and ") }
}

pub fn for_a_person(forecast: &Forecast) -> String {
    let rows = workloads(forecast);
    let mut tallies = Vec::new();
    for outcome in Outcome::ALL.into_iter().filter(|outcome| outcome.needs_a_person()) {
        let number = rows.iter().filter(|row| row.worst_pod.outcome == outcome).count();
        if number > 0 {
            tallies.push(format!("{number} {}", outcome.name()));
        }
    }
    let platform = forecast.platform.iter().filter(|row| row.downtime.outcome.needs_a_person());
    let roles: Vec<_> = platform.map(|row| row.role.name()).collect::<BTreeSet<_>>().into_iter().collect();
    if !roles.is_empty() {
        tallies.push(format!("the cluster's {}", roles.join(", ")));
    }
    if forecast.doubtful_volumes > 0 {
        tallies.push(format!("perhaps {}", count(forecast.doubtful_volumes, "volume")));
    }
    tallies.extend(forecast.nodes.iter().find_map(|impact| impact.takes_down).map(String::from));
    if tallies.is_empty() { "no workload".into() } else { tallies.join(", ") }
}
