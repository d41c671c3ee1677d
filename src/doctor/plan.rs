//! Ranks the fixes by forecasting again with each of them in place.
//!
//! 1. All changes to the cluster are made together, which shows the most that they can gain.
//! 2. Each node that is still too slow then gets a power device. Hardware is advised only where nothing else helps.
//! 3. Each change is tried alone. If it gains nothing alone, it is left out of all the others, to see whether they
//!    need it.
//! 4. What is still too slow gets its advice from `leftovers`.

use std::cmp::Reverse;
use std::collections::HashMap;

use outlive_model::cluster::Cluster;
use outlive_predict::{ClusterIndex, Forecast, ReleaseSchedule, what_if};

use super::change::{self, Change};
use super::fix::{Fix, FixKind};
use super::gain::Gain;
use super::waits::Waits;
use super::{Room, Site, change_advice, fencing, leftovers};

/// At most this many of the slow nodes are forecast again.
const MOST_NODES: usize = 25;
/// Each trial of step 3 builds an index of every Pod, so the trials together may index only this many Pods.
const TRIAL_PODS: usize = 6_000;
const MOST_TRIALS: usize = 40;

pub struct Plan {
    /// There is at least one fix.
    pub fixes: Vec<Fix>,
    pub note: Option<String>,
}

/// Trials forecast the same slow nodes, each time in another copy of the cluster.
struct Trials<'a> {
    site: &'a Site<'a>,
    nodes: Vec<usize>,
    names: Vec<&'a str>,
}

/// At least one Ready node must be too slow.
pub fn make(site: &Site, before: &Waits, room: Option<&Room>) -> Plan {
    let within = site.within_seconds;
    let mut nodes = slow_nodes(site, before);
    let note = (nodes.len() > MOST_NODES).then(|| {
        format!("the fixes and their gains are for the {MOST_NODES} worst nodes; run outlive doctor again after them")
    });
    nodes.truncate(MOST_NODES);
    let names = nodes.iter().map(|&node| site.index.node(node).name()).collect();
    let trials = Trials { site, nodes, names };
    let changes = change::candidates(site, before, &trials.nodes);

    let changed = trials.cluster_with(changes.iter());
    let mut index = ClusterIndex::new(&changed);
    index.releases = site.index.releases.clone();
    let after_changes = waits_of(&changed, &trials.forecasts(&index));

    let mut still_slow = trials.names.clone();
    still_slow.retain(|node| after_changes.longest(node).exceeds(within));
    index.releases = fencing::with_devices(site, &still_slow);
    let last_forecasts = trials.forecasts(&index);
    let after_all = waits_of(&changed, &last_forecasts);

    let together = Gain::between(before, &after_changes, &trials.names, within);
    let mut ranked = trials.rank(&changes, &together, before, &after_all, &index.releases);
    for node in still_slow {
        let gain = Gain::between(&after_changes, &after_all, &[node], within);
        if gain.score > 0 {
            ranked.push((gain.score, fencing::node_fix(site.fencer, node, &gain.words())));
        }
    }
    ranked.sort_by_key(|&(score, _)| Reverse(score));
    let mut fixes: Vec<_> = ranked.into_iter().map(|(_, fix)| fix).collect();
    add_installations(site, &mut fixes);
    fixes.extend(leftovers::fixes(&index, &last_forecasts, &after_all, within, room));
    if fixes.is_empty() {
        fixes.push(leftovers::last_resort(trials.names[0], before.longest(trials.names[0])));
    }
    Plan { fixes, note }
}

/// Returns the nodes in the order of the ranking, which puts the worst first.
fn slow_nodes(site: &Site, waits: &Waits) -> Vec<usize> {
    let ids: HashMap<_, _> =
        site.index.ready_nodes.iter().map(|&id| (site.index.node(id).name(), id)).collect();
    let names = site.losses.nodes.iter().map(|impact| impact.name.as_str());
    names.filter(|name| waits.longest(name).exceeds(site.within_seconds)).map(|name| ids[name]).collect()
}

/// An installation gains nothing by itself, so it goes beside the first fix that needs it.
fn add_installations(site: &Site, fixes: &mut Vec<Fix>) {
    let first = |fixes: &[Fix], kinds: &[FixKind]| {
        fixes.iter().position(|fix| kinds.iter().any(|&kind| fix.code == <&str>::from(kind)))
    };
    // `outlive tune` works without the webhook, which only makes its effect last.
    if site.index.cluster.facts().installation.is_none()
        && let Some(position) = first(fixes, &[FixKind::Tune])
    {
        fixes.insert(position + 1, Fix::install());
    }
    if let Some(position) = first(fixes, &[FixKind::AddDevice, FixKind::RepairFencer])
        && let Some(step) = fencing::first_step(site.fencer)
    {
        fixes.insert(position, step);
    }
}

fn waits_of(cluster: &Cluster, forecasts: &[Forecast]) -> Waits {
    let mut waits = Waits::default();
    for forecast in forecasts {
        waits.add_forecast(cluster, forecast);
    }
    waits
}

impl Trials<'_> {
    /// Returns a score and a fix for each change that gains anything. Once the trials are used up, a change is given
    /// the share of the gain `together` that goes to its own subjects.
    fn rank(
        &self,
        changes: &[Change],
        together: &Gain,
        before: &Waits,
        after_all: &Waits,
        all_releases: &ReleaseSchedule,
    ) -> Vec<(i64, Fix)> {
        let Site { index, within_seconds: within, .. } = *self.site;
        let mut shares: Vec<_> = changes
            .iter()
            .map(|change| (change, together.share(|subject| change.acts_on(subject))))
            .collect();
        shares.sort_by_key(|(_, share)| Reverse(share.score));
        let mut trials_left = (TRIAL_PODS / index.cluster.pods.len().max(1)).min(MOST_TRIALS);
        let mut ranked = Vec::new();
        for (change, mut gain) in shares {
            let mut condition = "";
            if trials_left > 0 {
                trials_left -= 1;
                let alone = self.waits_with([change].into_iter(), &index.releases);
                gain = Gain::between(before, &alone, &self.names, within);
                if gain.score == 0 {
                    trials_left = trials_left.saturating_sub(1);
                    let others = changes.iter().filter(|&other| !std::ptr::eq(other, change));
                    gain =
                        Gain::between(&self.waits_with(others, all_releases), after_all, &self.names, within);
                    condition = " That needs the other fixes too.";
                }
            }
            if gain.score > 0 {
                ranked.push((gain.score, change_advice::fix(index, change, &(gain.words() + condition))));
            }
        }
        ranked
    }

    fn cluster_with<'c>(&self, changes: impl Iterator<Item = &'c Change>) -> Cluster {
        let mut cluster = self.site.index.cluster.clone();
        for change in changes {
            change.apply(&mut cluster);
        }
        cluster
    }

    fn waits_with<'c>(&self, changes: impl Iterator<Item = &'c Change>, releases: &ReleaseSchedule) -> Waits {
        let cluster = self.cluster_with(changes);
        let mut index = ClusterIndex::new(&cluster);
        index.releases = releases.clone();
        waits_of(&cluster, &self.forecasts(&index))
    }

    /// Returns one forecast for each node.
    fn forecasts(&self, index: &ClusterIndex) -> Vec<Forecast> {
        self.nodes.iter().map(|&node| what_if(index, &[node], self.site.timers, "")).collect()
    }
}
