//! Reads one object as a workload, or as a fact about workloads.

use serde::{Deserialize, Deserializer};

use super::autoscalers::ScaledObjectJson;
use super::fail_closed_webhook::{AdmissionWebhook, WebhookConfigurationJson};
use super::installation::Installation;
use super::service::{Service, ServiceJson};
use super::storage::{Claim, CsiDriver, PersistentVolume, StorageClass};
use super::{Autoscaler, AutoscalerJson, PodDisruptionBudget};
use crate::ObjectKind;
use crate::object::meta::{Labels, MetaOnly};
use crate::object::storage;
use crate::on_node_loss::OnNodeLoss;
use crate::vendors::{self, Vendor, VendorFact};
use crate::workload::Workload;

/// One object, cut down to the fields that the rules read.
#[derive(Debug, PartialEq)]
pub enum InventoryObject {
    Workload(Box<Workload>),
    Fact(Box<Fact>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fact {
    pub namespace: String,
    pub name: String,
    pub(super) value: FactValue,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum FactValue {
    Claim(Claim),
    Autoscaler(Autoscaler),
    Volume(PersistentVolume),
    Class(StorageClass),
    Driver(CsiDriver),
    Namespace {
        labels: Labels,
        choice: Option<OnNodeLoss>,
        mistake: Option<String>,
    },
    Service(Service),
    Budget(Box<PodDisruptionBudget>),
    WebhookConfiguration {
        kind: ObjectKind,
        fail_closed_webhooks: Vec<AdmissionWebhook>,
        installation: Option<Box<Installation>>,
    },
    Vendor(Vendor, VendorFact),
}

impl InventoryObject {
    /// Returns `None` for a kind that no rule reads. An object that names no namespace gets `namespace`.
    pub fn read<'de, D: Deserializer<'de>>(
        kind: ObjectKind,
        namespace: &str,
        input: D,
    ) -> Result<Option<InventoryObject>, D::Error> {
        let (value, meta) = match kind {
            ObjectKind::PersistentVolumeClaim => {
                let claim = storage::ClaimJson::deserialize(input)?;
                (FactValue::Claim(Claim::from(&claim)), claim.metadata)
            }
            ObjectKind::HorizontalPodAutoscaler => {
                let scaler = AutoscalerJson::deserialize(input)?;
                (FactValue::Autoscaler(Autoscaler::from(&scaler)), scaler.metadata)
            }
            ObjectKind::PersistentVolume => {
                let volume = storage::PersistentVolumeJson::deserialize(input)?;
                (FactValue::Volume(PersistentVolume::from(&volume)), volume.metadata)
            }
            ObjectKind::StorageClass => {
                let class = storage::StorageClassJson::deserialize(input)?;
                (FactValue::Class(StorageClass::from(&class)), class.metadata)
            }
            ObjectKind::CSIDriver => {
                let driver = storage::CsiDriverJson::deserialize(input)?;
                (FactValue::Driver(CsiDriver::from(&driver)), driver.metadata)
            }
            ObjectKind::Namespace => {
                let MetaOnly { metadata } = MetaOnly::deserialize(input)?;
                let (choice, mistake) = (OnNodeLoss::of(&metadata), OnNodeLoss::mistake(&metadata));
                (FactValue::Namespace { labels: metadata.labels.clone(), choice, mistake }, metadata)
            }
            ObjectKind::Service => {
                let service = ServiceJson::deserialize(input)?;
                (FactValue::Service(Service::from(&service)), service.metadata)
            }
            ObjectKind::PodDisruptionBudget => {
                let budget = PodDisruptionBudget::deserialize(input)?;
                let metadata = budget.metadata.clone();
                (FactValue::Budget(Box::new(budget)), metadata)
            }
            ObjectKind::MutatingWebhookConfiguration | ObjectKind::ValidatingWebhookConfiguration => {
                let configuration = WebhookConfigurationJson::deserialize(input)?;
                let installation = match kind {
                    ObjectKind::MutatingWebhookConfiguration => {
                        Installation::of(&configuration).map(Box::new)
                    }
                    _ => None,
                };
                (
                    FactValue::WebhookConfiguration {
                        kind,
                        fail_closed_webhooks: configuration.blocking_webhooks(),
                        installation,
                    },
                    configuration.metadata,
                )
            }
            ObjectKind::ScaledObject => {
                let mut scaled = ScaledObjectJson::deserialize(input)?;
                // KEDA gives this name to the HorizontalPodAutoscaler that it makes.
                scaled.metadata.name.insert_str(0, "keda-hpa-");
                (FactValue::Autoscaler(Autoscaler::from(&scaled)), scaled.metadata)
            }
            _ if kind.is_workload() || vendors::of_database_kind(kind).is_some() => {
                let mut workload = Box::new(Workload::read(kind, input)?);
                workload.meta.namespace = namespace_of(kind, workload.meta.namespace, namespace);
                return Ok(Some(InventoryObject::Workload(workload)));
            }
            _ => {
                let Some(vendor) = vendors::of_fact_kind(kind) else { return Ok(None) };
                let Some((metadata, fact)) = vendor.read_fact(kind, input)? else { return Ok(None) };
                (FactValue::Vendor(vendor, fact), metadata)
            }
        };
        let namespace = namespace_of(kind, meta.namespace, namespace);
        Ok(Some(InventoryObject::Fact(Box::new(Fact { namespace, name: meta.name, value }))))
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
    /// A claim without access modes is a patch, and says nothing about the whole claim.
    pub fn claim(&self) -> Option<&Claim> {
        match &self.value {
            FactValue::Claim(claim) if claim.access.is_some() => Some(claim),
            _ => None,
        }
    }
}
