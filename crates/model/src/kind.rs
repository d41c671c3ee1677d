//! Lists every kind that outlive reads or writes.

use super::object::group_of;

/// Declares each kind by its name in Kubernetes, with its API version, its plural and its scope.
macro_rules! kinds {
    ($($name:ident: $api_version:literal, $plural:literal, $scope:ident;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum ObjectKind {
            $($name,)*
        }

        const KINDS: &[KindEntry] = &[$(KindEntry {
            kind: ObjectKind::$name,
            name: stringify!($name),
            api_version: $api_version,
            plural: $plural,
            scope: KindScope::$scope,
        },)*];
    };
}

kinds! {
    Pod: "v1", "pods", Namespace;
    Deployment: "apps/v1", "deployments", Namespace;
    ReplicaSet: "apps/v1", "replicasets", Namespace;
    ReplicationController: "v1", "replicationcontrollers", Namespace;
    StatefulSet: "apps/v1", "statefulsets", Namespace;
    DaemonSet: "apps/v1", "daemonsets", Namespace;
    Job: "batch/v1", "jobs", Namespace;
    CronJob: "batch/v1", "cronjobs", Namespace;
    DeploymentConfig: "apps.openshift.io/v1", "deploymentconfigs", Namespace;
    Rollout: "argoproj.io/v1alpha1", "rollouts", Namespace;
    PersistentVolumeClaim: "v1", "persistentvolumeclaims", Namespace;
    PersistentVolume: "v1", "persistentvolumes", Cluster;
    StorageClass: "storage.k8s.io/v1", "storageclasses", Cluster;
    CSIDriver: "storage.k8s.io/v1", "csidrivers", Cluster;
    CSINode: "storage.k8s.io/v1", "csinodes", Cluster;
    VolumeAttachment: "storage.k8s.io/v1", "volumeattachments", Cluster;
    HorizontalPodAutoscaler: "autoscaling/v2", "horizontalpodautoscalers", Namespace;
    Node: "v1", "nodes", Cluster;
    Lease: "coordination.k8s.io/v1", "leases", Namespace;
    Namespace: "v1", "namespaces", Cluster;
    ResourceQuota: "v1", "resourcequotas", Namespace;
    LimitRange: "v1", "limitranges", Namespace;
    ConfigMap: "v1", "configmaps", Namespace;
    Secret: "v1", "secrets", Namespace;
    Event: "v1", "events", Namespace;
    Service: "v1", "services", Namespace;
    Ingress: "networking.k8s.io/v1", "ingresses", Namespace;
    HTTPRoute: "gateway.networking.k8s.io/v1", "httproutes", Namespace;
    IngressRoute: "traefik.io/v1alpha1", "ingressroutes", Namespace;
    PodDisruptionBudget: "policy/v1", "poddisruptionbudgets", Namespace;
    MutatingWebhookConfiguration: "admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations", Cluster;
    ValidatingWebhookConfiguration: "admissionregistration.k8s.io/v1", "validatingwebhookconfigurations", Cluster;
    Replica: "longhorn.io/v1beta2", "replicas", Namespace;
    Setting: "longhorn.io/v1beta2", "settings", Namespace;
    ScaledObject: "keda.sh/v1alpha1", "scaledobjects", Namespace;
    Cluster: "postgresql.cnpg.io/v1", "clusters", Namespace;
}

struct KindEntry {
    kind: ObjectKind,
    name: &'static str,
    api_version: &'static str,
    plural: &'static str,
    scope: KindScope,
}

#[derive(PartialEq)]
enum KindScope {
    Namespace,
    Cluster,
}

impl ObjectKind {
    /// These kinds hold a Pod template. Controllers come before the Pods that they own.
    pub const WORKLOADS: [ObjectKind; 10] = [
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::ReplicaSet,
        Self::ReplicationController,
        Self::CronJob,
        Self::Job,
        Self::DeploymentConfig,
        Self::Rollout,
        Self::Pod,
    ];

    /// These kinds describe a Pod's volumes.
    pub const STORAGE: [ObjectKind; 4] =
        [Self::PersistentVolumeClaim, Self::PersistentVolume, Self::StorageClass, Self::CSIDriver];

    /// These kinds say what a workload depends on, and what depends on it. The webhook does not watch them for that
    /// purpose.
    pub const SURROUNDINGS: [ObjectKind; 5] = [
        Self::Namespace,
        Self::Service,
        Self::PodDisruptionBudget,
        Self::MutatingWebhookConfiguration,
        Self::ValidatingWebhookConfiguration,
    ];

    pub fn of(group: &str, name: &str) -> Option<ObjectKind> {
        let KindEntry { kind, api_version, .. } = KINDS.iter().find(|entry| entry.name == name)?;
        if group == group_of(api_version) || Some(group) == kind.older_group() { Some(*kind) } else { None }
    }

    pub fn of_workload(group: &str, name: &str) -> Option<ObjectKind> {
        Self::of(group, name).filter(|kind| kind.is_workload())
    }

    /// Returns an API group that the kind has left, and that old manifests still name.
    fn older_group(self) -> Option<&'static str> {
        match self {
            Self::Deployment
            | Self::ReplicaSet
            | Self::DaemonSet
            | Self::Job
            | Self::HorizontalPodAutoscaler => Some("extensions"),
            Self::DeploymentConfig => Some(""),
            Self::IngressRoute => Some("traefik.containo.us"),
            _ => None,
        }
    }

    fn entry(self) -> &'static KindEntry {
        &KINDS[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.entry().name
    }

    pub fn api_version(self) -> &'static str {
        self.entry().api_version
    }

    pub fn plural(self) -> &'static str {
        self.entry().plural
    }

    /// Returns the name that `kubectl get` takes. A plural that is ambiguous gets its API group.
    pub fn resource(self) -> &'static str {
        match self {
            Self::Replica => "replicas.longhorn.io",
            Self::Setting => "settings.longhorn.io",
            Self::IngressRoute => "ingressroutes.traefik.io",
            Self::Cluster => "clusters.postgresql.cnpg.io",
            _ => self.plural(),
        }
    }

    pub fn is_namespaced(self) -> bool {
        self.entry().scope == KindScope::Namespace
    }

    pub fn is_workload(self) -> bool {
        Self::WORKLOADS.contains(&self)
    }

    /// Returns the JSON pointer to the Pod spec.
    pub fn pod_spec(self) -> &'static str {
        match self {
            ObjectKind::Pod => "/spec",
            ObjectKind::CronJob => "/spec/jobTemplate/spec/template/spec",
            _ => "/spec/template/spec",
        }
    }

    /// Returns the kind that directly owns this kind's Pods.
    pub fn pod_owner(self) -> ObjectKind {
        match self {
            ObjectKind::Deployment | ObjectKind::Rollout => ObjectKind::ReplicaSet,
            ObjectKind::DeploymentConfig => ObjectKind::ReplicationController,
            ObjectKind::CronJob => ObjectKind::Job,
            other => other,
        }
    }

    /// Returns whether the kind keeps a number of interchangeable Pods, and replaces a Pod as soon as it is evicted.
    pub fn replaces_at_once(self) -> bool {
        matches!(self.pod_owner(), ObjectKind::ReplicaSet | ObjectKind::ReplicationController)
    }
}

impl std::fmt::Display for ObjectKind {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.name())
    }
}
