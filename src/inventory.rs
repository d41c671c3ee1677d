//! Sorts objects, from files or from a cluster, into workloads and the facts about them.

use serde::{Deserialize, Deserializer};

use crate::facts::storage::{Claim, Class, Driver, Volume};
use crate::facts::{Autoscaler, AutoscalerObject, Facts, Table};
use crate::object::meta::Meta;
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

    /// `namespace` is that of an object that names none.
    pub fn read<'de, D: Deserializer<'de>>(self, namespace: &str, input: D) -> Result<Piece, D::Error> {
        let or_default = |own: String| if own.is_empty() { namespace.into() } else { own };
        let local = |says, meta: Meta| Fact { namespace: or_default(meta.namespace), name: meta.name, says };
        let global = |says, meta: Meta| Fact { namespace: String::new(), name: meta.name, says };
        Ok(Piece::Fact(match self {
            Sort::Workload(kind) => {
                let mut workload = Box::new(Workload::read(kind, input)?);
                workload.meta.namespace = or_default(workload.meta.namespace);
                return Ok(Piece::Workload(workload));
            }
            Sort::Claim => {
                let claim = storage::Claim::deserialize(input)?;
                local(Says::Claim((&claim).into()), claim.metadata)
            }
            Sort::Autoscaler => {
                let scaler = AutoscalerObject::deserialize(input)?;
                local(Says::Autoscaler((&scaler).into()), scaler.metadata)
            }
            Sort::Volume => {
                let volume = storage::PersistentVolume::deserialize(input)?;
                global(Says::Volume((&volume).into()), volume.metadata)
            }
            Sort::Class => {
                let class = storage::StorageClass::deserialize(input)?;
                global(Says::Class((&class).into()), class.metadata)
            }
            Sort::Driver => {
                let driver = storage::CsiDriver::deserialize(input)?;
                global(Says::Driver((&driver).into()), driver.metadata)
            }
        }))
    }
}

/// One object, cut down to what the rules read.
#[derive(Debug, PartialEq)]
pub enum Piece {
    Workload(Box<Workload>),
    Fact(Fact),
}

#[derive(Debug, PartialEq)]
pub struct Fact {
    pub namespace: String,
    pub name: String,
    says: Says,
}

#[derive(Debug, PartialEq)]
enum Says {
    Claim(Claim),
    Autoscaler(Autoscaler),
    Volume(Volume),
    Class(Class),
    Driver(Driver),
}

impl Fact {
    /// Without access modes it is a patch for a claim, which says nothing against the claim itself.
    pub fn claim(&self) -> Option<&Claim> {
        match &self.says {
            Says::Claim(claim) if claim.access.is_some() => Some(claim),
            _ => None,
        }
    }
}

#[derive(Debug, Default)]
pub struct Inventory {
    pub facts: Facts,
    /// Claims that were given twice, differently, as in two overlays. Neither is a fact for other files.
    disputed: Table<()>,
}

impl Inventory {
    /// Keeps a fact, or returns a workload.
    pub fn add_json(&mut self, sort: Sort, json: &str) -> serde_json::Result<Option<Workload>> {
        Ok(match sort.read("default", &mut serde_json::Deserializer::from_str(json))? {
            Piece::Workload(workload) => Some(*workload),
            Piece::Fact(fact) => {
                self.add(fact);
                None
            }
        })
    }

    pub fn add(&mut self, fact: Fact) {
        let (is_claim, facts) = (fact.claim().is_some(), &mut self.facts);
        let (namespace, name) = (&fact.namespace, &fact.name);
        match fact.says {
            Says::Claim(claim) if is_claim => {
                if facts.claims.get(namespace, name).is_some_and(|earlier| *earlier != claim) {
                    self.disputed.set(namespace, name, Some(()));
                }
                facts.claims.set(
                    namespace,
                    name,
                    self.disputed.get(namespace, name).is_none().then_some(claim),
                );
            }
            Says::Claim(_) => {}
            Says::Autoscaler(scaler) => facts.autoscalers.set(namespace, name, Some(scaler)),
            Says::Volume(volume) => facts.volumes.set(namespace, name, Some(volume)),
            Says::Class(class) => facts.classes.set(namespace, name, Some(class)),
            Says::Driver(driver) => facts.drivers.set(namespace, name, Some(driver)),
        }
    }
}
