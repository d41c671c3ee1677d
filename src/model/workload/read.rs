//! Reads each kind's own spec into the one view, with the API's defaults.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Retry, Strategy, Workload};
use crate::model::ObjectKind;
use crate::model::object::meta::Meta;
use crate::model::object::pod::{PodSpec, Template};
use crate::model::object::storage::Claim;
use crate::model::object::{List, Present, fields};

fields! {
    pub struct Controller {
        pub metadata: Meta,
        pub spec: Spec,
        pub status: Status,
    }

    pub struct Pod {
        pub metadata: Meta,
        pub spec: PodSpec,
        pub status: PodStatus,
    }

    pub struct PodStatus {
        pub phase: String,
    }

    pub struct Status {
        pub completion_time: Present,
        pub conditions: List<Condition>,
    }

    pub struct Condition {
        pub r#type: String,
        pub status: String,
    }

    pub struct Spec {
        pub replicas: Option<i64>,
        pub template: Option<Template>,
        pub strategy: StrategySpec,
        pub volume_claim_templates: List<Claim>,
        pub job_template: Option<Box<Controller>>,
        pub backoff_limit: Option<i64>,
        pub backoff_limit_per_index: Option<i64>,
        pub pod_replacement_policy: String,
        pub pod_failure_policy: Present,
    }

    pub struct StrategySpec {
        pub r#type: String,
        #[serde(alias = "rollingParams", alias = "canary")]
        pub rolling_update: Rolling,
        pub blue_green: Present,
    }

    pub struct Rolling {
        pub max_surge: Value,
        pub max_unavailable: Value,
    }
}

impl Workload {
    pub fn from_json(kind: ObjectKind, json: &str) -> serde_json::Result<Workload> {
        Workload::read(kind, &mut serde_json::Deserializer::from_str(json))
    }

    pub fn read<'de, D: Deserializer<'de>>(kind: ObjectKind, input: D) -> Result<Workload, D::Error> {
        let (meta, finished, spec) = if kind == ObjectKind::Pod {
            let pod = Pod::deserialize(input)?;
            let template = Template { metadata: Meta::default(), spec: pod.spec };
            let finished = matches!(&*pod.status.phase, "Succeeded" | "Failed");
            (pod.metadata, finished, Spec { template: Some(template), ..Spec::default() })
        } else {
            let Controller { metadata, mut spec, status } = Controller::deserialize(input)?;
            let job = spec.job_template.take().filter(|_| kind == ObjectKind::CronJob);
            (metadata, kind == ObjectKind::Job && job_has_ended(&status), job.map_or(spec, |job| job.spec))
        };
        let replicas = spec.replicas.unwrap_or(1);
        Ok(Workload {
            kind,
            meta,
            replicas,
            strategy: strategy(kind, &spec.strategy, replicas),
            retry: retry(&spec),
            finished,
            has_template: spec.template.is_some(),
            template: spec.template.unwrap_or_default(),
            claim_templates: spec.volume_claim_templates,
        })
    }
}

/// A Job has a completion time only when it succeeds. `FailureTarget` says that it has failed, and stops its Pods.
fn job_has_ended(status: &Status) -> bool {
    let is_final = |each: &Condition| {
        each.status == "True" && matches!(&*each.r#type, "Complete" | "Failed" | "FailureTarget")
    };
    status.completion_time.0 || status.conditions.iter().any(is_final)
}

fn retry(spec: &Spec) -> Retry {
    match () {
        () if spec.pod_failure_policy.0 => Retry::Waits { field: "podFailurePolicy" },
        () if spec.pod_replacement_policy == "Failed" => Retry::Waits { field: "podReplacementPolicy" },
        () if spec.backoff_limit == Some(0) => Retry::Fails { field: "backoffLimit" },
        () if spec.backoff_limit_per_index == Some(0) => Retry::Fails { field: "backoffLimitPerIndex" },
        () => Retry::Runs,
    }
}

fn strategy(kind: ObjectKind, spec: &StrategySpec, replicas: i64) -> Strategy {
    if !matches!(kind, ObjectKind::Deployment | ObjectKind::DeploymentConfig | ObjectKind::Rollout) {
        return Strategy::None;
    }
    if spec.r#type == "Recreate" {
        return Strategy::Recreate;
    }
    let surge = scaled(&spec.rolling_update.max_surge, replicas.max(1)).ceil();
    let unavailable = scaled(&spec.rolling_update.max_unavailable, replicas.max(1)).floor();
    Strategy::Rolling { new_before_old: spec.blue_green.0 || (surge > 0.0 && unavailable < 1.0) }
}

/// A count or a percentage of the replicas; 25% when absent.
fn scaled(amount: &Value, replicas: i64) -> f64 {
    let percent = amount.as_str().and_then(|text| text.strip_suffix('%')?.parse().ok()).unwrap_or(25.0);
    amount.as_f64().unwrap_or(replicas as f64 * percent / 100.0)
}
