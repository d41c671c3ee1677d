//! Finds the Pods that wait for each other, so that none of them comes back.

use std::collections::HashMap;

use super::WaitResolver;
use super::provider_state::ProviderState;
use crate::dependencies::{Need, NeedKind};
use crate::forecast::cause::Cause;
use crate::forecast::pod::{FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::workload_name::WorkloadName;

/// Every Pod of a cycle repeats its path, so the path of a long cycle shows only this many steps.
const STEPS_SHOWN: usize = 10;

/// A step is a waiter, and its need that leads to the next waiter.
type Step<'a> = (usize, NeedKind<'a>);

impl WaitResolver<'_> {
    /// Follows unsettled needs from a Pod until a Pod comes up twice, and marks the Pods of that cycle as stranded.
    /// Returns the waiters that it has settled.
    pub(super) fn resolve_cycle_behind(&mut self, first: usize) -> Vec<usize> {
        let mut steps: Vec<Step> = Vec::new();
        let mut places = HashMap::new();
        let mut current = first;
        while !places.contains_key(&current) {
            let is_open =
                |need: &&Need| need.is_certain && self.states[&need.provider] == ProviderState::Unsettled;
            let Some(need) = self.needs(&self.waiters[current]).find(is_open) else {
                self.waiters[current].settled =
                    Some(self.forecast(&self.waiters[current]).unwrap_or_else(PodForecast::open));
                return vec![current];
            };
            places.insert(current, steps.len());
            steps.push((current, need.kind));
            current = self.waiters_of(need.provider).next().unwrap_or(current);
        }
        let cycle = &steps[places[&current]..];
        let names: Vec<_> =
            cycle.iter().map(|&(waiter, _)| self.index.name_of(self.waiters[waiter].alone.pod)).collect();
        let remedy = cycle.iter().find_map(|(_, kind)| {
            let (NeedKind::Webhook { name } | NeedKind::BindingWebhook { name }) = kind else { return None };
            Some(Remedy::UnblockWebhook { name: (*name).into() })
        });
        let cause = Cause::Cycle { path: path(cycle, &names) };
        let final_outcome = FinalOutcome::new(Outcome::Stranded, cause, remedy.unwrap_or(Remedy::BreakCycle));
        let root = self.waiters[current].alone.pod;
        for (place, &(id, _)) in cycle.iter().enumerate() {
            let waiter = &mut self.waiters[id];
            let mut forecast = waiter.alone.forecast.clone();
            forecast.end(final_outcome.clone());
            forecast.waits_for = vec![names[(place + 1) % names.len()].clone()];
            forecast.root = Some(root);
            waiter.settled = Some(forecast);
        }
        cycle.iter().map(|&(waiter, _)| waiter).collect()
    }
}

fn path(cycle: &[Step], names: &[WorkloadName]) -> String {
    let mut path = String::new();
    for (name, (_, kind)) in names.iter().zip(cycle).take(STEPS_SHOWN) {
        path += &format!("{} → {kind} → ", name.path());
    }
    if cycle.len() > STEPS_SHOWN {
        path += &format!("{} more → ", cycle.len() - STEPS_SHOWN);
    }
    path + &names[0].path()
}
