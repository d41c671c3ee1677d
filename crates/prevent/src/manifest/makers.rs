//! Objects that make workloads of which the files say too little.

use outlive_model::object::group_of;

use super::ManifestObject;

/// By their API group and kind.
const KNOWN: [(&str, &str); 18] = [
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("helm.cattle.io", "HelmChart"),
    ("helm.k0sproject.io", "Chart"),
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
    ("fleet.cattle.io", "GitRepo"),
    ("monitoring.coreos.com", "Prometheus"),
    ("monitoring.coreos.com", "Alertmanager"),
    ("grafana.integreatly.org", "Grafana"),
    ("ceph.rook.io", "CephCluster"),
    ("kafka.strimzi.io", "Kafka"),
    ("acid.zalan.do", "postgresql"),
    ("k8s.mariadb.com", "MariaDB"),
    ("dragonflydb.io", "Dragonfly"),
    ("rabbitmq.com", "RabbitmqCluster"),
    ("keda.sh", "ScaledJob"),
    ("serving.knative.dev", "Service"),
    ("kubevirt.io", "VirtualMachine"),
];
/// An operator's resource that has one of these in its spec runs Pods.
const SIGNS: [&str; 8] = [
    "replicas",
    "replicaCount",
    "instances",
    "numberOfInstances",
    "members",
    "nodeSets",
    "image",
    "podTemplate",
];

pub fn makes_workloads(object: &ManifestObject) -> bool {
    let group = group_of(&object.api_version);
    let is_an_operators =
        group.contains('.') && !group.ends_with(".k8s.io") && !group.ends_with("toolkit.fluxcd.io");
    let has_any = |keys: &[&str]| {
        object.node.get("spec").is_some_and(|spec| keys.iter().any(|key| spec.get(key).is_some()))
    };
    // With these, what Flux applies differs from the files.
    let changes_files =
        group == "kustomize.toolkit.fluxcd.io" && has_any(&["patches", "postBuild", "components"]);
    KNOWN.contains(&(group, &object.kind)) || (is_an_operators && has_any(&SIGNS)) || changes_files
}
