//! Whether Ceph goes on without the mons and OSDs that Rook has pinned to the dead nodes.

use std::collections::BTreeSet;

use outlive_model::cluster::Pod;
use outlive_model::vendors::rook::{self, Daemon};

use super::index::Index;
use super::outage::Outage;

/// False for any Pod but a pinned mon or OSD.
pub fn serves_without(index: &Index, outage: &Outage, pod: &Pod) -> bool {
    let Some(daemon) = Daemon::of(&pod.view) else { return false };
    if rook::pinned_host(&pod.view).is_none() {
        return false;
    }
    // Each daemon is a Deployment of its own, which has two Pods while one is being replaced.
    let mut all = BTreeSet::new();
    let mut serving = BTreeSet::new();
    for (id, other) in index.cluster.all_pods().enumerate() {
        if other.namespace() == pod.namespace() && Daemon::of(&other.view) == Some(daemon) {
            let member = (index.cluster.root_owner(other), rook::pinned_host(&other.view));
            all.insert(member);
            if outage.serves(index, id) {
                serving.insert(member);
            }
        }
    }
    match daemon {
        Daemon::Mon => 2 * serving.len() > all.len(),
        // The pools are not read. The usual one keeps three copies on separate hosts, and needs two of them.
        Daemon::Osd => {
            let hosts_down: BTreeSet<_> = all.difference(&serving).map(|(_, host)| host).collect();
            let hosts_up: BTreeSet<_> = serving.iter().map(|(_, host)| host).collect();
            hosts_down.len() <= 1 && hosts_up.len() >= 2
        }
    }
}
