//! Plays an outage through: replacements take their places in order of time, first before a release and then after it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::affinity::{attracts_itself, depends_on_others, repels};
use super::aftermath::Casualty;
use super::outage::Outage;
use super::scheduler::Scheduler;
use super::verdict::{Judge, Replacement, Verdict};
use super::{Fate, Index, Outcome, Row, Timers, release_command, sort};
use crate::model::ObjectKind;

/// Replacements that are due within so many seconds of each other reach the scheduler in no known order.
const RACE: i64 = 3;

#[derive(Debug, Default, Serialize)]
pub struct Forecast {
    pub workloads: Vec<Row>,
    pub nodes: Vec<Cost>,
    pub warnings: Vec<String>,
    pub assumptions: Vec<String>,
}

/// What one node's loss costs.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    pub name: String,
    /// `the control plane` or `etcd's quorum`, where the loss takes it along.
    pub takes_down: Option<&'static str>,
    pub outcomes: BTreeMap<Outcome, usize>,
    /// Workloads that neither come back by themselves nor have another replica serving.
    pub down: usize,
    pub slowest_seconds: Option<i64>,
}

impl Cost {
    fn new(name: &str, rows: &[Row], takes_down: Option<&'static str>) -> Cost {
        let rows = || rows.iter().filter(|row| row.node == name);
        Cost {
            name: name.into(),
            takes_down,
            outcomes: Outcome::ALL
                .map(|outcome| (outcome, rows().filter(|row| row.fate.outcome == outcome).count()))
                .into(),
            down: rows().filter(|row| !row.serving && row.fate.outcome < Outcome::Recovers).count(),
            slowest_seconds: rows().filter_map(|row| row.fate.seconds).max(),
        }
    }
}

/// These nodes, by their place in the snapshot, die together. `namespace` narrows the rows, or is empty.
pub fn what_if(index: &Index, nodes: &[usize], timers: Timers, namespace: &str) -> Forecast {
    let outage = Outage::new(index, nodes, timers);
    let leaving = |pod: usize| {
        index.pod(pod).is_terminating() && index.node_of[pod].is_some_and(|node| index.node(node).is_ready())
    };
    let pods = nodes.iter().flat_map(|&node| &index.pods_on[node]).copied().filter(|&pod| !leaving(pod));
    let fates = play(index, &outage, pods, HashSet::new());
    Forecast::new(index, outage, Casualty::on_their_nodes(index, fates), namespace)
}

/// Each Ready node dies alone; the costliest comes first.
pub fn rank(index: &Index, timers: Timers, namespace: &str) -> Forecast {
    let mut all = Forecast::default();
    for &node in &index.by_room {
        let Forecast { workloads, nodes, .. } = what_if(index, &[node], timers, namespace);
        all.workloads.extend(workloads);
        all.nodes.extend(nodes);
    }
    sort(&mut all.workloads);
    all.nodes.sort_by_cached_key(|cost| {
        let outcomes: Vec<_> =
            cost.outcomes.range(..Outcome::Recovers).map(|(_, &workloads)| workloads).collect();
        (Reverse((cost.takes_down.is_some(), cost.down, outcomes, cost.slowest_seconds)), cost.name.clone())
    });
    all
}

impl Forecast {
    pub(super) fn new(index: &Index, outage: Outage, casualties: Vec<Casualty>, namespace: &str) -> Forecast {
        let mut rows: HashMap<_, Row> = HashMap::new();
        for Casualty { pod: id, node, fate } in casualties {
            let pod = index.pod(id);
            if !namespace.is_empty() && pod.namespace() != namespace {
                continue;
            }
            let row = rows.entry((index.workload_of[id], node.clone())).or_insert_with(|| {
                let (kind, name) = index.cluster.root_owner(pod);
                let serving = serving(index, &outage, id).next().is_some();
                let [kind, namespace, name] = [kind, pod.namespace(), name].map(String::from);
                Row {
                    kind,
                    namespace,
                    name,
                    node,
                    serving,
                    fate: fate.clone(),
                    remaining_seconds: None,
                    pods: Vec::new(),
                }
            });
            row.pods.push(pod.name().into());
            if fate.rank() < row.fate.rank() {
                row.fate = fate;
            }
        }
        let mut workloads: Vec<_> = rows.into_values().collect();
        sort(&mut workloads);
        let nodes = outage
            .deaths
            .keys()
            .map(|&node| Cost::new(index.node(node).name(), &workloads, outage.headless))
            .collect();
        Forecast { workloads, nodes, warnings: outage.warnings, assumptions: Vec::new() }
    }
}

