//! Decides whether enough of a storage system's daemons run. The forecast and the fencer both ask here.

use std::collections::BTreeSet;

use super::{DaemonRole, Redundancy, storage_daemon};
use crate::workload::Workload;

/// Returns whether the daemons of this role in this namespace serve, or `None` if there are none.
///
/// `pods` gives each Pod with whether it runs. It may hold any other Pods too.
pub fn enough_daemons<'a>(
    namespace: &str,
    role: &DaemonRole,
    pods: impl IntoIterator<Item = (&'a Workload, bool)>,
) -> Option<bool> {
    let mut all = BTreeSet::new();
    let mut running = BTreeSet::new();
    for (pod, runs) in pods {
        if pod.meta.namespace == namespace
            && let Some(daemon) = storage_daemon(pod)
            && daemon.role == role
        {
            let member = (daemon_name(pod), daemon.pinned_host);
            all.insert(member);
            if runs {
                running.insert(member);
            }
        }
    }
    if all.is_empty() {
        return None;
    }
    Some(match role.redundancy {
        Redundancy::Majority => 2 * running.len() > all.len(),
        Redundancy::TwoOfThreeHosts => {
            // A daemon on a networked disk has no host of its own, so it counts as one.
            let host = |&(name, host): &(&'a str, Option<&'a str>)| host.unwrap_or(name);
            let hosts_down: BTreeSet<_> = all.difference(&running).map(host).collect();
            let hosts_up: BTreeSet<_> = running.iter().map(host).collect();
            hosts_down.is_empty() || (hosts_down.len() == 1 && hosts_up.len() >= 2)
        }
    })
}

/// Returns a daemon on this node without which its storage system has no majority, or loses a second host's copies.
///
/// `pods` gives the Pods of all nodes, each with whether it is known to run.
pub fn daemon_that_a_quorum_needs<'a>(node: &str, pods: &[(&'a Workload, bool)]) -> Option<&'a Workload> {
    let is_on_the_node = |pod: &Workload| pod.pod_spec().node_name == node;
    pods.iter().map(|&(pod, _)| pod).filter(|pod| is_on_the_node(pod)).find(|pod| {
        let Some(daemon) = storage_daemon(pod) else { return false };
        let namespace = &pod.meta.namespace;
        match daemon.role.redundancy {
            Redundancy::Majority => {
                let without_the_node =
                    pods.iter().map(|&(other, runs)| (other, runs && !is_on_the_node(other)));
                enough_daemons(namespace, daemon.role, without_the_node) == Some(false)
            }
            Redundancy::TwoOfThreeHosts => {
                let mut peers = pods.iter().filter(|(other, _)| {
                    other.meta.namespace == *namespace
                        && storage_daemon(other).is_some_and(|peer| peer.role == daemon.role)
                });
                let may_run = peers.clone().filter(|(other, runs)| *runs || is_on_the_node(other));
                let may_run: BTreeSet<_> = may_run.map(|(other, _)| daemon_name(other)).collect();
                peers.any(|(other, _)| !may_run.contains(daemon_name(other)))
            }
        }
    })
}

/// Each daemon is a Deployment of its own, which has two Pods while one is being replaced.
fn daemon_name(pod: &Workload) -> &str {
    pod.source_workload().map_or(pod.meta.name.as_str(), |(_, name)| name)
}
