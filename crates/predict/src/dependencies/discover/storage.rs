//! Finds what a Pod needs in order to use its volumes.

use outlive_model::facts::storage::PersistentVolume;
use outlive_model::vendors::{self, DaemonRole, Redundancy, StorageDaemon};

use super::{GraphBuilder, ProviderKey};
use crate::dependencies::{Need, NeedKind, PlatformRole};

impl<'a> GraphBuilder<'a, '_> {
    pub(super) fn find_storage_daemons(&mut self) {
        let mut groups: Vec<(&str, &DaemonRole, Vec<usize>)> = Vec::new();
        for (id, pod) in self.cluster.all_pods().enumerate() {
            let Some(StorageDaemon { role, .. }) = vendors::storage_daemon(&pod.workload) else { continue };
            match groups.iter_mut().find(|group| (group.0, group.1) == (pod.namespace(), role)) {
                Some((.., pods)) => pods.push(id),
                None => groups.push((pod.namespace(), role, vec![id])),
            }
        }
        for (namespace, role, pods) in groups {
            let provider = self.provider(ProviderKey::StorageDaemons(pods));
            self.graph.providers[provider].storage_daemons = Some((namespace, role));
            self.storage_daemons.entry(namespace).or_default().push(provider);
        }
    }

    fn find_storage_quorums(&mut self, pod: usize, claim: &'a str, volume: &'a PersistentVolume) {
        let Some(needed) = &volume.needed_daemons else { return };
        for provider in self.storage_daemons.get(&*needed.namespace).cloned().unwrap_or_default() {
            let Some((_, role)) = self.graph.providers[provider].storage_daemons else { continue };
            if !needed.roles.contains(role) {
                continue;
            }
            self.with_role(PlatformRole::Storage, provider);
            self.graph.providers[provider].clients.push(pod);
            // A majority is a fixed rule, but outlive only assumes how the data is spread over the other daemons.
            let is_certain = role.redundancy == Redundancy::Majority;
            let kind = NeedKind::StorageQuorum { system: role.system_name, volume: claim };
            self.graph.needs.entry(pod).or_default().push(Need { provider, kind, is_certain });
        }
    }

    pub(super) fn find_server(&mut self, pod: usize, volume: &'a str, address: &'a str) {
        if let Some(provider) = self.at(address) {
            self.with_role(PlatformRole::Storage, provider);
            self.need(pod, provider, NeedKind::Server { volume });
        }
    }

    pub(super) fn find_storage(&mut self, pod: usize, claim: &'a str, volume: &'a PersistentVolume) {
        let facts = self.cluster.facts();
        if let Some(driver) = volume.driver.as_deref()
            && facts.needs_attaching(volume)
        {
            let attachers = self.needs_of_attacher(driver);
            self.graph.needs.entry(pod).or_default().extend(attachers);
            if let Some(dns) = self.dns
                && volume.mover().is_some_and(|mover| mover.needs_dns)
            {
                self.need(pod, dns, NeedKind::Dns { driver: Some(driver) });
            }
        }
        self.find_storage_quorums(pod, claim, volume);
        if let Some(address) = &volume.server {
            self.find_server(pod, claim, address);
        }
        let name = facts
            .claims
            .get(self.cluster.pods[pod].namespace(), claim)
            .and_then(|claim| claim.volume.as_deref());
        let mut names = [name, volume.handle()].into_iter().flatten();
        if let Some(&provider) = names.find_map(|name| self.file_servers.get(name)) {
            self.with_role(PlatformRole::Storage, provider);
            self.need(pod, provider, NeedKind::Server { volume: claim });
        }
        if let Some(holders) = facts.nodes_with_a_replica(volume) {
            let nodes = holders.iter().filter_map(|name| self.nodes.get(name.as_str()).copied()).collect();
            let provider = self.provider(ProviderKey::Nodes(nodes));
            self.need(pod, provider, NeedKind::Copies { volume: claim });
        } else if !volume.node_bound
            && let Some((name, copies)) = name.zip(volume.copies)
        {
            self.graph.unlocated_replicas.insert(name, copies);
        }
    }
}
