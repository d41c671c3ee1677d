//! Sums up an outage in a few lines, for someone who has just been woken.

use std::collections::{BTreeMap, BTreeSet};

use outlive_model::ObjectKind;
use outlive_model::text::{count, few};
use outlive_predict::{Downtime, Forecast, Outcome, PlatformRole, Remedy, WorkloadForecast};

use super::addresses;
use super::text::{WIDTH, list, paragraph, remedy};

const UNREACHABLE: &str = "Unreachable:  ";
const DEGRADED: &str = "Degraded:     ";
const BY_ITSELF: &str = "By itself:    ";
const FOR_A_PERSON: &str = "For a person: ";
pub(super) const ACCEPTED: &str = "Accepted:     ";
const NEXT: &str = "Next:         ";

pub fn summary(forecast: &Forecast, heading: &str) -> String {
    let if_any = |lead, text: Option<String>| text.map(|text| paragraph(lead, &text)).unwrap_or_default();
    let next = match next_step(forecast) {
        Some(step) => remedy(NEXT, step),
        None => paragraph(NEXT, &advice(forecast).unwrap_or_else(|| without_advice(forecast).into())),
    };
    paragraph("", &format!("{heading}."))
        + &paragraph(UNREACHABLE, &unreachable(forecast))
        + &if_any(DEGRADED, degraded(forecast))
        + &paragraph(BY_ITSELF, &by_itself(forecast))
        + &paragraph(FOR_A_PERSON, &for_a_person(forecast))
        + &if_any(ACCEPTED, accepted(forecast))
        + &next
}

/// Returns the one remedy to try first. There is none while the control plane is down, because no command works then.
pub fn next_step(forecast: &Forecast) -> Option<&Remedy> {
    if forecast.nodes.iter().any(|impact| impact.takes_down.is_some()) {
        return None;
    }
    let rows = forecast.unaccepted_rows().chain(&forecast.elsewhere);
    let open = rows.filter(|row| row.worst_pod.outcome.needs_a_person());
    open.filter_map(|row| own_remedy(forecast, row)).min_by_key(|remedy| remedy.priority())
}

/// Returns the row's remedy, unless it asks for a change to a workload whose owner has accepted its loss.
pub(super) fn own_remedy<'a>(forecast: &Forecast, row: &'a WorkloadForecast) -> Option<&'a Remedy> {
    let is_settled = row.accepted || advice_on_an_accepted_root(forecast, row).is_some();
    row.worst_pod.remedy.as_ref().filter(|remedy| !is_settled || remedy.ends_with_a_command())
}

/// Says what to do about a workload that stays down only because it waits for an accepted one.
pub(super) fn advice_on_an_accepted_root(forecast: &Forecast, row: &WorkloadForecast) -> Option<String> {
    let Some(Remedy::RepairFirst { .. }) = row.worst_pod.remedy else { return None };
    let root = row.root_cause.as_ref()?;
    let mut all = forecast.rows().chain(&forecast.elsewhere);
    let accepted = all.find(|other| other.accepted && other.workload() == *root)?;
    Some(format!(
        "{} needs {}, which is accepted as down until {} is back. Give it another provider, or accept it too with \
         the annotation outlive.dev/on-node-loss: accept",
        row.workload().path(),
        root.path(),
        accepted.node
    ))
}

/// Says what to do where no remedy applies: about the control plane, an accepted root cause or an address.
pub fn advice(forecast: &Forecast) -> Option<String> {
    if let Some(what) = forecast.nodes.iter().find_map(|impact| impact.takes_down) {
        let nodes: Vec<_> = forecast.nodes.iter().map(|impact| &impact.name).collect();
        return Some(format!("bring {} back. Without {what}, Kubernetes replaces no Pod", few(&nodes)));
    }
    if addresses::lost(forecast).is_empty()
        && let Some(advice) =
            forecast.unaccepted_rows().find_map(|row| advice_on_an_accepted_root(forecast, row))
    {
        return Some(advice);
    }
    // An address that has others beside it must not hide a workload that needs a person.
    let is_the_worst =
        !addresses::lost(forecast).is_empty() || !forecast.outcomes().any(Outcome::needs_a_person);
    if is_the_worst { addresses::advice(forecast) } else { None }
}

fn without_advice(forecast: &Forecast) -> &'static str {
    if forecast.unaccepted_rows().any(|row| row.worst_pod.outcome.needs_a_person()) {
        "look at the causes"
    } else if forecast.doubtful_volumes > 0 {
        "read the warning on the volumes' replicas"
    } else if forecast.outcomes().any(Outcome::needs_a_person) {
        "find out why the unreachable Services have no other Ready Pod or ingress controller"
    } else if forecast.nodes.iter().any(|impact| impact.released_at.is_some()) {
        "no command is needed once the node is released, as this forecast assumes"
    } else {
        "no command is needed"
    }
}

