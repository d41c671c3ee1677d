//! Delays each Pod until what it needs is back. This also finds the Pods that stall on healthy nodes, and the cycles.
//!
//! Every Pod that is down starts unsettled, which means that its forecast is not known yet. A Pod is settled once all
//! its needs are. A need is settled once one Pod of its provider is. A Pod that stays unsettled is part of a cycle, or
//! waits for one.

mod cycle;
mod provider_state;
mod takeover;
mod wait;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use provider_state::ProviderState;
pub use takeover::{Takeover, lease_takeover, takeover};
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

struct WaitResolver<'a> {
    index: &'a ClusterIndex<'a>,
    outage: &'a Outage,
    waiters: Vec<Waiter>,
    of_pod: HashMap<usize, usize>,
    /// This maps each provider that is down to the dead node that causes it.
    down: BTreeMap<usize, String>,
    /// This has the state of each provider that is down, or that a waiter needs.
    states: HashMap<usize, ProviderState>,
    /// This maps a provider to the waiters that need it.
    needed_by: HashMap<usize, Vec<usize>>,
}

pub fn settle(index: &ClusterIndex, outage: &Outage, affected_pods: Vec<AffectedPod>) -> ResolvedOutage {
    let mut waiting = WaitResolver {
        index,
        outage,
        waiters: Vec::new(),
        of_pod: HashMap::new(),
        down: BTreeMap::new(),
        states: HashMap::new(),
        needed_by: HashMap::new(),
    };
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
    waiting.note_providers();
    waiting.settle_from((0..waiting.waiters.len()).collect());
    for id in 0..waiting.waiters.len() {
        while waiting.waiters[id].settled.is_none() {
            let cycle = waiting.resolve_cycle_behind(id);
            let woken = waiting.update_providers_of(&cycle);
            waiting.settle_from(woken);
        }
    }

    let mut settled = ResolvedOutage {
        affected_pods: Vec::new(),
        stalled: Vec::new(),
        down: Vec::new(),
        delays: CreationDelays::new(),
    };
    for (&provider, node) in &waiting.down {
        if let ProviderState::Back(back) = &waiting.states[&provider] {
            settled.down.push(DownProvider { provider, node: node.clone(), back: back.clone() });
        }
    }
    for waiter in &waiting.waiters {
        let Some(forecast) = &waiter.settled else { continue };
        if is_created_late(&waiter.alone.forecast, forecast) {
            settled.delays.insert(waiter.alone.pod, forecast.seconds);
        }
    }
    for Waiter { alone, stage, settled: forecast } in waiting.waiters {
        let mut affected =
            AffectedPod { forecast: forecast.unwrap_or(alone.forecast), pod: alone.pod, node: alone.node };
        if let Some(Takeover { lease, seconds, .. }) = takeover(index, outage, affected.pod) {
            let cause = if outage.control_plane_down.is_some() {
                Cause::LeaseCannotMove { lease }
            } else {
                Cause::StandbyWaitsForLease { lease, seconds }
            };
            affected.forecast.causes.insert(0, cause);
        }
        if stage == PodStage::Running {
            settled.stalled.push(affected);
        } else {
            settled.affected_pods.push(affected);
        }
    }
    settled.affected_pods.append(&mut over);
    settled
}

impl ResolvedOutage {
    /// Restores the causes for which the `first` simulation delayed a Pod's creation.
    ///
    /// In the second simulation, the Pod's own time includes that delay. If the Pod then needs some seconds for its
    /// volumes, the wait no longer seems to matter.
    pub fn with_causes_of_delays(mut self, first: &ResolvedOutage) -> ResolvedOutage {
        let delayed = first.affected_pods.iter().filter(|each| first.delays.contains_key(&each.pod));
        let delayed: HashMap<_, _> = delayed.map(|each| (each.pod, &each.forecast)).collect();
        for AffectedPod { pod, forecast, .. } in &mut self.affected_pods {
            if let Some(earlier) = delayed.get(pod)
                && forecast.outcome == Outcome::Recovers
                && forecast.root.is_none()
                && !forecast.causes.iter().any(blocks_creation)
            {
                forecast.causes.extend(earlier.causes.iter().filter(|cause| blocks_creation(cause)).cloned());
                forecast.root = earlier.root;
            }
        }
        self
    }
}

fn blocks_creation(cause: &Cause) -> bool {
    matches!(
        cause,
        Cause::WaitsForWebhook { .. } | Cause::WaitsForOrdinal { .. } | Cause::WaitsForOperator { .. }
    )
}

