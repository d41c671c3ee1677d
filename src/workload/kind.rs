//! The kinds that hold a Pod template, and where they hold it.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Pod,
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
    DeploymentConfig,
    Rollout,
}

impl Kind {
    /// Controllers come before the Pods that they own.
    pub const ALL: [Kind; 10] = [
        Kind::Deployment,
        Kind::StatefulSet,
        Kind::DaemonSet,
        Kind::ReplicaSet,
        Kind::ReplicationController,
        Kind::CronJob,
        Kind::Job,
        Kind::DeploymentConfig,
        Kind::Rollout,
        Kind::Pod,
    ];

    /// Older groups count too: `extensions`, and the core group for a DeploymentConfig.
    pub fn of(group: &str, kind: &str) -> Option<Kind> {
        Some(match (group, kind) {
            ("", "Pod") => Kind::Pod,
            ("", "ReplicationController") => Kind::ReplicationController,
            ("apps" | "extensions", "Deployment") => Kind::Deployment,
            ("apps" | "extensions", "ReplicaSet") => Kind::ReplicaSet,
            ("apps" | "extensions", "DaemonSet") => Kind::DaemonSet,
            ("apps", "StatefulSet") => Kind::StatefulSet,
            ("batch" | "extensions", "Job") => Kind::Job,
            ("batch", "CronJob") => Kind::CronJob,
            ("apps.openshift.io" | "", "DeploymentConfig") => Kind::DeploymentConfig,
            ("argoproj.io", "Rollout") => Kind::Rollout,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Kind::Pod => "Pod",
            Kind::Deployment => "Deployment",
            Kind::ReplicaSet => "ReplicaSet",
            Kind::ReplicationController => "ReplicationController",
            Kind::StatefulSet => "StatefulSet",
            Kind::DaemonSet => "DaemonSet",
            Kind::Job => "Job",
            Kind::CronJob => "CronJob",
            Kind::DeploymentConfig => "DeploymentConfig",
            Kind::Rollout => "Rollout",
        }
    }

    pub fn api_version(self) -> &'static str {
        match self {
            Kind::Pod | Kind::ReplicationController => "v1",
            Kind::Deployment | Kind::ReplicaSet | Kind::StatefulSet | Kind::DaemonSet => "apps/v1",
            Kind::Job | Kind::CronJob => "batch/v1",
            Kind::DeploymentConfig => "apps.openshift.io/v1",
            Kind::Rollout => "argoproj.io/v1alpha1",
        }
    }

    /// The JSON pointer to the Pod spec.
    pub fn pod_spec(self) -> &'static str {
        match self {
            Kind::Pod => "/spec",
            Kind::CronJob => "/spec/jobTemplate/spec/template/spec",
            _ => "/spec/template/spec",
        }
    }

    /// The kind that owns this kind's Pods directly.
    pub fn pod_owner(self) -> Kind {
        match self {
            Kind::Deployment | Kind::Rollout => Kind::ReplicaSet,
            Kind::DeploymentConfig => Kind::ReplicationController,
            Kind::CronJob => Kind::Job,
            other => other,
        }
    }

    /// Whether it keeps a number of interchangeable Pods, and replaces one as soon as it is evicted.
    pub fn replaces_at_once(self) -> bool {
        matches!(self.pod_owner(), Kind::ReplicaSet | Kind::ReplicationController)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.name())
    }
}