/// The ready Pods of this Pod's workload on nodes that live.
pub fn serving(index: &Index, outage: &Outage, pod: usize) -> impl Iterator<Item = usize> {
    index.members[index.workload_of[pod]].iter().copied().filter(|&other| {
        let alive = index.node_of[other].is_some_and(|node| outage.is_alive(index, node));
        alive && index.pod(other).ready && !index.pod(other).is_terminating()
    })
}

pub fn play(
    index: &Index,
    outage: &Outage,
    pods: impl Iterator<Item = usize>,
    absent: HashSet<usize>,
) -> Vec<(usize, Fate)> {
    let (mut judge, mut fates, mut queue) = (Judge::new(index, outage), Vec::new(), Vec::new());
    for (pod, death) in pods.filter_map(|pod| Some((pod, outage.deaths.get(&index.node_of[pod]?)?))) {
        match judge.verdict(pod, death) {
            Verdict::Final(fate) => fates.push((pod, fate)),
            Verdict::Replaced(replacement) => queue.push(replacement),
        }
    }
    queue.sort_by_key(|each| (each.due.is_none(), each.due, Reverse(index.pod(each.pod).priority)));
    let later = queue.split_off(queue.partition_point(|each| each.due.is_some()));
    let mut simulation = Simulation {
        scheduler: Scheduler::new(index, outage, absent),
        waiting: Vec::new(),
        fates,
        racers: HashSet::new(),
    };
    while let Some(first) = queue.first() {
        let (now, window) = (first.due, first.fate.margin_seconds.saturating_mul(2).saturating_add(RACE));
        let rest = queue
            .split_off(queue.partition_point(|each| each.due <= now.map(|now| now.saturating_add(window))));
        simulation.round(std::mem::replace(&mut queue, rest), now);
    }
    let mut blocked = std::mem::take(&mut simulation.waiting);
    for each in &mut blocked {
        each.due = None;
        each.no_room = simulation.scheduler.find(each.pod).err();
    }
    simulation.scheduler.released = true;
    simulation.round(blocked.into_iter().chain(later).collect(), None);
    simulation.finish()
}

struct Simulation<'a> {
    scheduler: Scheduler<'a>,
    waiting: Vec<Replacement>,
    fates: Vec<(usize, Fate)>,
    /// Pods whose replacements race with another workload's for the last place.
    racers: HashSet<usize>,
}

