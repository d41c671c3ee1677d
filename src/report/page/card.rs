//! Sums up the loss of a node in a few lines, which show how the node differs from the others.

use std::collections::BTreeSet;

use outlive_model::text::count;
use outlive_predict::{Forecast, Outcome};

use super::badge::Badge;
use super::text::plain;
use crate::doctor::NodeVerdict;
use crate::report::doctor::last_drill;
use crate::report::forecast::summary::accepted;

pub struct Card {
    pub badge: Badge,
    pub facts: Vec<String>,
}

impl Card {
    /// Where the site's verdict covers the node, that verdict decides whether the card is green.
    pub fn of(forecast: &Forecast, verdict: Option<&NodeVerdict>) -> Card {
        let own = badge_of_forecast(forecast);
        let green = |text| Badge { text, ..Badge::new(Outcome::Recovers, None, true) };
        let late = |text| Badge { text, ..Badge::new(Outcome::Stuck, None, false) };
        let needs_a_person = forecast.outcomes().any(Outcome::needs_a_person);
        let badge = match verdict {
            None => own,
            Some(NodeVerdict { ready: true, last_drill: Some(last), .. }) if !last.passed => {
                late("failed its drill".into())
            }
            Some(NodeVerdict { ready: true, seconds: Some(seconds @ 1..), .. }) => {
                green(format!("all back at {seconds} s"))
            }
            Some(NodeVerdict { ready: true, .. }) if needs_a_person => green("all keep serving".into()),
            Some(NodeVerdict { ready: true, .. }) => green(own.text),
            Some(NodeVerdict { seconds: Some(seconds @ 1..), .. }) => late(format!("too slow: {seconds} s")),
            Some(_) if needs_a_person || !forecast.unread.is_empty() => own,
            Some(_) => Badge::new(Outcome::Unknown, None, false),
        };
        let mut facts = facts(forecast);
        facts.extend(verdict.and_then(|verdict| verdict.last_drill.as_ref()).map(last_drill));
        Card { badge, facts }
    }
}

fn facts(forecast: &Forecast) -> Vec<String> {
    let mut facts = Vec::new();
    let mut down: Vec<String> =
        forecast.nodes.iter().filter_map(|impact| impact.takes_down).take(1).map(String::from).collect();
    let platform = forecast.platform.iter().filter(|row| !row.accepted);
    down.extend(platform.map(|row| row.role.name().to_owned()).collect::<BTreeSet<_>>());
    let hosts: BTreeSet<_> =
        forecast.services.iter().filter(|row| !row.accepted).flat_map(|row| &row.hosts).collect();
    if !hosts.is_empty() {
        down.push(count(hosts.len(), "host"));
    }
    if !down.is_empty() {
        facts.push(format!("down: {}", down.join(", ")));
    }
    for outcome in Outcome::ALL.into_iter().filter(|&outcome| outcome != Outcome::PerNode) {
        let rows: Vec<_> =
            forecast.unaccepted_rows().filter(|row| row.worst_pod.outcome == outcome).collect();
        let Some(first) = rows.first() else { continue };
        facts.push(if outcome.needs_a_person() {
            let more = if rows.len() > 1 { format!(" and {} more", rows.len() - 1) } else { String::new() };
            plain(format!("{}: {}{more}", outcome.name(), first.workload().path()))
        } else {
            format!("{} back without help", count(rows.len(), "workload"))
        });
    }
    facts
}

/// The badge is green only if nothing goes down, and every kind could be read.
fn badge_of_forecast(forecast: &Forecast) -> Badge {
    let with = |outcome, serving, text: String| Badge { text, ..Badge::new(outcome, None, serving) };
    let away = forecast
        .unaccepted_rows()
        .filter(|row| !row.serving && !row.worst_pod.is_already_replaced())
        .filter_map(|row| row.standby_seconds.or(row.worst_pod.seconds));
    let longest = away
        .chain(forecast.services.iter().filter(|row| !row.accepted).filter_map(|row| row.downtime.seconds))
        .max();
    match (forecast.outcomes().min().filter(|outcome| outcome.needs_a_person()), longest) {
        (Some(Outcome::Unknown), _) => with(Outcome::Unknown, false, "not known".into()),
        (Some(outcome), _) => with(outcome, false, "needs a person".into()),
        (None, Some(seconds)) => with(Outcome::Recovers, false, format!("all back at {seconds} s")),
        (None, None) if !forecast.unread.is_empty() => {
            with(Outcome::Unknown, false, "not all was checked".into())
        }
        (None, None) if accepted(forecast).is_some() => {
            with(Outcome::Recovers, true, "only what is accepted goes away".into())
        }
        (None, None) => with(Outcome::Recovers, true, "nothing goes away".into()),
    }
}
