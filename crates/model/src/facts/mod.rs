//! Holds what is known about the objects around a workload. Any look-up may find nothing.

mod autoscalers;
pub mod budget;
pub(crate) mod driver_names;
pub mod fail_closed_webhook;
mod host_path;
mod installation;
mod inventory;
mod inventory_object;
mod namespace_mode;
pub mod service;
pub mod storage;
mod table;

use std::collections::BTreeMap;

pub use autoscalers::{Autoscaler, AutoscalerJson, Autoscalers};
pub use budget::PodDisruptionBudget;
pub use fail_closed_webhook::{AdmissionWebhook, ApiRequest};
pub use host_path::HostResource;
pub use installation::{Installation, WEBHOOK};
pub use inventory::Inventory;
pub use inventory_object::{Fact, InventoryObject};
pub use namespace_mode::{IGNORE, ModeSetting, NamespaceMode};
pub use service::Service;
pub use table::Table;

use crate::object::meta::Labels;
use crate::on_node_loss::OnNodeLoss;
use crate::vendors::{PodDeletionPolicy, Vendor, VolumeReplica};

#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub claims: Table<storage::Claim>,
    pub volumes: Table<storage::PersistentVolume>,
    pub classes: Table<storage::StorageClass>,
    pub drivers: Table<storage::CsiDriver>,
    pub autoscalers: Autoscalers,
    /// These are the labels of each namespace.
    pub namespaces: Table<Labels>,
    /// These namespaces have the annotation `outlive.dev/on-node-loss`.
    pub namespace_choices: Table<OnNodeLoss>,
    /// These are the warnings about Namespaces whose annotation `outlive.dev/on-node-loss` has an unknown value.
    pub namespace_mistakes: Table<String>,
    pub services: Table<Service>,
    pub budgets: Table<PodDisruptionBudget>,
    /// The key is the `KIND/NAME` of the webhook configuration.
    pub(crate) fail_closed_webhooks: Table<Vec<AdmissionWebhook>>,
    /// These nodes hold a healthy replica, by the volume's vendor and handle.
    pub replica_nodes: BTreeMap<Vendor, BTreeMap<String, Vec<String>>>,
    /// These are all replicas of each volume, healthy or not, by the volume's handle.
    pub replicas: BTreeMap<String, Vec<VolumeReplica>>,
    pub pod_deletion_policies: BTreeMap<Vendor, PodDeletionPolicy>,
    /// The fencer would release any node that lost power now.
    pub every_node_is_fenced: bool,
    /// This is `None` if outlive's webhook is not registered.
    pub installation: Option<Installation>,
    /// The webhook holds every namespace at `audit`.
    pub is_audit_only: bool,
}

impl Facts {
    /// Returns what the namespace's label and the default mode say. A namespace that was not read has no mode.
    pub fn mode_setting(&self, namespace: &str) -> ModeSetting<'_> {
        let Some(labels) = self.namespaces.get("", namespace) else { return ModeSetting::Unset };
        match &self.installation {
            Some(installation) => installation.mode_setting(namespace, labels),
            None => ModeSetting::of(namespace, labels, None),
        }
    }

    /// Returns whether the namespace's mode is `enforce`, and the installation does not overrule that.
    pub fn is_at_enforce(&self, namespace: &str) -> bool {
        self.is_set_to_enforce(namespace) && !self.is_audit_only && !self.is_excluded(namespace)
    }

    /// Returns whether the namespace is labelled `enforce`, but the installation excludes it.
    pub fn is_excluded(&self, namespace: &str) -> bool {
        let (Some(installation), Some(labels)) = (&self.installation, self.namespaces.get("", namespace))
        else {
            return false;
        };
        self.is_set_to_enforce(namespace) && installation.excludes(namespace, labels)
    }

    fn is_set_to_enforce(&self, namespace: &str) -> bool {
        self.mode_setting(namespace).mode() == Some(NamespaceMode::Enforce)
    }

    /// Returns the namespace that outlive's registered webhook runs in.
    pub fn webhook_namespace(&self) -> Option<&str> {
        self.installation.as_ref()?.home.as_deref()
    }

    pub fn fail_closed_webhooks(&self) -> impl Iterator<Item = &AdmissionWebhook> {
        self.webhooks_on(ApiRequest::PodCreation)
    }

    pub fn has_a_class_of(&self, vendor: Vendor) -> bool {
        self.classes.within("").any(|(_, class)| class.vendor == Some(vendor))
    }

    /// Answers [`AdmissionWebhook::covers`] with the namespace's labels, if they are known.
    pub fn webhook_covers(&self, webhook: &AdmissionWebhook, namespace: &str, pod: &Labels) -> Option<bool> {
        webhook.covers(namespace, self.namespaces.get("", namespace), pod)
    }

    /// Returns whether a Pod with these labels is behind the webhook's Service.
    pub fn is_backend_of(&self, webhook: &AdmissionWebhook, namespace: &str, pod: &Labels) -> bool {
        let Some(named) = &webhook.client_config.service else { return false };
        named.namespace == namespace
            && self.services.get(namespace, &named.name).is_some_and(|service| service.selects(pod))
    }

    pub fn budgets_of<'a>(
        &'a self,
        namespace: &str,
        pod: &'a Labels,
    ) -> impl Iterator<Item = &'a PodDisruptionBudget> + use<'a> {
        self.budgets.within(namespace).map(|(_, budget)| budget).filter(|budget| budget.selects(pod))
    }
}

/// One of a workload's Pods, on a node that is not Ready.
#[derive(Debug, Clone, PartialEq)]
pub struct DeadPod {
    pub name: String,
    pub node: String,
}
