//! Follows an outage through what Pods need of each other: who stalls, who waits, and who waits in a circle.
//!
//! Every Pod that is down starts unsettled. One is settled as soon as each of its needs is, and a need as soon as one
//! of its provider's Pods is. What stays unsettled is in a circle, or behind one.

mod wait;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use wait::Return;

use crate::dependencies::{Need, NeedKind, Stage};
use crate::forecast::cause::Cause;
use crate::forecast::pod::{AffectedPod, FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::simulation::Delays;

/// How late a recovery may be before something that is not modelled must be in its way.
pub const OVERDUE: i64 = 60;

pub struct Settled {
    pub casualties: Vec<AffectedPod>,
    /// Pods on live nodes, each under the dead node that it is down for.
    pub stalled: Vec<AffectedPod>,
    /// The providers that the outage takes, each with that node.
    pub down: Vec<(usize, String, Return)>,
    pub delays: Delays,
}

struct Waiter {
    /// With the fate that it would have alone.
    alone: AffectedPod,
    /// Which of its needs count.
    stage: Stage,
    settled: Option<PodForecast>,
}

enum State {
    Up,
    Back(Return),
    Unsettled,
}

struct Waiting<'a> {
    index: &'a ClusterIndex<'a>,
    outage: &'a Outage,
    waiters: Vec<Waiter>,
    of_pod: HashMap<usize, usize>,
    /// Each with the node that it is down for.
    down: BTreeMap<usize, String>,
}

pub fn settle(index: &ClusterIndex, outage: &Outage, casualties: Vec<AffectedPod>) -> Settled {
    let mut waiting =
        Waiting { index, outage, waiters: Vec::new(), of_pod: HashMap::new(), down: BTreeMap::new() };
    let (mut over, open): (Vec<_>, Vec<_>) =
        casualties.into_iter().partition(|each| each.fate.is_already_replaced());
    for casualty in open {
        let stage =
            if outage.death_of(index, casualty.pod).is_some() { Stage::Creation } else { Stage::Start };
        waiting.add(casualty, stage);
    }
    waiting.spread();
    waiting.settle_all();
    while let Some(first) = waiting.waiters.iter().position(|waiter| waiter.settled.is_none()) {
        waiting.close_the_circle_behind(first);
        waiting.settle_all();
    }

    let mut settled =
        Settled { casualties: Vec::new(), stalled: Vec::new(), down: Vec::new(), delays: Delays::new() };
    for (&provider, node) in &waiting.down {
        if let State::Back(back) = waiting.state(provider) {
            settled.down.push((provider, node.clone(), back));
        }
    }
    for waiter in &waiting.waiters {
        settled.delays.extend(waiting.delay(waiter).map(|delay| (waiter.alone.pod, delay)));
    }
    for Waiter { alone, stage, settled: fate } in waiting.waiters {
        let casualty = AffectedPod { fate: fate.unwrap_or(alone.fate), pod: alone.pod, node: alone.node };
        if stage == Stage::Running { &mut settled.stalled } else { &mut settled.casualties }.push(casualty);
    }
    settled.casualties.append(&mut over);
    settled
}

impl<'a> Waiting<'a> {
    fn add(&mut self, alone: AffectedPod, stage: Stage) {
        self.of_pod.entry(alone.pod).or_insert(self.waiters.len());
        self.waiters.push(Waiter { alone, stage, settled: None });
    }

