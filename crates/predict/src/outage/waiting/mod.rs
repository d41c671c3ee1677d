//! Delays each Pod until what it needs is back. This also finds the Pods that stall on healthy nodes, and the cycles.
//!
//! Every Pod that is down starts unsettled, which means that its forecast is not known yet. A Pod is settled once all
//! its needs are. A need is settled once one Pod of its provider is. A Pod that stays unsettled is part of a cycle, or
//! waits for one.

mod wait;

use std::collections::{BTreeMap, HashMap};

pub use wait::Recovery;

use crate::dependencies::{Need, NeedKind, PodStage};
use crate::forecast::cause::Cause;
use crate::forecast::pod::{AffectedPod, FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::simulation::CreationDelays;

/// If a recovery is later than this, something that is not modelled must be in its way.
pub const OVERDUE_SECONDS: i64 = 60;

pub struct ResolvedOutage {
    pub affected_pods: Vec<AffectedPod>,
    /// These Pods run on healthy nodes, but stall because something that they need is down.
    pub stalled: Vec<AffectedPod>,
    pub down: Vec<DownProvider>,
    pub delays: CreationDelays,
}

/// This provider is down because of the dead `node`.
pub struct DownProvider {
    pub provider: usize,
    pub node: String,
    pub back: Recovery,
}

struct Waiter {
    /// This holds the forecast that the Pod would have if it needed nothing.
    alone: AffectedPod,
    /// Only the needs of this stage and of later stages count.
    stage: PodStage,
    settled: Option<PodForecast>,
}

enum ProviderState {
    Up,
    Back(Recovery),
    Unsettled,
}

struct WaitResolver<'a> {
    index: &'a ClusterIndex<'a>,
    outage: &'a Outage,
    waiters: Vec<Waiter>,
    of_pod: HashMap<usize, usize>,
    /// This maps each provider that is down to the dead node that causes it.
    down: BTreeMap<usize, String>,
}

pub fn settle(index: &ClusterIndex, outage: &Outage, affected_pods: Vec<AffectedPod>) -> ResolvedOutage {
    let mut waiting =
        WaitResolver { index, outage, waiters: Vec::new(), of_pod: HashMap::new(), down: BTreeMap::new() };
    let (mut over, open): (Vec<_>, Vec<_>) =
        affected_pods.into_iter().partition(|each| each.forecast.is_already_replaced());
    for affected in open {
        let stage = if outage.failure_of(index, affected.pod).is_some() {
            PodStage::Creation
        } else {
            PodStage::Start
        };
        waiting.add(affected, stage);
    }
    waiting.find_stalled_pods();
    waiting.settle_all();
    while let Some(first) = waiting.waiters.iter().position(|waiter| waiter.settled.is_none()) {
        waiting.resolve_cycle_behind(first);
        waiting.settle_all();
    }

    let mut settled = ResolvedOutage {
        affected_pods: Vec::new(),
        stalled: Vec::new(),
        down: Vec::new(),
        delays: CreationDelays::new(),
    };
    for (&provider, node) in &waiting.down {
        if let ProviderState::Back(back) = waiting.state(provider) {
            settled.down.push(DownProvider { provider, node: node.clone(), back });
        }
    }
    for waiter in &waiting.waiters {
        let Some(forecast) = &waiter.settled else { continue };
        if is_created_late(&waiter.alone.forecast, forecast) {
            settled.delays.insert(waiter.alone.pod, forecast.seconds);
        }
    }
    for Waiter { alone, stage, settled: forecast } in waiting.waiters {
        let affected =
            AffectedPod { forecast: forecast.unwrap_or(alone.forecast), pod: alone.pod, node: alone.node };
        if stage == PodStage::Running {
            settled.stalled.push(affected);
        } else {
            settled.affected_pods.push(affected);
        }
    }
    settled.affected_pods.append(&mut over);
    settled
}

/// Returns whether a wait for a webhook or for a lower ordinal has changed the Pod's time of recovery.
fn is_created_late(alone: &PodForecast, settled: &PodForecast) -> bool {
    let blocks_creation =
        |cause: &Cause| matches!(cause, Cause::WaitsForWebhook { .. } | Cause::WaitsForOrdinal { .. });
    settled.causes.iter().any(blocks_creation) && settled.seconds != alone.seconds
}

impl<'a> WaitResolver<'a> {
    fn add(&mut self, alone: AffectedPod, stage: PodStage) {
        self.of_pod.entry(alone.pod).or_insert(self.waiters.len());
        self.waiters.push(Waiter { alone, stage, settled: None });
    }