/// Lists what keeps answering, but loses a share of its new connections. Hosts come before Services that have none.
pub fn degraded(forecast: &Forecast) -> Option<String> {
    let rows: Vec<_> = forecast.degraded.iter().filter(|row| !row.accepted).collect();
    let tail = match rows.iter().map(|row| row.seconds).max_by_key(|seconds| seconds.unwrap_or(i64::MAX))? {
        Some(seconds) => format!(": some connections fail for {seconds} s"),
        None => ": some connections fail until someone acts".into(),
    };
    let hosts: BTreeSet<_> = rows.iter().flat_map(|row| &row.hosts).cloned().collect();
    let others =
        rows.iter().filter(|row| row.hosts.is_empty()).map(|row| format!("{}/{}", row.namespace, row.name));
    let names: Vec<_> = hosts.into_iter().chain(others).collect();
    Some(list(&names, WIDTH - DEGRADED.len() - tail.len()) + &tail)
}

/// Lists the workloads and the Services that go down, and whose owners accept that.
pub fn accepted(forecast: &Forecast) -> Option<String> {
    let workloads = forecast.rows().filter(|row| row.accepted && row.worst_pod.outcome != Outcome::PerNode);
    let mut names: BTreeSet<_> = workloads.map(|row| row.workload().path()).collect();
    let services = forecast.services.iter().filter(|row| row.accepted);
    names.extend(services.map(|row| format!("{}/{}", row.namespace, row.name)));
    (!names.is_empty()).then(|| list(&Vec::from_iter(names), WIDTH - ACCEPTED.len()))
}

/// Lists what users cannot reach. Hosts mean the most to a user, so they come before Services that have no host.
pub fn unreachable(forecast: &Forecast) -> String {
    let mut away: Vec<(String, &Downtime)> = Vec::new();
    for row in forecast.platform.iter().filter(|row| !row.accepted) {
        match row.role {
            PlatformRole::Dns => away.push(("DNS".into(), &row.downtime)),
            PlatformRole::Ingress => away.push(("ingress".into(), &row.downtime)),
            PlatformRole::Webhook | PlatformRole::Storage => {}
        }
    }
    let services = forecast.services.iter().filter(|row| !row.accepted);
    let (with_hosts, mut without): (Vec<_>, Vec<_>) = services.partition(|row| !row.hosts.is_empty());
    // The Service of DNS or of an ingress controller is listed already, by its role.
    without.retain(|row| {
        !forecast.platform.iter().any(|each| Some(each.role) == row.role && each.downtime == row.downtime)
    });
    away.extend(with_hosts.iter().flat_map(|row| row.hosts.iter().map(|host| (host.clone(), &row.downtime))));
    away.extend(without.iter().map(|row| (format!("{}/{}", row.namespace, row.name), &row.downtime)));
    if away.is_empty() {
        return if forecast.unchecked().any(|kind| kind == ObjectKind::Service) {
            "not known, because the Services were not read".into()
        } else if forecast.services.is_empty() {
            "no Service".into()
        } else {
            "only what is accepted".into()
        };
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
            if longest > 0 { format!(" for up to about {longest} s") } else { " for a moment".into() },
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

/// Returns the worst row of each workload that is not accepted.
fn workloads(forecast: &Forecast) -> Vec<&WorkloadForecast> {
    let mut worst = BTreeMap::new();
    for row in forecast.unaccepted_rows() {
        let kept = worst.entry((&row.namespace, &row.name, &row.kind)).or_insert(row);
        if row.worst_pod.rank() < kept.worst_pod.rank() {
            *kept = row;
        }
    }
    worst.into_values().collect()
}

pub fn by_itself(forecast: &Forecast) -> String {
    let mut rows = workloads(forecast);
    let is_any_waiting = rows.iter().any(|row| row.worst_pod.outcome.needs_a_person());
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
            (None, Some(seconds)) => format!("within about {seconds} s"),
            _ => "any moment".into(),
        };
        parts.push(format!("{} back {when}", count(coming.len(), "workload")));
    }
    if !parts.is_empty() {
        parts.join(", and ")
    } else if is_any_waiting {
        "no workload is expected back without help".into()
    } else {
        "no workload has to move".into()
    }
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
    let platform =
        forecast.platform.iter().filter(|row| !row.accepted && row.downtime.outcome.needs_a_person());
    let roles: Vec<_> = platform.map(|row| row.role.name()).collect::<BTreeSet<_>>().into_iter().collect();
    if !roles.is_empty() {
        tallies.push(format!("the cluster's {}", roles.join(", ")));
    }
    let lost_addresses = addresses::lost(forecast);
    if !lost_addresses.is_empty() {
        tallies.push(format!("the address {lost_addresses}"));
    }
    if forecast.doubtful_volumes > 0 {
        tallies.push(format!("perhaps {}", count(forecast.doubtful_volumes, "volume")));
    }
    tallies.extend(forecast.nodes.iter().find_map(|impact| impact.takes_down).map(String::from));
    let services =
        forecast.services.iter().filter(|row| !row.accepted && row.downtime.outcome.needs_a_person()).count();
    if tallies.is_empty() && services > 0 {
        tallies.push(count(services, "Service"));
    }
    if tallies.is_empty() { "no workload".into() } else { tallies.join(", ") }
}
