//! Finds the Pods that attach each CSI driver's volumes.

use std::collections::{BTreeMap, HashSet};

use outlive_model::cluster::{ATTACHER_LEASE, Pod};

use super::{GraphBuilder, ProviderKey};
use crate::dependencies::leaders::{lease_name, runs_an_attacher};
use crate::dependencies::{Need, NeedKind, PlatformRole};

/// These words of a driver's name do not tell it from other drivers.
const COMMON_WORDS: [&str; 9] = ["csi", "io", "com", "org", "net", "k8s", "driver", "storage", "example"];

impl<'a> GraphBuilder<'a, '_> {
    pub(super) fn find_attachers(&mut self) {
        let mut elected = HashSet::new();
        for lease in &self.cluster.leases {
            let Some(driver) = lease.metadata.name.strip_prefix(ATTACHER_LEASE) else { continue };
            let leader = self.leaders.iter().copied().find(|leader| std::ptr::eq(leader.lease, lease));
            // A Lease outlives its holder, whose replacement has another name.
            let member = leader.map(|leader| leader.pod).or_else(|| {
                let neighbours = self.pods_by_label.candidates(&lease.metadata.namespace, []).iter().copied();
                let attachers = neighbours.filter(|&pod| runs_an_attacher(&self.cluster.pods[pod]));
                attachers.rev().max_by_key(|&pod| shared_words(driver, &self.cluster.pods[pod]))
            });
            let Some(member) = member else { continue };
            elected.insert(self.workloads.of_pod[member]);
            let provider =
                self.provider(ProviderKey::Elected(&lease.metadata.namespace, &lease.metadata.name));
            self.graph.providers[provider].pods = self.workloads.siblings(member).to_vec();
            self.graph.providers[provider].leaders = Vec::from_iter(leader);
            self.with_role(PlatformRole::Storage, provider);
            self.attachers.insert(driver, provider);
        }

        let mut unelected = BTreeMap::new();
        for (id, pod) in self.cluster.all_pods().enumerate() {
            let workload = self.workloads.of_pod[id];
            if pod.images.iter().any(|image| image.name.contains("csi-attacher"))
                && !elected.contains(&workload)
            {
                unelected.entry(workload).or_insert(id);
            }
        }
        for member in unelected.into_values() {
            let provider = self.provider(ProviderKey::Pods(self.workloads.siblings(member).to_vec()));
            self.with_role(PlatformRole::Storage, provider);
            self.attachers_without_a_lease.push((&self.cluster.pods[member], provider));
        }
    }

    /// Returns a Pod's needs of the attacher of this driver.
    ///
    /// Nothing ties an attacher without a Lease to its driver, so the names decide. If they do not, each such attacher
    /// may be the one.
    pub(super) fn needs_of_attacher(&self, driver: &'a str) -> Vec<Need<'a>> {
        let kind = NeedKind::Attacher { driver };
        if let Some(&provider) = self.attachers.get(&*lease_name(driver)) {
            return vec![Need { provider, kind, is_certain: true }];
        }
        let scores = self.attachers_without_a_lease.iter().map(|&(pod, _)| shared_words(driver, pod));
        let best = scores.max().unwrap_or(0);
        let drivers = &self.cluster.facts().drivers;
        let is_anothers = |pod| drivers.iter().any(|(_, other, _)| shared_words(other, pod) > best);
        let closest: Vec<_> = (self.attachers_without_a_lease.iter())
            .filter(|&&(pod, _)| shared_words(driver, pod) == best && !is_anothers(pod))
            .collect();
        let is_certain = closest.len() == 1;
        closest.into_iter().map(|&(_, provider)| Need { provider, kind, is_certain }).collect()
    }
}

/// Counts the words of the driver's name that the Pod's namespace, name or images have too.
fn shared_words(driver: &str, pod: &Pod) -> usize {
    let names = || pod.images.iter().map(|image| &*image.name).chain([pod.namespace(), pod.name()]);
    let words = driver.split(['.', '-']).filter(|word| !word.is_empty() && !COMMON_WORDS.contains(word));
    words.filter(|word| names().any(|name| name.contains(word))).count()
}
