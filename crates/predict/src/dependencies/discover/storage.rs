//! Finds what a Pod needs in order to use its volumes.

use outlive_model::facts::storage::PersistentVolume;

use super::{GraphBuilder, ProviderKey};
use crate::dependencies::{NeedKind, PlatformRole};

impl<'a> GraphBuilder<'a, '_> {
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
        }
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

