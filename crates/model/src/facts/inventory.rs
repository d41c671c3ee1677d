//! Collects the facts about workloads, from the objects of files or of a cluster.

use std::collections::HashSet;

use super::inventory_object::{Fact, FactValue, InventoryObject};
use super::storage::Claim;
use super::{Facts, PodDisruptionBudget, Table};
use crate::ObjectKind;
use crate::object::meta::Meta;
use crate::vendors::{Vendor, VendorFact, VolumeReplica};
use crate::workload::Workload;

#[derive(Debug, Clone, Default)]
pub struct Inventory {
    pub facts: Facts,
    /// These claims were given twice with different contents, as in two overlays. Neither counts as a fact for other
    /// files.
    disputed: Table<()>,
}

impl Inventory {
    /// Keeps a fact, or returns a workload.
    pub fn add_json(&mut self, kind: ObjectKind, json: &str) -> serde_json::Result<Option<Workload>> {
        match InventoryObject::read(kind, "default", &mut serde_json::Deserializer::from_str(json))? {
            Some(InventoryObject::Workload(workload)) => return Ok(Some(*workload)),
            Some(InventoryObject::Fact(fact)) => self.add(*fact),
            None => {}
        }
        Ok(None)
    }

    pub fn add(&mut self, fact: Fact) {
        let Fact { namespace, name, value } = fact;
        match value {
            FactValue::Claim(claim) if claim.access.is_some() => self.add_claim(&namespace, &name, claim),
            FactValue::Claim(_) => {}
            FactValue::Autoscaler(scaler) => self.facts.autoscalers.set(&namespace, &name, Some(scaler)),
            FactValue::Volume(volume) => self.facts.volumes.set(&namespace, &name, Some(volume)),
            FactValue::Class(class) => self.facts.classes.set(&namespace, &name, Some(class)),
            FactValue::Driver(driver) => self.facts.drivers.set(&namespace, &name, Some(driver)),
            FactValue::Namespace { labels, choice, mistake } => {
                self.facts.namespaces.set("", &name, Some(labels));
                self.facts.namespace_choices.set("", &name, choice);
                self.facts.namespace_mistakes.set("", &name, mistake);
            }
            FactValue::Vendor(vendor, VendorFact::PodDeletionPolicy(policy)) => {
                self.facts.pod_deletion_policies.insert(vendor, policy);
            }
            FactValue::Vendor(vendor, VendorFact::VolumeReplica(replica)) => {
                self.add_replica(vendor, replica)
            }
            // A patch omits the fields that it does not change, so it must not replace the whole object.
            FactValue::Service(service) => {
                if !service.selector.is_empty() || self.facts.services.get(&namespace, &name).is_none() {
                    self.facts.services.set(&namespace, &name, Some(service));
                }
            }
            FactValue::Budget(mut budget) if budget.spec.selector.is_some() => {
                if budget.disruptions_allowed().is_none() {
                    budget.status.expected_pods = 0;
                }
                self.facts.budgets.set(&namespace, &name, Some(*budget))
            }
            FactValue::Budget(_) => {}
            FactValue::WebhookConfiguration { kind, fail_closed_webhooks, installation } => {
                if !fail_closed_webhooks.is_empty() {
                    self.facts.fail_closed_webhooks.set(
                        "",
                        &format!("{kind}/{name}"),
                        Some(fail_closed_webhooks),
                    );
                }
                if let Some(installation) = installation {
                    self.facts.installation = Some(*installation);
                }
            }
        }
    }

    /// Sets `expectedPods` from these workloads on each PodDisruptionBudget that has no status.
    pub fn count_for_budgets<'a>(&mut self, workloads: impl Iterator<Item = &'a Workload>) {
        let mut counted = HashSet::new();
        for workload in workloads.filter(|each| each.is_reported() && each.has_template) {
            let Meta { namespace, name, .. } = &workload.meta;
            let scaler = self.facts.autoscalers.of(workload);
            let replicas = scaler.map_or(workload.replicas, |scaler| scaler.min);
            let budgets = self.facts.budgets_of(namespace, workload.pod_labels());
            let unobserved = budgets.filter(|budget| budget.disruptions_allowed().is_none());
            let names: Vec<_> = unobserved.map(|budget| budget.metadata.name.clone()).collect();
            // Two overlays may hold the same workload.
            if names.is_empty() || !counted.insert((workload.kind, namespace, name)) {
                continue;
            }
            for name in names {
                if let Some(PodDisruptionBudget { status, .. }) = self.facts.budgets.get_mut(namespace, &name)
                {
                    status.expected_pods = status.expected_pods.saturating_add(replicas);
                }
            }
        }
    }

    fn add_replica(&mut self, vendor: Vendor, replica: VolumeReplica) {
        self.facts.replicas.entry(replica.volume.clone()).or_default().push(replica.clone());
        if !replica.is_healthy() {
            return;
        }
        let nodes = self.facts.replica_nodes.entry(vendor).or_default().entry(replica.volume).or_default();
        if !nodes.contains(&replica.node) {
            nodes.push(replica.node);
        }
    }

    fn add_claim(&mut self, namespace: &str, name: &str, claim: Claim) {
        if self.facts.claims.get(namespace, name).is_some_and(|earlier| *earlier != claim) {
            self.disputed.set(namespace, name, Some(()));
        }
        if self.disputed.get(namespace, name).is_some() {
            self.facts.claims.set(namespace, name, None);
        } else {
            self.facts.claims.set(namespace, name, Some(claim));
        }
    }
}