    /// Finds the providers that go down, and the Pods on live nodes that stall without them.
    fn find_stalled_pods(&mut self) {
        let (index, graph) = (self.index, &self.index.dependencies);
        let mut touched: Vec<(usize, String)> = Vec::new();
        for &node in self.outage.failures.keys() {
            touched.extend(
                graph.provided_by_node(node).iter().map(|&each| (each, index.node(node).name().into())),
            );
        }
        for Waiter { alone, .. } in &self.waiters {
            touched.extend(graph.provided_by_pod(alone.pod).iter().map(|&each| (each, alone.node.clone())));
        }
        while let Some((provider, node)) = touched.pop() {
            if self.down.contains_key(&provider) || self.is_up(provider) {
                continue;
            }
            for &pod in &graph.providers[provider].clients {
                let runs = index.node_of[pod].is_some_and(|node| self.outage.is_alive(index, node));
                if runs && !index.pod(pod).is_terminating() && !self.of_pod.contains_key(&pod) {
                    let forecast = PodForecast { outcome: Outcome::Recovers, ..PodForecast::open() };
                    self.add(AffectedPod { pod, node: node.clone(), forecast }, PodStage::Running);
                    touched.extend(graph.provided_by_pod(pod).iter().map(|&each| (each, node.clone())));
                }
            }
            self.down.insert(provider, node);
        }
    }

    fn is_up(&self, provider: usize) -> bool {
        let mut nodes = self.index.dependencies.providers[provider].nodes.iter();
        nodes.any(|&node| self.outage.is_alive(self.index, node)) || self.answering(provider).next().is_some()
    }

    fn answering(&self, provider: usize) -> impl Iterator<Item = usize> {
        let provider = &self.index.dependencies.providers[provider];
        provider.pods.iter().copied().filter(move |&pod| {
            let stalls =
                self.of_pod.get(&pod).is_some_and(|&waiter| self.waiters[waiter].stage == PodStage::Running);
            self.outage.serves(self.index, pod)
                && !stalls
                && !(provider.service.is_some() && self.outage.lacks_its_majority(self.index, pod))
        })
    }

    fn waiters_of(&self, provider: usize) -> impl Iterator<Item = usize> {
        self.index.dependencies.providers[provider]
            .pods
            .iter()
            .filter_map(|pod| self.of_pod.get(pod).copied())
    }

    fn state(&self, id: usize) -> ProviderState {
        if self.is_up(id) {
            return ProviderState::Up;
        }
        let provider = &self.index.dependencies.providers[id];
        if let Some(&node) = provider.nodes.iter().max_by_key(|node| self.outage.failures.contains_key(node))
        {
            return ProviderState::Back(Recovery::with_node(node));
        }
        let waiters: Vec<_> = self.waiters_of(id).map(|waiter| &self.waiters[waiter]).collect();
        let Some(first) = waiters.first() else { return ProviderState::Back(Recovery::never_known()) };
        let returns = waiters.iter().filter_map(|waiter| {
            Some(Recovery::of(self.index, self.outage, &waiter.alone, waiter.settled.as_ref()?))
        });
        // One member is not enough for a majority, so in that case the last member to recover decides.
        let needs_all =
            provider.service.is_some() && self.outage.lacks_its_majority(self.index, first.alone.pod);
        let deciding =
            if needs_all { returns.min_by_key(Recovery::rank) } else { returns.max_by_key(Recovery::rank) };
        deciding.map_or(ProviderState::Unsettled, ProviderState::Back)
    }

    /// Works like `state`. But a webhook that came back during the outage counts as `Back`, because the controllers
    /// that it refused are still in their back-off.
    fn state_for(&self, need: &Need) -> ProviderState {
        let state = self.state(need.provider);
        let (ProviderState::Up, NeedKind::Webhook { .. }, Some(clock)) =
            (&state, need.kind, self.outage.clock)
        else {
            return state;
        };
        let oldest = self.answering(need.provider).map(|pod| self.index.pod(pod).created()).min().flatten();
        match oldest.map(|created| created.as_second() - clock.began) {
            Some(at @ 1..) if need.is_certain => ProviderState::Back(Recovery::seen_at(at)),
            _ => ProviderState::Up,
        }
    }

