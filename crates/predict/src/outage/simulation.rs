//! Plays an outage through: replacements are scheduled in order of time, first before a release and then after it.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use outlive_model::ObjectKind;

use crate::forecast::cause::Cause;
use crate::forecast::pod::{AffectedPod, FinalOutcome, Outcome, PodForecast};
use crate::forecast::remedy::Remedy;
use crate::index::ClusterIndex;
use crate::outage::Outage;
use crate::outage::eviction::evictions;
use crate::outage::replacement::{Judge, Replacement, Verdict};
use crate::scheduler::{Scheduler, attracts_itself, depends_on_others, repels, share_a_host_port};

/// Replacements that are due within so many seconds of each other reach the scheduler in no known order.
const RACE: i64 = 3;

/// For each Pod whose replacement cannot be made on time, when it is; `None` for not before a release.
pub type Delays = HashMap<usize, Option<i64>>;

/// `absent` holds Pods to leave out, because they are replacements that are played again.
pub fn play(
    index: &ClusterIndex,
    outage: &Outage,
    pods: &[usize],
    absent: HashSet<usize>,
    delays: &Delays,
) -> Vec<AffectedPod> {
    let mut simulation = Simulation {
        index,
        outage,
        scheduler: Scheduler::new(index, outage, absent),
        waiting: Vec::new(),
        casualties: Vec::new(),
        racers: HashSet::new(),
    };
    let mut judge = Judge::new(index, outage);
    let mut queue = Vec::new();
    for (pod, fate) in evictions(index, outage, pods) {
        match judge.verdict(pod, fate) {
            Verdict::Final(fate) => simulation.settle(pod, fate),
            Verdict::Replaced(mut replacement) => {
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
    simulation.finish()
}

struct Simulation<'a> {
    index: &'a ClusterIndex<'a>,
    outage: &'a Outage,
    scheduler: Scheduler<'a>,
    /// Replacements that no node has taken so far.
    waiting: Vec<Replacement>,
    casualties: Vec<AffectedPod>,
    /// Pods whose replacements race with another workload's for the last room.
    racers: HashSet<usize>,
}

impl Simulation<'_> {
    fn before_the_release(&mut self, mut queue: Vec<Replacement>) {
        while let Some(first) = queue.first() {
            let now = first.due;
            let window = first.fate.margin_seconds.saturating_mul(2).saturating_add(RACE);
            let end = now.map(|now| now.saturating_add(window));
            let batch = queue.drain(..queue.partition_point(|each| each.due <= end)).collect();
            self.round(batch, now);
        }
    }

    fn after_the_release(&mut self, queue: Vec<Replacement>) {
        let mut batch = std::mem::take(&mut self.waiting);
        for blocked in &mut batch {
            blocked.due = None;
            blocked.no_room = self.scheduler.find(blocked.pod).err();
        }
        batch.extend(queue);
        self.scheduler.set_released(true);
        self.round(batch, None);
    }

    /// Schedules replacements that are due together, and with them the waiting ones that they may open a node to.
    fn round(&mut self, batch: Vec<Replacement>, now: Option<i64>) {
        let index = self.index;
        let before = self.scheduler.clone();
        let newcomers: HashSet<_> = batch.iter().map(|each| each.pod).collect();
        let mut left: Vec<_> =
            self.waiting.extract_if(.., |each| depends_on_others(index.pod(each.pod))).collect();
        left.extend(batch);
        loop {
            let tried = left.len();
            left = left.into_iter().filter_map(|each| self.schedule(each, now)).collect();
            if left.len() == tried || !left.iter().any(|each| depends_on_others(index.pod(each.pod))) {
                break;
            }
        }
        for loser in left.iter().filter(|each| newcomers.contains(&each.pod)) {
            self.note_race(loser.pod, &before);
        }
        self.waiting.extend(left);
    }

    /// `before` is the scheduler as it was when the loser's round began.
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

    /// Whether the winner took something on the node that the loser needs.
    fn competes(&self, winner: usize, loser: usize, node: usize) -> bool {
        let winner = self.index.pod(winner);
        let loser = self.index.pod(loser);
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
            || share_a_host_port(winner, loser)
            || repels(facts, winner, loser)
            || repels(facts, loser, winner)
    }

    /// Whether the replacement has been refused for want of a partner, because the dead Pod counted as one.
    fn waits_for_its_predecessor(&self, id: usize) -> bool {
        let pod = self.index.pod(id);
        // A StatefulSet makes the new Pod only after the old has gone.
        if !self.scheduler.is_released()
            || !attracts_itself(self.index.cluster.facts(), pod)
            || pod.workload.known_owner() == Some(ObjectKind::StatefulSet)
        {
            return false;
        }
        let mut before = self.scheduler.clone();
        before.set_released(false);
        before.find(id).is_err()
    }

    /// Returns the replacement where no node takes it.
    fn schedule(&mut self, replacement: Replacement, now: Option<i64>) -> Option<Replacement> {
        let Ok(node) = self.scheduler.find(replacement.pod) else { return Some(replacement) };
        let Replacement { pod, mut fate, deleted_at, due, attach, no_room, hazard } = replacement;
        let overlooked = self.waits_for_its_predecessor(pod);
        self.scheduler.put(pod, node);
        // Room that a dead Pod holds may be on any of the dead nodes.
        let release = match no_room {
            Some(_) => self.outage.last_release(),
            None => self.outage.death_of(self.index, pod).and_then(|death| death.release.as_ref()),
        };
        if let Some(why) = no_room {
            fate.because(Cause::NoRoom { why });
        }
        let old = self.index.pod(pod);
        let mut back_at = due.max(now).zip(attach).map(|(due, attach)| due.saturating_add(attach));
        if let Some(release) = release.filter(|release| !overlooked && release.removes(old)) {
            let (at, clearing) = (release.at, release.clearing());
            // The Pod collector's round is longer than the queue of evictions, and hides it.
            let evicted_at = if release.finishes_evictions { deleted_at } else { fate.evicted_at };
            let cleared = at.max(evicted_at.unwrap_or(at)).saturating_add(clearing);
            let freed_at = cleared.max(due.max(now).unwrap_or(cleared));
            if back_at.is_none_or(|by_itself| freed_at < by_itself) {
                fate.because(Cause::FreedByRelease { at, within: 2 * clearing });
                fate.margin_seconds = fate.margin_seconds.max(clearing);
                back_at = Some(freed_at);
            }
        }
        if let Some(hazard) = hazard {
            fate.end(hazard);
        } else if back_at.is_none() && overlooked {
            fate.end(FinalOutcome::new(Outcome::Unknown, Cause::AffinityToDeadPod, Remedy::PreferAffinity));
        } else if back_at.is_none() {
            fate.outcome = Outcome::Stuck;
            fate.margin_seconds = 0;
            fate.remedy = Some(Remedy::Release { node: old.node().into() });
        } else if self.outage.is_a_drain && old.spec().tolerates_a_cordon() {
            fate.end(FinalOutcome::new(
                Outcome::Unknown,
                Cause::MayReturnToDrainedNode,
                Remedy::TolerateByKey,
            ));
        } else if !self.outage.is_a_drain && old.spec().may_return_to_a_dead_node() {
            fate.end(FinalOutcome::new(Outcome::Unknown, Cause::MayReturnToDeadNode, Remedy::TolerateByKey));
        } else {
            fate.outcome = Outcome::Recovers;
            fate.seconds = back_at;
        }
        self.settle(pod, fate);
        None
    }

    fn settle(&mut self, pod: usize, fate: PodForecast) {
        self.casualties.push(AffectedPod { pod, node: self.index.pod(pod).node().into(), fate });
    }

    fn finish(mut self) -> Vec<AffectedPod> {
        for Replacement { pod, mut fate, .. } in std::mem::take(&mut self.waiting) {
            if self.scheduler.could_preempt(pod) {
                fate.end(FinalOutcome::new(Outcome::Unknown, Cause::NeedsPreemption, Remedy::AddRoom));
            } else {
                let why = self.scheduler.find(pod).err().unwrap_or_default();
                fate.end(FinalOutcome::new(
                    Outcome::Stranded,
                    Cause::NoRoom { why },
                    Remedy::AddRoomOrLoosen,
                ));
            }
            self.settle(pod, fate);
        }
        for racer in self.casualties.iter_mut().filter(|each| self.racers.contains(&each.pod)) {
            racer.fate.end(FinalOutcome::new(
                Outcome::Unknown,
                Cause::RaceForRoom,
                Remedy::AddRoomOrPriority,
            ));
        }
        self.casualties
    }
}
