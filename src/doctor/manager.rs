//! Finds the tool that manages an object, and that would undo or lose a change made with kubectl.

use outlive_model::cluster::{Cluster, Pod};
use outlive_model::object::meta::Labels;
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, PartialEq)]
pub enum Manager {
    /// k3s applies this object from a manifest of its own.
    K3sManifest,
    /// k3s installs its Traefik from a chart of its own.
    K3sTraefik,
    FluxHelmRelease(String),
    FluxKustomization(String),
    ArgoCd(String),
    Helm,
    /// Another tool, or the controller of an owner such as a SealedSecret, writes this object.
    Other(String),
}

impl Manager {
    pub fn of(labels: &Labels) -> Option<Manager> {
        if let Some(name) = labels.get("helm.toolkit.fluxcd.io/name") {
            Some(Manager::FluxHelmRelease(name.into()))
        } else if let Some(name) = labels.get("kustomize.toolkit.fluxcd.io/name") {
            Some(Manager::FluxKustomization(name.into()))
        } else if let Some(name) = labels.get("argocd.argoproj.io/instance") {
            Some(Manager::ArgoCd(name.into()))
        } else if labels.get("app.kubernetes.io/managed-by") == Some("Helm") {
            Some(Manager::Helm)
        } else {
            None
        }
    }

    /// Reads the whole object, whose annotations and owners name more tools than its labels do.
    pub fn of_object(object: &Value) -> Option<Manager> {
        let meta = &object["metadata"];
        let labels = Labels::deserialize(&meta["labels"]).unwrap_or_default();
        // Argo CD 3 marks an object as APPLICATION:GROUP/KIND:NAMESPACE/NAME. Version 2 has only the usual label.
        if let Some(id) = meta["annotations"]["argocd.argoproj.io/tracking-id"].as_str() {
            return Some(Manager::ArgoCd(id.split(':').next().unwrap_or(id).into()));
        }
        let mut writers = meta["managedFields"].as_array().into_iter().flatten();
        if writers.any(|writer| writer["manager"] == "argocd-controller")
            && let Some(name) = labels.get("app.kubernetes.io/instance")
        {
            return Some(Manager::ArgoCd(name.into()));
        }
        if let Some(manager) = Manager::of(&labels) {
            return Some(manager);
        }
        let owner = &meta["ownerReferences"][0];
        if let (Some(kind), Some(name)) = (owner["kind"].as_str(), owner["name"].as_str()) {
            return Some(Manager::Other(format!("The {kind} {name}")));
        }
        if labels.has("objectset.rio.cattle.io/hash") {
            return Some(Manager::Other("k3s or Fleet".into()));
        }
        None
    }

    pub fn of_namespace(cluster: &Cluster, namespace: &str) -> Option<Manager> {
        Manager::of(cluster.facts().namespaces.get("", namespace)?)
    }

    /// Returns the manager of the Pod's workload, or of the Pod if it is bare.
    pub fn of_workload(cluster: &Cluster, pod: &Pod) -> Option<Manager> {
        let meta = &cluster.source_of(pod).unwrap_or(&pod.workload).meta;
        let manager = Manager::of(&meta.labels);
        let is_k3s = cluster.nodes.iter().any(|node| node.status.node_info.kubelet_version.contains("+k3s"));
        if !is_k3s || meta.namespace != "kube-system" {
            return manager;
        }
        match (meta.name.as_str(), manager) {
            ("traefik", None | Some(Manager::Helm)) => Some(Manager::K3sTraefik),
            ("coredns" | "metrics-server" | "local-path-provisioner", None) => Some(Manager::K3sManifest),
            (_, manager) => manager,
        }
    }

    /// Returns the sentence that says where to make a change such as "set 2 replicas". Returns `None` if kubectl's
    /// change lasts: k3s keeps the fields that its manifests do not set, such as replicas and annotations.
    pub fn instruction(&self, change: &str) -> Option<String> {
        Some(match self {
            Manager::K3sManifest => return None,
            Manager::K3sTraefik => {
                format!(
                    "k3s manages it, so {change} in the values of the HelmChartConfig kube-system/traefik."
                )
            }
            Manager::FluxHelmRelease(name) => {
                format!("Flux manages it, so {change} in Git, in the values of the HelmRelease {name}.")
            }
            Manager::FluxKustomization(name) => {
                format!("Flux manages it, so {change} in Git, in the files of the Kustomization {name}.")
            }
            Manager::ArgoCd(name) => {
                format!("Argo CD manages it, so {change} in Git, in the Application {name}.")
            }
            Manager::Helm => {
                format!("Helm manages it, so {change} in the chart's values in Git, and upgrade.")
            }
            Manager::Other(name) => format!("{name} manages it, so {change} in its source."),
        })
    }
}
