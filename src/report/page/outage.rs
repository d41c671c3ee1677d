//! Shows the nodes that are down now, in the words of `outlive why` and of the messages.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use outlive_model::text::{clip, count, few};
use outlive_predict::{Forecast, Outcome};

use super::text::{Sentence, plain};
use super::timeline::{Timeline, in_order};
use crate::report::forecast::account::{OutageAccount, time_of_day};
use crate::report::forecast::summary::{advice, next_step, unreachable};

const MOST_BARS: usize = 60;
/// The banner must not fill a phone's screen.
const LONGEST_NAME: usize = 63;

pub struct OutageBox {
    /// Something is down now. Otherwise the nodes were drained, or their outage is over.
    pub is_ongoing: bool,
    /// All that is down now belongs to a drill that goes as planned.
    pub is_a_drill: bool,
    pub heading: String,
    /// This stays in view wherever the reader has scrolled.
    pub banner: String,
    pub accounts: Vec<AccountView>,
    pub timeline: Timeline,
}

#[derive(Default)]
pub struct AccountView {
    pub story: Vec<String>,
    pub verdict: String,
    pub next: Option<Sentence>,
    pub hosts: Vec<String>,
    pub later: Vec<Sentence>,
}

impl OutageBox {
    pub fn of(outage: &Forecast, accounts: &[OutageAccount], now: Timestamp) -> Option<OutageBox> {
        let (over, ongoing): (Vec<_>, Vec<_>) = accounts.iter().partition(|account| account.is_over);
        let names =
            |accounts: &[&OutageAccount]| few(&accounts.iter().map(|each| &each.node).collect::<Vec<_>>());
        let mut views: Vec<_> = ongoing.iter().chain(&over).map(|account| AccountView::of(account)).collect();
        let waits_without_a_node = ongoing.is_empty() && waits_outside_the_accounts(outage, accounts);
        let heading = if let Some(began) = ongoing.iter().map(|account| account.began).min() {
            format!("Now: {} down since {}", names(&ongoing), time_of_day(began, now))
        } else if waits_without_a_node {
            views.insert(0, AccountView::of_waiting_workloads(outage));
            "Now: workloads wait".into()
        } else if !over.is_empty() {
            format!("The outage is over: no workload waits for {}", names(&over))
        } else if !outage.nodes.is_empty() {
            let down: Vec<_> = outage.nodes.iter().map(|impact| &impact.name).collect();
            format!("No outage: no workload waits for {}", few(&down))
        } else {
            return None;
        };

        let is_ongoing = !ongoing.is_empty() || waits_without_a_node;
        let down_for: BTreeMap<_, _> = ongoing
            .iter()
            .map(|each| (each.node.as_str(), now.duration_since(each.began).as_secs()))
            .collect();
        let rows = if is_ongoing { in_order(outage) } else { Vec::new() };
        let banner = match ongoing.iter().max_by_key(|account| account.must_act_now) {
            Some(worst) if ongoing.len() > 1 => {
                format!("{} down. {}", count(ongoing.len(), "node"), worst.verdict())
            }
            Some(only) => format!("{} is down. {}", clip(&only.node, LONGEST_NAME), only.verdict()),
            None => heading.clone(),
        };
        Some(OutageBox {
            is_ongoing,
            is_a_drill: !ongoing.is_empty() && ongoing.iter().all(|account| account.drill_until.is_some()),
            heading: plain(heading),
            banner: plain(banner),
            accounts: views,
            timeline: Timeline::of(&rows, MOST_BARS, &down_for),
        })
    }

    pub fn steps(&self) -> impl Iterator<Item = &Sentence> {
        self.accounts.iter().flat_map(|account| account.next.iter().chain(&account.later))
    }
}

/// Workloads can wait although no node is down, for example for a webhook.
fn waits_outside_the_accounts(outage: &Forecast, accounts: &[OutageAccount]) -> bool {
    outage.unaccepted_rows().any(|row| {
        row.worst_pod.outcome != Outcome::PerNode
            && !row.worst_pod.is_already_replaced()
            && !accounts.iter().any(|account| account.node == row.node)
    })
}

impl AccountView {
    fn of(account: &OutageAccount) -> AccountView {
        let has_a_step = account.next.is_some() || account.command.is_some();
        let step = Sentence::new(account.next.as_deref().unwrap_or_default(), account.command.as_deref());
        let mut later: Vec<_> = account.later.iter().map(Sentence::split).collect();
        // The step for now already says all that a later one with the same command would.
        if later.first().is_some_and(|first| first.command.is_some() && first.command == step.command) {
            later.remove(0);
        }
        AccountView {
            story: [&account.happened]
                .into_iter()
                .chain(&account.action)
                .chain([&account.impact])
                .map(plain)
                .collect(),
            verdict: account.verdict().into(),
            next: has_a_step.then_some(step),
            hosts: account.hosts.iter().map(plain).collect(),
            later,
        }
    }

    fn of_waiting_workloads(outage: &Forecast) -> AccountView {
        let services = outage.services.iter().filter(|row| !row.accepted);
        let hosts: BTreeSet<_> = services.flat_map(|row| &row.hosts).collect();
        AccountView {
            story: vec![plain(format!("Unreachable: {}.", unreachable(outage)))],
            next: next_step(outage).map(ToString::to_string).or_else(|| advice(outage)).map(Sentence::split),
            hosts: hosts.into_iter().map(plain).collect(),
            ..AccountView::default()
        }
    }
}
