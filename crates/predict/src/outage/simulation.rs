//! Schedules an outage's replacements in order of time: first those that need no release, and then the rest.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use outlive_model::ObjectKind;
use outlive_model::text::few;

use crate::forecast::cause::{Cause, CausePart};
use crate::forecast::pod::{AffectedPod, FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::eviction::evictions;
use crate::outage::refusal::volumes::{self, SharedClaims};
use crate::outage::replacement::{PodPlan, Replacement, ReplacementPlanner, storage_steps};
use crate::outage::{Outage, refusal, risk};
use crate::scheduler::{
    Scheduler, depends_on_others, has_affinity_to_itself, has_anti_affinity_to, share_a_host_port,
};

/// Replacements that are due within this time of each other reach the scheduler in an unknown order.
const RACE_SECONDS: i64 = 3;

/// This maps a Pod whose replacement is created late to that time. `None` means that it waits for a release.
pub type CreationDelays = HashMap<usize, Option<i64>>;

/// Forecasts each Pod. The scheduler ignores the Pods in `absent`, which are replacements that are simulated again.
pub fn simulate(
    index: &ClusterIndex,
    outage: &Outage,
    pods: &[usize],
    absent: HashSet<usize>,
    delays: &CreationDelays,
) -> Vec<AffectedPod> {
    let mut simulation = Simulation {
        index,
        outage,
        scheduler: Scheduler::new(index, outage, absent),
        waiting: Vec::new(),
        affected_pods: Vec::new(),
        racers: HashSet::new(),
        shared_claims: SharedClaims::default(),
    };
    let mut planner = ReplacementPlanner::new(index, outage);
    let mut queue = Vec::new();
    for (pod, forecast) in evictions(index, outage, pods) {
        match planner.plan(pod, forecast) {
            PodPlan::Final(forecast) => simulation.settle(pod, *forecast),
            PodPlan::Replaced(mut replacement) => {
                if let Some(&delay) = delays.get(&pod) {
                    replacement.due = replacement.due.zip(delay).map(|(due, delay)| due.max(delay));
                }
                queue.push(*replacement);
            }
        }
    }
    queue.sort_by_key(|each| (each.due, Reverse(index.pod(each.pod).priority)));
    let (by_themselves, after_a_release) = queue.into_iter().partition(|each| each.due.is_some());
    simulation.before_the_release(by_themselves);
    simulation.after_the_release(after_a_release);
    let mut affected_pods = simulation.finish();
    // A Pod with no node loses nothing by a drain, because the node comes back.
    if !outage.is_a_drain {
        affected_pods.extend(volumes::waiting_for_a_dead_node(index, outage));
    }
    affected_pods
}

struct Simulation<'a> {
    index: &'a ClusterIndex<'a>,
    outage: &'a Outage,
    scheduler: Scheduler<'a>,
    /// No node has taken these replacements so far.
    waiting: Vec<Replacement>,
    affected_pods: Vec<AffectedPod>,
    /// The replacements of these Pods race with another workload's for the last free capacity.
    racers: HashSet<usize>,
    shared_claims: SharedClaims<'a>,
}

