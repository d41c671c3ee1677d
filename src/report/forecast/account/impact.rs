//! Sorts what a dead node has taken down by whether it needs a person, and says that in sentences.

use std::collections::BTreeMap;

use outlive_model::ObjectKind;
use outlive_model::text::count;
use outlive_predict::{Downtime, Forecast, Outcome, PlatformRole, WorkloadForecast};

use super::fencing::Fencing;
use crate::report::forecast::addresses;

/// A sentence lists this many names, and counts the rest.
const MOST_NAMES: usize = 8;

/// The worst comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Prospect {
    StaysDown,
    /// outlive cannot tell whether it comes back, so a person must look.
    MayStayDown,
    /// outlive cannot tell whether it comes back, and a release may still bring it back.
    TooEarlyToTell,
    ComesBack,
    /// A replica does not come back by itself, but other replicas do its work.
    HasFewerReplicas,
}

#[derive(Default)]
struct Prospects(BTreeMap<String, Prospect>);

pub struct Impact<'a> {
    forecast: &'a Forecast,
    hosts: Prospects,
    /// The workloads, and what else has no host: the cluster's DNS, its control plane, or an address.
    others: Prospects,
    seconds_left: i64,
    /// The rows of the workloads that need a person now.
    pub urgent_rows: Vec<&'a WorkloadForecast>,
}

impl Prospect {
    fn of(outcome: Outcome, fencing: &Fencing) -> Prospect {
        match outcome {
            Outcome::Recovers | Outcome::PerNode => Prospect::ComesBack,
            Outcome::Stuck if fencing.is_taking_effect() => Prospect::TooEarlyToTell,
            Outcome::Unknown if fencing.still_has_time() => Prospect::TooEarlyToTell,
            Outcome::Unknown => Prospect::MayStayDown,
            Outcome::Lost | Outcome::Stranded | Outcome::Stuck => Prospect::StaysDown,
        }
    }

    fn of_workload(row: &WorkloadForecast, fencing: &Fencing) -> Prospect {
        if row.worst_pod.may_write_twice && row.worst_pod.outcome.needs_a_person() {
            return Prospect::MayStayDown;
        }
        if row.worst_pod.outcome.needs_a_person() && row.has_another_replica() {
            return Prospect::HasFewerReplicas;
        }
        Prospect::of(row.worst_pod.outcome, fencing)
    }

    fn is_urgent(self) -> bool {
        self <= Prospect::MayStayDown
    }
}

impl Prospects {
    fn add(&mut self, name: String, prospect: Prospect) {
        let known = self.0.entry(name).or_insert(prospect);
        *known = prospect.min(*known);
    }

    fn names(&self, is_wanted: impl Fn(Prospect) -> bool) -> Vec<String> {
        self.0.iter().filter(|&(_, &prospect)| is_wanted(prospect)).map(|(name, _)| name.clone()).collect()
    }
}

