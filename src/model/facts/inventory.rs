//! Sorts objects, from files or from a cluster, into workloads and the facts about them.

use serde::{Deserialize, Deserializer};

use super::storage::{Claim, Class, Driver, Volume};
use super::{Autoscaler, AutoscalerObject, Facts, Table};
use crate::model::ObjectKind;
use crate::model::object::storage;
use crate::model::workload::Workload;

/// One object, cut down to what the rules read.
#[derive(Debug, PartialEq)]
pub enum Object {
    Workload(Box<Workload>),
    Fact(Fact),
}

#[derive(Debug, PartialEq)]
pub struct Fact {
    pub namespace: String,
    pub name: String,
    value: FactValue,
}

#[derive(Debug, PartialEq)]
enum FactValue {
    Claim(Claim),
    Autoscaler(Autoscaler),
    Volume(Volume),
    Class(Class),
    Driver(Driver),
}

impl Object {
    /// `None` for a kind that no rule reads. `namespace` is that of an object that names none.
    pub fn read<'de, D: Deserializer<'de>>(
        kind: ObjectKind,
        namespace: &str,
        input: D,
    ) -> Result<Option<Object>, D::Error> {
        let (value, meta) = match kind {
            ObjectKind::PersistentVolumeClaim => {
                let claim = storage::Claim::deserialize(input)?;
                (FactValue::Claim(Claim::from(&claim)), claim.metadata)
            }
            ObjectKind::HorizontalPodAutoscaler => {
                let scaler = AutoscalerObject::deserialize(input)?;
                (FactValue::Autoscaler(Autoscaler::from(&scaler)), scaler.metadata)
            }
            ObjectKind::PersistentVolume => {
                let volume = storage::PersistentVolume::deserialize(input)?;
                (FactValue::Volume(Volume::from(&volume)), volume.metadata)
            }
            ObjectKind::StorageClass => {
                let class = storage::StorageClass::deserialize(input)?;
                (FactValue::Class(Class::from(&class)), class.metadata)
            }
            ObjectKind::CSIDriver => {
                let driver = storage::CsiDriver::deserialize(input)?;
                (FactValue::Driver(Driver::from(&driver)), driver.metadata)
            }
            _ if kind.is_workload() => {
                let mut workload = Box::new(Workload::read(kind, input)?);
                workload.meta.namespace = namespace_of(kind, workload.meta.namespace, namespace);
                return Ok(Some(Object::Workload(workload)));
            }
            _ => return Ok(None),
        };
        let namespace = namespace_of(kind, meta.namespace, namespace);
        Ok(Some(Object::Fact(Fact { namespace, name: meta.name, value })))
    }
}

fn namespace_of(kind: ObjectKind, own: String, default: &str) -> String {
    if !kind.is_namespaced() {
        String::new()
    } else if own.is_empty() {
        default.into()
    } else {
        own
    }
}

impl Fact {
    /// Without access modes it is a patch for a claim, which says nothing against the claim itself.
    pub fn claim(&self) -> Option<&Claim> {
        match &self.value {
            FactValue::Claim(claim) if claim.access.is_some() => Some(claim),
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
    pub fn add_json(&mut self, kind: ObjectKind, json: &str) -> serde_json::Result<Option<Workload>> {
        match Object::read(kind, "default", &mut serde_json::Deserializer::from_str(json))? {
            Some(Object::Workload(workload)) => return Ok(Some(*workload)),
            Some(Object::Fact(fact)) => self.add(fact),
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
