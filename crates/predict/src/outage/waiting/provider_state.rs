//! Decides whether a provider is up, and otherwise when it is back.

use outlive_model::{ObjectKind, vendors};

use super::takeover::{lease_takeover, slowest_dead_leader};
use super::{Recovery, WaitResolver};
use crate::dependencies::{Leader, Need, NeedKind, PodStage};
use crate::outage::delay::TimeRange;

#[derive(Clone, PartialEq)]
pub(super) enum ProviderState {
    Up,
    Back(Recovery),
    Unsettled,
}

impl<'a> WaitResolver<'a> {
    pub(super) fn is_up(&self, id: usize) -> bool {
        let provider = &self.index.dependencies.providers[id];
        if let Some((namespace, role)) = provider.storage_daemons {
            let daemons = (provider.pods.iter())
                .map(|&pod| (&self.index.pod(pod).workload, self.outage.serves(self.index, pod)));
            // A storage system that loses no daemon goes on as it did before the outage.
            return self.waiters_of(id).next().is_none()
                || vendors::enough_daemons(namespace, role, daemons) != Some(false);
        }
        if provider.nodes.iter().any(|&node| self.outage.is_alive(self.index, node)) {
            return true;
        }
        self.dead_leader(id).is_none() && self.answering(id).next().is_some()
    }

    fn dead_leader(&self, provider: usize) -> Option<Leader<'a>> {
        slowest_dead_leader(self.index, self.outage, &self.index.dependencies.providers[provider].leaders)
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

    pub(super) fn waiters_of(&self, provider: usize) -> impl Iterator<Item = usize> {
        self.index.dependencies.providers[provider]
            .pods
            .iter()
            .filter_map(|pod| self.of_pod.get(pod).copied())
    }

    /// Works out the provider's state from the Pods that are settled so far.
    pub(super) fn current_state(&self, id: usize) -> ProviderState {
        if self.is_up(id) {
            return ProviderState::Up;
        }
        let provider = &self.index.dependencies.providers[id];
        if let Some(&node) = provider.nodes.iter().max_by_key(|node| self.outage.failures.contains_key(node))
        {
            return ProviderState::Back(Recovery::with_node(node));
        }
        let dead_leader = self.dead_leader(id);
        if let Some(back) = dead_leader.and_then(|leader| self.standby_recovery(id, leader)) {
            return ProviderState::Back(back);
        }
        let waiters: Vec<_> = self.waiters_of(id).map(|waiter| &self.waiters[waiter]).collect();
        let Some(first) = waiters.first() else { return ProviderState::Back(Recovery::never_known()) };
        let returns = waiters.iter().filter_map(|waiter| {
            let back = Recovery::of(self.index, self.outage, &waiter.alone, waiter.settled.as_ref()?);
            match dead_leader {
                // A new Pod does not trust the times in a Lease, and watches it for its whole duration.
                Some(leader) if !self.returns_as_the_holder(waiter.alone.pod, leader) => {
                    let takeover = lease_takeover(leader.lease);
                    Some(back.later_by(TimeRange::around(takeover.seconds, takeover.margin)))
                }
                Some(_) | None => Some(back),
            }
        });
        // One member is not enough for a majority, so in that case the last member to recover decides.
        let needs_all = provider.storage_daemons.is_some()
            || (provider.service.is_some() && self.outage.lacks_its_majority(self.index, first.alone.pod));
        let deciding =
            if needs_all { returns.min_by_key(Recovery::rank) } else { returns.max_by_key(Recovery::rank) };
        let refuses = TimeRange::of_vendor(provider.grace_period);
        deciding.map_or(ProviderState::Unsettled, |back| ProviderState::Back(back.later_by(refuses)))
    }

    /// Returns when a standby takes over from the dead leader, if a standby runs.
    fn standby_recovery(&self, provider: usize, leader: Leader) -> Option<Recovery> {
        // A Lease is an object of the API server.
        if self.outage.control_plane_down.is_some() {
            return None;
        }
        let ready_at = |pod: usize| {
            let since = self.index.pod(pod).ready_since.zip(self.outage.clock);
            since.map_or(0, |(ready, clock)| ready.as_second() - clock.began)
        };
        let died_at = self.outage.failure_of(self.index, leader.pod)?.since;
        let watches_from = self.answering(provider).map(ready_at).min()?.max(died_at);
        Some(Recovery::by_standby(leader.pod, watches_from, lease_takeover(leader.lease)))
    }

    /// A StatefulSet's new Pod has the old name, so it finds that it holds a Lease that names nothing else.
    fn returns_as_the_holder(&self, pod: usize, leader: Leader) -> bool {
        let pod = self.index.pod(pod);
        pod.workload.known_owner() == Some(ObjectKind::StatefulSet)
            && pod.name() == leader.lease.spec.holder_identity
    }

    /// Returns the state of the need's provider. A webhook that came back during the outage counts as `Back`, because
    /// the controllers that it refused are still in their back-off.
    pub(super) fn state_for(&self, need: &Need) -> ProviderState {
        let state = self.states[&need.provider].clone();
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
}
