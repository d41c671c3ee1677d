//! Recognises objects that create workloads which the files do not show, such as a HelmRelease.

use outlive_model::object::group_of;

use super::ManifestObject;

/// Each entry is an API group and a kind.
const KNOWN_KINDS: [(&str, &str); 18] = [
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
/// An operator's resource probably runs Pods if its spec has one of these keys.
const WORKLOAD_KEYS: [&str; 8] = [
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
    // With these keys, Flux applies something other than what the files say.
    let changes_files =
        group == "kustomize.toolkit.fluxcd.io" && has_any(&["patches", "postBuild", "components"]);
    KNOWN_KINDS.contains(&(group, &object.kind))
        || (is_an_operators && has_any(&WORKLOAD_KEYS))
        || changes_files
}