    /// Finds the providers that go down, and the Pods on live nodes that stall without them.
    fn spread(&mut self) {
        let (index, site) = (self.index, &self.index.dependencies);
        let mut touched: Vec<(usize, String)> = Vec::new();
        for &node in self.outage.deaths.keys() {
            touched.extend(
                site.provided_by_node(node).iter().map(|&each| (each, index.node(node).name().into())),
            );
        }
        for Waiter { alone, .. } in &self.waiters {
            touched.extend(site.provided_by_pod(alone.pod).iter().map(|&each| (each, alone.node.clone())));
        }
        while let Some((provider, node)) = touched.pop() {
            if self.down.contains_key(&provider) || self.is_up(provider) {
                continue;
            }
            for &pod in &site.providers[provider].clients {
                let runs = index.node_of[pod].is_some_and(|node| self.outage.is_alive(index, node));
                if runs && !index.pod(pod).is_terminating() && !self.of_pod.contains_key(&pod) {
                    let fate = PodForecast { outcome: Outcome::Recovers, ..PodForecast::open() };
                    self.add(AffectedPod { pod, node: node.clone(), fate }, Stage::Running);
                    touched.extend(site.provided_by_pod(pod).iter().map(|&each| (each, node.clone())));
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
                self.of_pod.get(&pod).is_some_and(|&waiter| self.waiters[waiter].stage == Stage::Running);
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

    fn state(&self, id: usize) -> State {
        if self.is_up(id) {
            return State::Up;
        }
        let provider = &self.index.dependencies.providers[id];
        if let Some(&node) = provider.nodes.iter().max_by_key(|node| self.outage.deaths.contains_key(node)) {
            return State::Back(Return::with_node(node));
        }
        let waiters: Vec<_> = self.waiters_of(id).map(|waiter| &self.waiters[waiter]).collect();
        let Some(first) = waiters.first() else { return State::Back(Return::never_known()) };
        let returns = waiters.iter().filter_map(|waiter| {
            Some(Return::of(self.index, self.outage, &waiter.alone, waiter.settled.as_ref()?))
        });
        // One member is not enough for a majority, so then the last counts.
        let needs_all =
            provider.service.is_some() && self.outage.lacks_its_majority(self.index, first.alone.pod);
        let deciding =
            if needs_all { returns.min_by_key(Return::rank) } else { returns.max_by_key(Return::rank) };
        deciding.map_or(State::Unsettled, State::Back)
    }

    /// As `state`, and for a webhook that came back during the outage, when: its callers still pause.
    fn state_for(&self, need: &Need) -> State {
        let state = self.state(need.provider);
        let (State::Up, NeedKind::Webhook { .. }, Some(clock)) = (&state, need.what, self.outage.clock)
        else {
            return state;
        };
        let oldest = self.answering(need.provider).map(|pod| self.index.pod(pod).created()).min().flatten();
        match oldest.map(|created| created.as_second() - clock.began) {
            Some(at @ 1..) if need.is_certain => State::Back(Return::seen_at(at)),
            _ => State::Up,
        }
    }

    fn needs(&self, waiter: &Waiter) -> impl Iterator<Item = &'a Need<'a>> + use<'a> {
        let stage = waiter.stage;
        // Nothing that it needs makes any of these better or worse.
        let is_final =
            matches!(waiter.alone.fate.outcome, Outcome::Lost | Outcome::Stranded | Outcome::PerNode);
        let needs = if is_final { &[] } else { self.index.dependencies.needs_of(waiter.alone.pod) };
        needs.iter().filter(move |need| need.what.stage() >= stage)
    }

    /// Each round settles a Pod or finds it an earlier time, so there is no use in more rounds than Pods.
    fn settle_all(&mut self) {
        for _ in 0..=self.waiters.len() {
            let mut has_changed = false;
            for id in 0..self.waiters.len() {
                let waiter = &self.waiters[id];
                let is_closed = waiter.settled.as_ref().is_some_and(|fate| {
                    self.needs(waiter).next().is_none()
                        || matches!(fate.causes.last(), Some(Cause::Circle { .. }))
                });
                if !is_closed
                    && let Some(fate) = self.fate(waiter)
                    && waiter.settled.as_ref() != Some(&fate)
                {
                    self.waiters[id].settled = Some(fate);
                    has_changed = true;
                }
            }
            if !has_changed {
                return;
            }
        }
    }

    /// `None` while one of its needs is unsettled.
    fn fate(&self, waiter: &Waiter) -> Option<PodForecast> {
        let mut fate = waiter.alone.fate.clone();
        for need in self.needs(waiter) {
            let back = match self.state_for(need) {
                State::Up => continue,
                State::Back(back) => back,
                State::Unsettled if need.is_certain => return None,
                State::Unsettled => Return::never_known(),
            };
            wait::add(self.index, self.outage, &waiter.alone, &mut fate, need, &back);
        }
        let since = self.outage.since(self.index, &waiter.alone.node);
        let lateness =
            self.outage.age().zip(fate.seconds).map(|(age, seconds)| (age - since).saturating_sub(seconds));
        if waiter.stage != Stage::Running && lateness.is_some_and(|late| late > OVERDUE + fate.margin_seconds)
        {
            let namespace = self.index.pod(waiter.alone.pod).namespace().into();
            fate.end(FinalOutcome::new(Outcome::Unknown, Cause::Overdue, Remedy::ListPods { namespace }));
        }
        Some(fate)
    }

    /// Follows unsettled needs from a waiter until one comes twice, and strands those in between.
    fn close_the_circle_behind(&mut self, first: usize) {
        let mut steps: Vec<(usize, NeedKind)> = Vec::new();
        let mut current = first;
        while steps.iter().all(|&(waiter, _)| waiter != current) {
            let is_open =
                |need: &&Need| need.is_certain && matches!(self.state(need.provider), State::Unsettled);
            let Some(need) = self.needs(&self.waiters[current]).find(is_open) else {
                self.waiters[current].settled =
                    Some(self.fate(&self.waiters[current]).unwrap_or_else(PodForecast::open));
                return;
            };
            steps.push((current, need.what));
            current = self.waiters_of(need.provider).next().unwrap_or(current);
        }
        let circle: Vec<_> = steps.into_iter().skip_while(|&(waiter, _)| waiter != current).collect();
        let names: Vec<_> =
            circle.iter().map(|&(waiter, _)| self.index.name_of(self.waiters[waiter].alone.pod)).collect();
        let mut path = String::new();
        for (name, (_, what)) in names.iter().zip(&circle) {
            path += &format!("{} → {what} → ", name.path());
        }
        path += &names[0].path();
        let remedy = circle.iter().find_map(|(_, what)| match what {
            NeedKind::Webhook { name } => Some(Remedy::OpenWebhook { name: (*name).into() }),
            _ => None,
        });
        let ending = FinalOutcome::new(
            Outcome::Stranded,
            Cause::Circle { path },
            remedy.unwrap_or(Remedy::BreakCircle),
        );
        let root = self.waiters[current].alone.pod;
        for (place, &(id, _)) in circle.iter().enumerate() {
            let waiter = &mut self.waiters[id];
            let mut fate = waiter.alone.fate.clone();
            fate.end(ending.clone());
            fate.waits_for = vec![names[(place + 1) % names.len()].clone()];
            fate.root = Some(root);
            waiter.settled = Some(fate);
        }
    }

    /// For a replacement that one of its needs keeps from being made on time.
    fn delay(&self, waiter: &Waiter) -> Option<Option<i64>> {
        let fate = waiter.settled.as_ref()?;
        let gates: BTreeSet<_> = self
            .needs(waiter)
            .filter(|need| need.what.stage() == Stage::Creation)
            .map(|need| need.what.code())
            .collect();
        let is_gated = fate.causes.iter().any(|cause| gates.contains(cause.code()));
        (is_gated && fate.seconds != waiter.alone.fate.seconds).then_some(fate.seconds)
    }
}