impl Simulation<'_> {
    fn before_the_release(&mut self, mut queue: Vec<Replacement>) {
        while let Some(first) = queue.first() {
            let now = first.due;
            let window = first.forecast.margin_seconds.saturating_mul(2).saturating_add(RACE_SECONDS);
            let end = now.map(|now| now.saturating_add(window));
            let batch = queue.drain(..queue.partition_point(|each| each.due <= end)).collect();
            self.round(batch, now);
        }
    }

    fn after_the_release(&mut self, queue: Vec<Replacement>) {
        let mut batch = std::mem::take(&mut self.waiting);
        for blocked in &mut batch {
            blocked.due = None;
            blocked.unschedulable = self.scheduler.find(blocked.pod).err();
        }
        batch.extend(queue);
        self.scheduler.set_released(true);
        self.round(batch, None);
    }

    /// Schedules replacements that are due together. It also retries each waiting one whose affinity or spread they may
    /// satisfy.
    fn round(&mut self, batch: Vec<Replacement>, now: Option<i64>) {
        let index = self.index;
        let before = self.scheduler.clone();
        let newcomers: HashSet<_> = batch.iter().map(|each| each.pod).collect();
        let mut left: Vec<_> =
            self.waiting.extract_if(.., |each| depends_on_others(index.replacement(each.pod))).collect();
        left.extend(batch);
        loop {
            let tried = left.len();
            left = left.into_iter().filter_map(|each| self.schedule(each, now)).collect();
            if left.len() == tried || !left.iter().any(|each| depends_on_others(index.replacement(each.pod)))
            {
                break;
            }
        }
        let winners = &self.scheduler.scheduled()[before.scheduled().len()..];
        let winning_workloads: HashSet<_> = winners.iter().map(|&(pod, _)| index.workload_of[pod]).collect();
        for loser in left.iter().filter(|each| newcomers.contains(&each.pod)) {
            if winning_workloads.iter().any(|&workload| workload != index.workload_of[loser.pod]) {
                self.note_race(loser.pod, &before);
            }
        }
        self.waiting.extend(left);
    }

    /// Records a race if another workload took the loser's node. `before` is the scheduler at the start of the round.
    fn note_race(&mut self, loser: usize, before: &Scheduler) {
        let workload_of = &self.index.workload_of;
        let mut winners = Vec::new();
        for &(winner, node) in &self.scheduler.scheduled()[before.scheduled().len()..] {
            if workload_of[winner] != workload_of[loser]
                && self.competes(winner, loser, node)
                && before.fits(loser, node)
            {
                winners.push(winner);
            }
        }
        if !winners.is_empty() {
            self.racers.insert(loser);
            self.racers.extend(winners);
        }
    }

    /// Returns whether the winner took something on the node that the loser needs.
    fn competes(&self, winner: usize, loser: usize, node: usize) -> bool {
        let winner = self.index.replacement(winner);
        let loser = self.index.replacement(loser);
        if winner.priority > loser.priority {
            return false;
        }
        let free = self.scheduler.free(node);
        let took_its_room = loser
            .requests
            .iter()
            .any(|(name, amount)| amount > free.get(name) && winner.requests.get(name) > 0);
        let facts = self.index.cluster.facts();
        took_its_room
            || self.scheduler.took_its_attachments(winner, loser, node)
            || share_a_host_port(winner, loser)
            || has_anti_affinity_to(facts, winner, loser)
            || has_anti_affinity_to(facts, loser, winner)
    }

    /// Returns whether the replacement was unschedulable before the release, because its affinity matched the dead Pod.
    fn waits_for_its_predecessor(&self, id: usize) -> bool {
        let pod = self.index.pod(id);
        // A StatefulSet makes the new Pod only after the old has gone.
        if !self.scheduler.is_released()
            || !has_affinity_to_itself(self.index.cluster.facts(), pod)
            || pod.workload.known_owner() == Some(ObjectKind::StatefulSet)
        {
            return false;
        }
        let mut before = self.scheduler.clone();
        before.set_released(false);
        before.find(id).is_err()
    }

    /// Schedules the replacement and completes its forecast. If no node takes the replacement, this gives it back.
    fn schedule(&mut self, replacement: Replacement, now: Option<i64>) -> Option<Replacement> {
        let Ok(node) = self.scheduler.find(replacement.pod) else { return Some(replacement) };
        let Replacement { pod, mut forecast, deleted_at, due, attach, unschedulable, risk, may_write_twice } =
            replacement;
        forecast.may_write_twice = may_write_twice;
        let overlooked = self.waits_for_its_predecessor(pod);
        let missing_driver = volumes::missing_driver(self.index, &self.scheduler, pod);
        self.shared_claims.add(self.index, &self.scheduler, pod, node);
        self.scheduler.put(pod, node);
        // The dead Pod that was in the replacement's way may be on any of the dead nodes.
        let release = match unschedulable {
            Some(_) => self.outage.last_release(),
            None => self.outage.failure_of(self.index, pod).and_then(|failure| failure.release.as_ref()),
        };
        if let Some(why) = unschedulable {
            forecast.because(Cause::Unschedulable { why });
        }
        let old = self.index.pod(pod);
        let mut back_at = due.max(now).zip(attach).map(|(due, attach)| due.saturating_add(attach));
        if let Some(release) = release
            && !overlooked
            && release.removes(old)
        {
            let (at, removal_seconds) = (release.at, release.removal_seconds());
            // The Pod collector's round is longer than the queue of evictions, and hides it.
            let evicted_at = if release.finishes_evictions { deleted_at } else { forecast.evicted_at };
            let cleared = at.max(evicted_at.unwrap_or(at)).saturating_add(removal_seconds);
            let freed_at = cleared.max(due.max(now).unwrap_or(cleared));
            if back_at.is_none_or(|by_itself| freed_at < by_itself) {
                forecast.because(Cause::FreedByRelease { at, within: 2 * removal_seconds });
                forecast.margin_seconds = forecast.margin_seconds.max(removal_seconds);
                back_at = Some(freed_at);
            }
        }
        if let Some(risk) = risk {
            forecast.end(risk);
        } else if back_at.is_none() && overlooked {
            forecast.end(FinalOutcome::new(
                Outcome::Unknown,
                Cause::AffinityToDeadPod,
                Remedy::PreferAffinity,
            ));
        } else if back_at.is_none() {
            forecast.outcome = Outcome::Stuck;
            forecast.margin_seconds = 0;
            forecast.remedy = Some(Remedy::Release { node: old.node().into() });
        } else if self.outage.is_a_drain && old.spec().tolerates_a_cordon() {
            forecast.end(FinalOutcome::new(
                Outcome::Unknown,
                Cause::MayReturnToDrainedNode,
                Remedy::TolerateByKey,
            ));
        } else if !self.outage.is_a_drain && old.spec().may_return_to_a_dead_node() {
            forecast.end(FinalOutcome::new(
                Outcome::Unknown,
                Cause::MayReturnToDeadNode,
                Remedy::TolerateByKey,
            ));
        } else {
            forecast.outcome = Outcome::Recovers;
            forecast.seconds = back_at;
            storage_steps::add(self.index, self.outage, pod, &mut forecast);
        }
        for obstacle in [refusal::finalizer(self.outage, old), missing_driver].into_iter().flatten() {
            add_obstacle(&mut forecast, obstacle);
        }
        self.settle(pod, forecast);
        None
    }

    fn settle(&mut self, pod: usize, forecast: PodForecast) {
        self.affected_pods.push(AffectedPod { pod, node: self.index.pod(pod).node().into(), forecast });
    }

    /// Names the workloads whose Pods the scheduler would preempt for this replacement.
    fn victims_of(&self, pod: usize) -> Option<String> {
        let name = |victim| {
            let (kind, name) = self.index.cluster.root_owner(victim);
            format!("{kind} {}/{name}", victim.namespace())
        };
        let names: BTreeSet<_> = self.scheduler.victims(pod).into_iter().map(name).collect();
        if names.is_empty() { None } else { Some(few(&Vec::from_iter(names))) }
    }

    fn finish(mut self) -> Vec<AffectedPod> {
        for Replacement { pod, mut forecast, .. } in std::mem::take(&mut self.waiting) {
            if self.index.scheduling.outdated.contains(&pod) {
                forecast.because(Cause::TemplateDiffers);
            }
            if let Some(victims) = self.victims_of(pod) {
                forecast.end(FinalOutcome::new(
                    Outcome::Unknown,
                    Cause::NeedsPreemption { victims },
                    Remedy::AddRoom,
                ));
            } else {
                let why = self.scheduler.find(pod).err().unwrap_or_default();
                forecast.end(FinalOutcome::new(
                    Outcome::Stranded,
                    Cause::Unschedulable { why },
                    risk::remedy_when_unschedulable(self.index, pod),
                ));
            }
            self.settle(pod, forecast);
        }
        for racer in self.affected_pods.iter_mut().filter(|each| self.racers.contains(&each.pod)) {
            racer.forecast.end(FinalOutcome::new(
                Outcome::Unknown,
                Cause::RaceForRoom,
                Remedy::AddRoomOrPriority,
            ));
        }
        let mut conflicts: HashMap<_, _> = self.shared_claims.conflicts(self.index).into_iter().collect();
        for affected in &mut self.affected_pods {
            if let Some(conflict) = conflicts.remove(&affected.pod) {
                add_obstacle(&mut affected.forecast, conflict);
            }
        }
        self.affected_pods
    }
}

/// Adds an obstacle that a replacement meets on its way to a node.
///
/// A Pod that is stuck needs the release first in any case. So an uncertain obstacle is named, but does not decide.
fn add_obstacle(forecast: &mut PodForecast, obstacle: FinalOutcome) {
    if obstacle.outcome < forecast.outcome {
        forecast.end(obstacle);
    } else {
        let before_the_last = forecast.causes.iter().rposition(|cause| cause.part() != CausePart::Detail);
        forecast.causes.insert(before_the_last.unwrap_or(0), *obstacle.cause);
    }
}
