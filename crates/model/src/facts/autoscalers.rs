//! Finds the HorizontalPodAutoscaler or KEDA ScaledObject that scales a workload.

use super::Table;
use crate::object::fields;
use crate::object::meta::Meta;
use crate::workload::Workload;

fields! {
    pub struct AutoscalerJson {
        pub metadata: Meta,
        pub spec: AutoscalerSpecJson,
    }

    pub struct AutoscalerSpecJson {
        pub scale_target_ref: ScaleTargetJson,
        pub min_replicas: Option<i64>,
        pub max_replicas: i64,
    }

    pub struct ScaledObjectJson {
        pub metadata: Meta,
        pub spec: ScaledObjectSpecJson,
    }

    pub struct ScaledObjectSpecJson {
        pub scale_target_ref: ScaleTargetJson,
        pub min_replica_count: i64,
        pub max_replica_count: Option<i64>,
    }

    pub struct ScaleTargetJson {
        pub kind: String,
        pub name: String,
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Autoscaler {
    /// The target has the form `Deployment/web`.
    target: Box<str>,
    pub min: i64,
    pub max: i64,
}

impl From<&AutoscalerJson> for Autoscaler {
    fn from(AutoscalerJson { spec, .. }: &AutoscalerJson) -> Self {
        let ScaleTargetJson { kind, name } = &spec.scale_target_ref;
        let min = spec.min_replicas.unwrap_or(1);
        Autoscaler { target: format!("{kind}/{name}").into(), min, max: spec.max_replicas.max(min) }
    }
}

/// KEDA may scale to 0, but then no Pod can be lost. So the minimum counts as 1.
impl From<&ScaledObjectJson> for Autoscaler {
    fn from(ScaledObjectJson { spec, .. }: &ScaledObjectJson) -> Self {
        const DEFAULT_MAX: i64 = 100;
        let ScaleTargetJson { kind, name } = &spec.scale_target_ref;
        let kind = if kind.is_empty() { "Deployment" } else { kind };
        let min = spec.min_replica_count.max(1);
        Autoscaler {
            target: format!("{kind}/{name}").into(),
            min,
            max: spec.max_replica_count.unwrap_or(DEFAULT_MAX).max(min),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Autoscalers {
    by_name: Table<Autoscaler>,
    /// This holds the name of each target's latest autoscaler.
    by_target: Table<Box<str>>,
}

impl Autoscalers {
    pub fn of(&self, workload: &Workload) -> Option<&Autoscaler> {
        let namespace = &workload.meta.namespace;
        // Most namespaces have no autoscaler, and then no key has to be built.
        if !self.by_name.has_namespace(namespace) {
            return None;
        }
        let name = self.by_target.get(namespace, &format!("{}/{}", workload.kind, workload.meta.name))?;
        self.by_name.get(namespace, name)
    }

    pub fn set(&mut self, namespace: &str, name: &str, scaler: Option<Autoscaler>) {
        if let Some(Autoscaler { target, .. }) = self.by_name.get(namespace, name)
            && scaler.as_ref().is_none_or(|new| new.target != *target)
        {
            let rival = self
                .by_name
                .within(namespace)
                .find(|(other, rival)| *other != name && rival.target == *target);
            self.by_target.set(namespace, target, rival.map(|(other, _)| other.into()));
        }
        if let Some(scaler) = &scaler {
            self.by_target.set(namespace, &scaler.target, Some(name.into()));
        }
        self.by_name.set(namespace, name, scaler);
    }
}

impl From<&Table<Autoscaler>> for Autoscalers {
    fn from(table: &Table<Autoscaler>) -> Self {
        let mut all = Autoscalers::default();
        for (namespace, name, scaler) in table.iter() {
            all.set(namespace, name, Some(scaler.clone()));
        }
        all
    }
}