impl Simulation<'_> {
    fn round(&mut self, batch: Vec<Replacement>, now: Option<i64>) {
        let (index, before) = (self.scheduler.index, self.scheduler.clone());
        let newcomers: HashSet<_> = batch.iter().map(|each| each.pod).collect();
        let mut tried: Vec<_> =
            self.waiting.extract_if(.., |each| depends_on_others(index.pod(each.pod))).chain(batch).collect();
        loop {
            let placed = self.scheduler.placed.len();
            tried = tried.into_iter().filter_map(|each| self.place(each, now)).collect();
            if self.scheduler.placed.len() == placed
                || !tried.iter().any(|each| depends_on_others(index.pod(each.pod)))
            {
                break;
            }
        }
        for loser in tried.iter().map(|each| each.pod).filter(|pod| newcomers.contains(pod)) {
            let winners = self.scheduler.placed[before.placed.len()..].iter().filter(|&&(winner, node)| {
                index.workload_of[winner] != index.workload_of[loser]
                    && self.competes(winner, loser, node)
                    && before.fits(loser, node)
            });
            let winners: Vec<_> = winners.map(|&(winner, _)| winner).collect();
            self.racers.extend((!winners.is_empty()).then_some(loser).into_iter().chain(winners));
        }
        self.waiting.extend(tried);
    }

    /// Whether the winner took something on the node that the loser needs.
    fn competes(&self, winner: usize, loser: usize, node: usize) -> bool {
        let (winner, loser) = (self.scheduler.index.pod(winner), self.scheduler.index.pod(loser));
        let short = |(name, amount): (&str, i64)| {
            amount > self.scheduler.free(node).get(name) && winner.requests.get(name) > 0
        };
        winner.priority <= loser.priority
            && (loser.requests.iter().any(short)
                || loser
                    .view
                    .pod()
                    .host_ports()
                    .any(|port| winner.view.pod().host_ports().any(|other| other == port))
                || repels(winner, loser)
                || repels(loser, winner))
    }

    /// Whether the replacement has been refused for want of a partner, because the dead Pod counted as one.
    fn waits_for_its_predecessor(&self, id: usize) -> bool {
        let pod = self.scheduler.index.pod(id);
        // A StatefulSet makes the new Pod only after the old has gone.
        if !attracts_itself(pod) || pod.view.known_owner() == Some(ObjectKind::StatefulSet) {
            return false;
        }
        let mut before = self.scheduler.clone();
        before.released = false;
        before.find(id).is_err()
    }

    /// Returns the replacement where no node takes it.
    fn place(&mut self, replacement: Replacement, now: Option<i64>) -> Option<Replacement> {
        let Ok(node) = self.scheduler.find(replacement.pod) else { return Some(replacement) };
        let Replacement { pod, mut fate, due, attach, no_room, hazard } = replacement;
        fate.causes.extend(no_room.map(|why| format!("no node can take it: {why}")));
        let overlooked = self.scheduler.released && self.waits_for_its_predecessor(pod);
        self.scheduler.put(pod, node);
        let old = self.scheduler.index.pod(pod);
        fate = match due.max(now).zip(attach) {
            _ if let Some((cause, remedy)) = hazard => fate.ending(Outcome::Unknown, cause, remedy),
            None if overlooked => {
                let cause = "its affinity follows the dead Pod, whose removal does not wake the scheduler";
                fate.ending(Outcome::Unknown, cause, "make the affinity preferred, not required")
            }
            None => Fate {
                outcome: Outcome::Stuck,
                margin_seconds: 0,
                remedy: Some(release_command(old.node())),
                ..fate
            },
            Some(_) if old.view.pod().may_return_to_a_dead_node() => {
                let cause = "it tolerates the dead node's NoSchedule taint, so its replacement may be put there again";
                fate.ending(Outcome::Unknown, cause, "tolerate NoSchedule taints by their keys")
            }
            Some((due, attach)) => {
                Fate { outcome: Outcome::Recovers, seconds: Some(due.saturating_add(attach)), ..fate }
            }
        };
        self.fates.push((pod, fate));
        None
    }

    fn finish(mut self) -> Vec<(usize, Fate)> {
        for Replacement { pod, fate, .. } in self.waiting {
            let why = self.scheduler.find(pod).err().map(|why| why.to_string()).unwrap_or_default();
            self.fates.push((
                pod,
                match self.scheduler.could_preempt(pod) {
                    true => fate.ending(
                        Outcome::Unknown,
                        "it fits only by preempting other Pods, which is not modelled",
                        "add room",
                    ),
                    false => fate.ending(
                        Outcome::Stranded,
                        format!("no node can take it: {why}"),
                        "add a node or room, or loosen what it requires",
                    ),
                },
            ));
        }
        for (_, fate) in self.fates.iter_mut().filter(|(pod, _)| self.racers.contains(pod)) {
            let cause = "it races with another workload for the last room, and one of them is left out";
            *fate = fate.clone().ending(
                Outcome::Unknown,
                cause,
                "add room, or give one of them a higher priority",
            );
        }
        self.fates
    }
}
