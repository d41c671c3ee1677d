//! Reads the spec of each kind into a [`Workload`], with the API's defaults.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{JobSettings, RolloutStrategy, Workload};
use crate::object::meta::Meta;
use crate::object::pod::{PodSpec, PodTemplate};
use crate::object::storage::ClaimJson;
use crate::object::{List, Present, fields};
use crate::{ObjectKind, vendors};

fields! {
    pub struct ControllerJson {
        pub metadata: Meta,
        pub spec: ControllerSpecJson,
        pub status: JobStatusJson,
    }

    pub struct PodJson {
        pub metadata: Meta,
        pub spec: PodSpec,
        pub status: PodPhaseJson,
    }

    pub struct PodPhaseJson {
        pub phase: String,
    }

    pub struct JobStatusJson {
        pub completion_time: Present,
        pub failed: i32,
        pub conditions: List<JobConditionJson>,
    }

    pub struct JobConditionJson {
        pub r#type: String,
        pub status: String,
    }

    pub struct ControllerSpecJson {
        pub replicas: Option<i64>,
        pub template: Option<PodTemplate>,
        pub strategy: StrategyJson,
        pub volume_claim_templates: List<ClaimJson>,
        pub job_template: Option<Box<ControllerJson>>,
        pub concurrency_policy: String,
        pub backoff_limit: Option<i32>,
        pub backoff_limit_per_index: Option<i32>,
        pub active_deadline_seconds: Present,
        pub pod_replacement_policy: String,
        pub pod_failure_policy: Present,
    }

    pub struct StrategyJson {
        pub r#type: String,
        #[serde(alias = "rollingParams", alias = "canary")]
        pub rolling_update: RollingUpdateJson,
        pub blue_green: Present,
    }

    pub struct RollingUpdateJson {
        pub max_surge: Value,
        pub max_unavailable: Value,
    }
}

impl Workload {
    pub fn from_json(kind: ObjectKind, json: &str) -> serde_json::Result<Workload> {
        Workload::read(kind, &mut serde_json::Deserializer::from_str(json))
    }

    pub fn read<'de, D: Deserializer<'de>>(kind: ObjectKind, input: D) -> Result<Workload, D::Error> {
        if kind == ObjectKind::Pod {
            let PodJson { metadata, spec, status } = PodJson::deserialize(input)?;
            let template = PodTemplate { metadata: Meta::default(), spec };
            let spec = ControllerSpecJson { template: Some(template), ..ControllerSpecJson::default() };
            let finished = matches!(&*status.phase, "Succeeded" | "Failed");
            return Ok(Workload {
                finished,
                ..Workload::new(kind, metadata, spec, &JobStatusJson::default())
            });
        }
        if let Some(vendor) = vendors::of_database_kind(kind) {
            let database = vendor.read_database(input)?;
            let spec = ControllerSpecJson {
                replicas: database.instances,
                template: Some(PodTemplate::default()),
                volume_claim_templates: database.claim_templates,
                ..ControllerSpecJson::default()
            };
            return Ok(Workload::new(kind, database.metadata, spec, &JobStatusJson::default()));
        }
        let ControllerJson { metadata, mut spec, status } = ControllerJson::deserialize(input)?;
        if kind == ObjectKind::CronJob
            && let Some(job) = spec.job_template.take()
        {
            spec = ControllerSpecJson { concurrency_policy: spec.concurrency_policy, ..job.spec };
        }
        Ok(Workload::new(kind, metadata, spec, &status))
    }

    fn new(kind: ObjectKind, meta: Meta, spec: ControllerSpecJson, status: &JobStatusJson) -> Workload {
        let replicas = spec.replicas.unwrap_or(1);
        Workload {
            kind,
            meta,
            replicas,
            strategy: strategy(kind, &spec.strategy, replicas),
            job: JobSettings {
                backoff_limit: spec.backoff_limit,
                backoff_limit_per_index: spec.backoff_limit_per_index,
                has_deadline: spec.active_deadline_seconds.0,
                has_failure_policy: spec.pod_failure_policy.0,
                replaces_only_failed_pods: spec.pod_replacement_policy == "Failed",
                failed: status.failed,
                forbids_overlap: spec.concurrency_policy == "Forbid",
            },
            finished: kind == ObjectKind::Job && job_has_ended(status),
            has_template: spec.template.is_some(),
            template: spec.template.unwrap_or_default(),
            claim_templates: spec.volume_claim_templates,
            unknown_fields: List::default(),
        }
    }
}

/// A Job has a completion time only when it succeeds. `FailureTarget` says that it has failed, and stops its Pods.
fn job_has_ended(status: &JobStatusJson) -> bool {
    let is_final = |each: &JobConditionJson| {
        each.status == "True" && matches!(&*each.r#type, "Complete" | "Failed" | "FailureTarget")
    };
    status.completion_time.0 || status.conditions.iter().any(is_final)
}

fn strategy(kind: ObjectKind, spec: &StrategyJson, replicas: i64) -> RolloutStrategy {
    if !matches!(kind, ObjectKind::Deployment | ObjectKind::DeploymentConfig | ObjectKind::Rollout) {
        return RolloutStrategy::None;
    }
    if spec.r#type == "Recreate" {
        return RolloutStrategy::Recreate;
    }
    let surge = resolve_amount(&spec.rolling_update.max_surge, replicas.max(1)).ceil();
    let unavailable = resolve_amount(&spec.rolling_update.max_unavailable, replicas.max(1)).floor();
    RolloutStrategy::Rolling { new_before_old: spec.blue_green.0 || (surge > 0.0 && unavailable < 1.0) }
}

/// Resolves a count, or a percentage of the replicas. The default is 25%.
fn resolve_amount(amount: &Value, replicas: i64) -> f64 {
    let percent = amount.as_str().and_then(|text| text.strip_suffix('%')?.parse().ok()).unwrap_or(25.0);
    amount.as_f64().unwrap_or(replicas as f64 * percent / 100.0)
}