    fn needs(&self, waiter: &Waiter) -> impl Iterator<Item = &'a Need<'a>> + use<'a> {
        let stage = waiter.stage;
        // No need can make one of these outcomes better or worse.
        let is_final =
            matches!(waiter.alone.forecast.outcome, Outcome::Lost | Outcome::Stranded | Outcome::PerNode);
        let needs = if is_final { &[] } else { self.index.dependencies.needs_of(waiter.alone.pod) };
        needs.iter().filter(move |need| need.kind.stage() >= stage)
    }

    /// Each round settles a Pod or finds an earlier time for it, so one round for each Pod is enough.
    fn settle_all(&mut self) {
        for _ in 0..=self.waiters.len() {
            let mut has_changed = false;
            for id in 0..self.waiters.len() {
                let waiter = &self.waiters[id];
                let is_closed = waiter.settled.as_ref().is_some_and(|forecast| {
                    self.needs(waiter).next().is_none()
                        || matches!(forecast.causes.last(), Some(Cause::Cycle { .. }))
                });
                if !is_closed
                    && let Some(forecast) = self.forecast(waiter)
                    && waiter.settled.as_ref() != Some(&forecast)
                {
                    self.waiters[id].settled = Some(forecast);
                    has_changed = true;
                }
            }
            if !has_changed {
                return;
            }
        }
    }

    /// Returns the Pod's forecast with its waits, or `None` while one of its needs is unsettled.
    fn forecast(&self, waiter: &Waiter) -> Option<PodForecast> {
        let mut forecast = waiter.alone.forecast.clone();
        for need in self.needs(waiter) {
            let back = match self.state_for(need) {
                ProviderState::Up => continue,
                ProviderState::Back(back) => back,
                ProviderState::Unsettled if need.is_certain => return None,
                ProviderState::Unsettled => Recovery::never_known(),
            };
            wait::add(self.index, self.outage, &waiter.alone, &mut forecast, need, &back);
        }
        let since = self.outage.since(self.index, &waiter.alone.node);
        let lateness = self
            .outage
            .age()
            .zip(forecast.seconds)
            .map(|(age, seconds)| (age - since).saturating_sub(seconds));
        if waiter.stage != PodStage::Running
            && lateness.is_some_and(|late| late > OVERDUE_SECONDS + forecast.margin_seconds)
        {
            let namespace = self.index.pod(waiter.alone.pod).namespace().into();
            forecast.end(FinalOutcome::new(Outcome::Unknown, Cause::Overdue, Remedy::ListPods { namespace }));
        }
        Some(forecast)
    }

    /// Follows unsettled needs from a Pod until a Pod comes up twice, and marks the Pods of that cycle as stranded.
    fn resolve_cycle_behind(&mut self, first: usize) {
        let mut steps: Vec<(usize, NeedKind)> = Vec::new();
        let mut current = first;
        while steps.iter().all(|&(waiter, _)| waiter != current) {
            let is_open = |need: &&Need| {
                need.is_certain && matches!(self.state(need.provider), ProviderState::Unsettled)
            };
            let Some(need) = self.needs(&self.waiters[current]).find(is_open) else {
                self.waiters[current].settled =
                    Some(self.forecast(&self.waiters[current]).unwrap_or_else(PodForecast::open));
                return;
            };
            steps.push((current, need.kind));
            current = self.waiters_of(need.provider).next().unwrap_or(current);
        }
        let cycle: Vec<_> = steps.into_iter().skip_while(|&(waiter, _)| waiter != current).collect();
        let names: Vec<_> =
            cycle.iter().map(|&(waiter, _)| self.index.name_of(self.waiters[waiter].alone.pod)).collect();
        let mut path = String::new();
        for (name, (_, kind)) in names.iter().zip(&cycle) {
            path += &format!("{} → {kind} → ", name.path());
        }
        path += &names[0].path();
        let remedy = cycle.iter().find_map(|(_, kind)| {
            let NeedKind::Webhook { name } = kind else { return None };
            Some(Remedy::UnblockWebhook { name: (*name).into() })
        });
        let final_outcome =
            FinalOutcome::new(Outcome::Stranded, Cause::Cycle { path }, remedy.unwrap_or(Remedy::BreakCycle));
        let root = self.waiters[current].alone.pod;
        for (place, &(id, _)) in cycle.iter().enumerate() {
            let waiter = &mut self.waiters[id];
            let mut forecast = waiter.alone.forecast.clone();
            forecast.end(final_outcome.clone());
            forecast.waits_for = vec![names[(place + 1) % names.len()].clone()];
            forecast.root = Some(root);
            waiter.settled = Some(forecast);
        }
    }
}