impl<'a> Impact<'a> {
    /// `forecast` covers one node.
    pub fn of(forecast: &'a Forecast, fencing: &Fencing) -> Impact<'a> {
        let mut impact = Impact {
            forecast,
            hosts: Prospects::default(),
            others: Prospects::default(),
            seconds_left: 0,
            urgent_rows: Vec::new(),
        };
        for row in forecast.unaccepted_rows() {
            if row.worst_pod.outcome == Outcome::PerNode || row.worst_pod.is_already_replaced() {
                continue;
            }
            let prospect = Prospect::of_workload(row, fencing);
            impact.others.add(row.workload().path(), prospect);
            impact.seconds_left = impact.seconds_left.max(row.remaining_seconds.unwrap_or(0));
            if prospect.is_urgent() {
                impact.urgent_rows.push(row);
            }
        }
        for row in forecast.platform.iter().filter(|row| !row.accepted && row.role == PlatformRole::Dns) {
            let prospect = impact.note(&row.downtime, fencing);
            impact.others.add("DNS".into(), prospect);
        }
        for row in forecast.services.iter().filter(|row| !row.accepted) {
            let prospect = impact.note(&row.downtime, fencing);
            row.hosts.iter().for_each(|host| impact.hosts.add(host.clone(), prospect));
            // A Service is named only if no workload explains why it stays down.
            if row.hosts.is_empty() && prospect.is_urgent() && impact.urgent_rows.is_empty() {
                impact.others.add(format!("Service {}/{}", row.namespace, row.name), prospect);
            }
        }
        let lost_addresses = addresses::lost(forecast);
        if !lost_addresses.is_empty() {
            impact.others.add(format!("the address {lost_addresses}"), Prospect::StaysDown);
        }
        if let Some(what) = forecast.nodes.iter().find_map(|node| node.takes_down) {
            impact.others.add(what.into(), Prospect::StaysDown);
        }
        impact
    }

    /// A cluster without a Ready node can run nothing, so its outage is not over even if no workload waits.
    pub fn note_that_no_node_is_ready(&mut self) {
        if self.is_over() {
            self.others.add("the whole cluster".into(), Prospect::StaysDown);
        }
    }

    fn note(&mut self, downtime: &Downtime, fencing: &Fencing) -> Prospect {
        self.seconds_left = self.seconds_left.max(downtime.remaining_seconds.unwrap_or(0));
        Prospect::of(downtime.outcome, fencing)
    }

    /// Hosts mean the most to a user, so they come first.
    fn names(&self, is_wanted: impl Fn(Prospect) -> bool) -> Vec<String> {
        [self.hosts.names(&is_wanted), self.others.names(&is_wanted)].concat()
    }

    pub fn hosts(&self) -> Vec<String> {
        self.hosts.names(|_| true)
    }

    pub fn stays_down(&self) -> Vec<String> {
        self.names(Prospect::is_urgent)
    }

    pub fn is_over(&self) -> bool {
        self.names(|_| true).is_empty()
    }

    pub fn is_too_early_to_tell(&self) -> bool {
        !self.names(|prospect| prospect == Prospect::TooEarlyToTell).is_empty()
    }

    pub fn sentences(&self) -> Vec<String> {
        let when = match self.seconds_left {
            0 => "any moment".into(),
            seconds => format!("in about {seconds} s"),
        };
        let mut sentences = Vec::new();
        for (prospect, lead) in [
            (Prospect::StaysDown, "Down until someone acts".to_owned()),
            (Prospect::MayStayDown, "Not known to come back safely".into()),
            (Prospect::TooEarlyToTell, "Down, and perhaps back once the release takes effect".into()),
            (Prospect::ComesBack, format!("Back without help {when}")),
            (Prospect::HasFewerReplicas, "Still working, with fewer replicas".into()),
        ] {
            let names = self.names(|each| each == prospect);
            if !names.is_empty() {
                sentences.push(format!("{lead}: {}.", name_list(&names)));
            }
        }
        if self.forecast.unchecked().any(|kind| kind == ObjectKind::Service) {
            sentences.push("outlive could not read the Services, so it cannot name the hosts.".into());
        } else if sentences.is_empty() {
            let has_accepted = self.forecast.rows().any(|row| row.accepted);
            let nothing = if has_accepted {
                "Only what you have accepted is down."
            } else {
                "No workload waits for it."
            };
            sentences.push(nothing.into());
        } else if self.hosts.0.is_empty() {
            sentences.push("No host is unreachable.".into());
        }
        if self.forecast.doubtful_volumes > 0 {
            let volumes = count(self.forecast.doubtful_volumes, "volume");
            sentences.push(format!("outlive cannot tell whether a replica is left of {volumes}."));
        }
        sentences
    }
}

pub fn name_list(names: &[String]) -> String {
    match names.split_at_checked(MOST_NAMES) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        Some(_) | None => names.join(", "),
    }
}
