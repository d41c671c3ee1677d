//! Sorts objects, from files or from a cluster, into workloads and the facts about them.

use serde::{Deserialize, Deserializer};

use crate::facts::storage::Claim;
use crate::facts::{AutoscalerObject, Facts, Table};
use crate::object::storage;
use crate::workload::{Kind, Workload};

/// The kinds that the rules read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sort {
    Workload(Kind),
    Claim,
    Volume,
    Class,
    Driver,
    Autoscaler,
}

impl Sort {
    pub fn of(group: &str, kind: &str) -> Option<Sort> {
        Some(match (group, kind) {
            ("", "PersistentVolumeClaim") => Sort::Claim,
            ("", "PersistentVolume") => Sort::Volume,
            ("storage.k8s.io", "StorageClass") => Sort::Class,
            ("storage.k8s.io", "CSIDriver") => Sort::Driver,
            ("autoscaling" | "extensions", "HorizontalPodAutoscaler") => Sort::Autoscaler,
            _ => Sort::Workload(Kind::of(group, kind)?),
        })
    }
}

#[derive(Debug)]
pub struct Inventory {
    pub facts: Facts,
    /// The claims added since this was last taken.
    pub recent_claims: Table<Claim>,
    /// Claims that were given twice, differently, as in two overlays. Neither is a fact for other files.
    disputed: Table<()>,
    default_namespace: String,
}

impl Inventory {
    pub fn new(default_namespace: &str) -> Inventory {
        let (facts, recent_claims, disputed) = Default::default();
        Inventory { facts, recent_claims, disputed, default_namespace: default_namespace.into() }
    }

    /// Keeps a fact, or returns a workload.
    pub fn add<'de, D: Deserializer<'de>>(
        &mut self,
        sort: Sort,
        input: D,
    ) -> Result<Option<Workload>, D::Error> {
        let or_default = |namespace: &mut String| {
            if namespace.is_empty() {
                namespace.clone_from(&self.default_namespace);
            }
        };
        match sort {
            Sort::Workload(kind) => {
                let mut workload = Workload::read(kind, input)?;
                or_default(&mut workload.meta.namespace);
                return Ok(Some(workload));
            }
            Sort::Claim => {
                let mut claim = storage::Claim::deserialize(input)?;
                or_default(&mut claim.metadata.namespace);
                self.add_claim(&claim.metadata.namespace, &claim.metadata.name, Claim::from(&claim));
            }
            Sort::Autoscaler => {
                let mut scaler = AutoscalerObject::deserialize(input)?;
                or_default(&mut scaler.metadata.namespace);
                self.facts.autoscalers.set(
                    &scaler.metadata.namespace,
                    &scaler.metadata.name,
                    Some((&scaler).into()),
                );
            }
            Sort::Volume => {
                let volume = storage::PersistentVolume::deserialize(input)?;
                self.facts.volumes.set("", &volume.metadata.name, Some((&volume).into()));
            }
            Sort::Class => {
                let class = storage::StorageClass::deserialize(input)?;
                self.facts.classes.set("", &class.metadata.name, Some((&class).into()));
            }
            Sort::Driver => {
                let driver = storage::CsiDriver::deserialize(input)?;
                self.facts.drivers.set("", &driver.metadata.name, Some((&driver).into()));
            }
        }
        Ok(None)
    }

    fn add_claim(&mut self, namespace: &str, name: &str, claim: Claim) {
        // Without access modes it is a patch for a claim, which says nothing against the claim itself.
        if claim.access.is_none() {
            return;
        }
        if self.facts.claims.get(namespace, name).is_some_and(|earlier| *earlier != claim) {
            self.disputed.set(namespace, name, Some(()));
        }
        let agreed = self.disputed.get(namespace, name).is_none();
        self.facts.claims.set(namespace, name, agreed.then(|| claim.clone()));
        self.recent_claims.set(namespace, name, Some(claim));
    }
}