/// Returns whether a wait for a webhook, a lower ordinal or an operator has changed the Pod's time of recovery.
fn is_created_late(alone: &PodForecast, settled: &PodForecast) -> bool {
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
        // A provider that was found up is looked at again only when one more of its Pods stalls.
        let mut checked = HashSet::new();
        while let Some((provider, node)) = touched.pop() {
            if self.down.contains_key(&provider) || !checked.insert(provider) || self.is_up(provider) {
                continue;
            }
            for &pod in &graph.providers[provider].clients {
                let runs = index.node_of[pod].is_some_and(|node| self.outage.is_alive(index, node));
                if runs && !index.pod(pod).is_terminating() && !self.of_pod.contains_key(&pod) {
                    let forecast = PodForecast { outcome: Outcome::Recovers, ..PodForecast::open() };
                    self.add(AffectedPod { pod, node: node.clone(), forecast }, PodStage::Running);
                    for &provided in graph.provided_by_pod(pod) {
                        checked.remove(&provided);
                        touched.push((provided, node.clone()));
                    }
                }
            }
            self.down.insert(provider, node);
        }
    }

    fn note_providers(&mut self) {
        for id in 0..self.waiters.len() {
            for need in self.needs(&self.waiters[id]) {
                self.needed_by.entry(need.provider).or_default().push(id);
            }
        }
        let providers = self.needed_by.keys().chain(self.down.keys());
        self.states = providers.map(|&provider| (provider, self.current_state(provider))).collect();
    }

    fn needs(&self, waiter: &Waiter) -> impl Iterator<Item = &'a Need<'a>> + use<'a> {
        let stage = waiter.stage;
        // No need can make one of these outcomes better or worse.
        let is_final =
            matches!(waiter.alone.forecast.outcome, Outcome::Lost | Outcome::Stranded | Outcome::PerNode);
        let needs = if is_final { &[] } else { self.index.dependencies.needs_of(waiter.alone.pod) };
        let is_bound = stage != PodStage::Creation && self.index.node_of[waiter.alone.pod].is_some();
        let is_promotion = wait::is_promotion(&waiter.alone.forecast);
        needs.iter().filter(move |need| {
            if is_promotion {
                return matches!(need.kind, NeedKind::Operator { .. } | NeedKind::StorageQuorum { .. });
            }
            need.kind.stage() >= stage && !(is_bound && matches!(need.kind, NeedKind::BindingWebhook { .. }))
        })
    }

    /// Forecasts these waiters, then those that need them, and so on until nothing changes.
    ///
    /// Each round settles a Pod or finds an earlier time for it, so one round for each Pod is enough.
    fn settle_from(&mut self, mut woken: BTreeSet<usize>) {
        for _ in 0..=self.waiters.len() {
            let mut changed = Vec::new();
            for id in woken {
                let waiter = &self.waiters[id];
                let last_cause = waiter.settled.as_ref().and_then(|forecast| forecast.causes.last());
                if !matches!(last_cause, Some(Cause::Cycle { .. }))
                    && let Some(forecast) = self.forecast(waiter)
                    && waiter.settled.as_ref() != Some(&forecast)
                {
                    self.waiters[id].settled = Some(forecast);
                    changed.push(id);
                }
            }
            if changed.is_empty() {
                return;
            }
            woken = self.update_providers_of(&changed);
        }
    }

    /// Updates the state of what these waiters provide. Returns the waiters that need a provider whose state changed.
    fn update_providers_of(&mut self, changed: &[usize]) -> BTreeSet<usize> {
        let graph = &self.index.dependencies;
        let provided = changed.iter().flat_map(|&id| graph.provided_by_pod(self.waiters[id].alone.pod));
        let mut woken = BTreeSet::new();
        for provider in provided.copied().collect::<BTreeSet<_>>() {
            if self.states.get(&provider).is_none_or(|state| *state == ProviderState::Up) {
                continue;
            }
            let state = self.current_state(provider);
            if self.states[&provider] != state {
                self.states.insert(provider, state);
                woken.extend(self.needed_by.get(&provider).into_iter().flatten());
            }
        }
        woken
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
            let node = &waiter.alone.node;
            let is_from_a_release = |cause: &Cause| {
                matches!(cause, Cause::FreedByRelease { .. } | Cause::EvictedByRelease { .. })
            };
            let lacks_its_release = forecast.causes.iter().any(is_from_a_release)
                && self.index.cluster.node(node).is_some_and(|node| !node.is_released());
            let remedy = if lacks_its_release {
                Remedy::Release { node: node.clone() }
            } else {
                Remedy::ListPods { namespace }
            };
            forecast.end(FinalOutcome::new(Outcome::Unknown, Cause::Overdue, remedy));
        }
        Some(forecast)
    }
}
