//! Where the API server serves each kind.

use crate::workload::Kind;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Resource {
    pub api_version: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
}

const fn namespaced(api_version: &'static str, plural: &'static str) -> Resource {
    Resource { api_version, plural, namespaced: true }
}

const fn cluster_wide(api_version: &'static str, plural: &'static str) -> Resource {
    Resource { api_version, plural, namespaced: false }
}

pub const NAMESPACES: Resource = cluster_wide("v1", "namespaces");
pub const VOLUMES: Resource = cluster_wide("v1", "persistentvolumes");
pub const CLASSES: Resource = cluster_wide("storage.k8s.io/v1", "storageclasses");
pub const DRIVERS: Resource = cluster_wide("storage.k8s.io/v1", "csidrivers");
pub const NODES: Resource = cluster_wide("v1", "nodes");
pub const ATTACHMENTS: Resource = cluster_wide("storage.k8s.io/v1", "volumeattachments");
pub const QUOTAS: Resource = namespaced("v1", "resourcequotas");
pub const LEASES: Resource = namespaced("coordination.k8s.io/v1", "leases");
pub const CLAIMS: Resource = namespaced("v1", "persistentvolumeclaims");
pub const CONFIG_MAPS: Resource = namespaced("v1", "configmaps");
pub const PODS: Resource = namespaced("v1", "pods");
pub const EVENTS: Resource = namespaced("v1", "events");
pub const DEPLOYMENTS: Resource = namespaced("apps/v1", "deployments");
pub const STATEFUL_SETS: Resource = namespaced("apps/v1", "statefulsets");
pub const AUTOSCALERS: Resource = namespaced("autoscaling/v2", "horizontalpodautoscalers");

impl Resource {
    pub fn of(kind: Kind) -> Resource {
        let plural = match kind {
            Kind::Pod => PODS.plural,
            Kind::Deployment => DEPLOYMENTS.plural,
            Kind::StatefulSet => STATEFUL_SETS.plural,
            Kind::ReplicaSet => "replicasets",
            Kind::ReplicationController => "replicationcontrollers",
            Kind::DaemonSet => "daemonsets",
            Kind::Job => "jobs",
            Kind::CronJob => "cronjobs",
            Kind::DeploymentConfig => "deploymentconfigs",
            Kind::Rollout => "rollouts",
        };
        namespaced(kind.api_version(), plural)
    }

    /// The collection's path; with an empty namespace, across all of them.
    pub fn path(&self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        match self.namespaced && !namespace.is_empty() {
            true => format!("/{root}/{}/namespaces/{}/{}", self.api_version, escape(namespace), self.plural),
            false => format!("/{root}/{}/{}", self.api_version, self.plural),
        }
    }

    pub fn object_path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.path(namespace), escape(name))
    }
}

/// Names come from requests and command lines, and must stay one part of a URL.
pub fn escape(text: &str) -> impl std::fmt::Display {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}
