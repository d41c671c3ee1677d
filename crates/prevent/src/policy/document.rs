//! Defines a policy as users write it. The reader and the JSON Schema both come from these types.
//!
//! The doc comments on fields become the schema's descriptions, which editors show to users.

use std::collections::BTreeMap;

use outlive_model::yaml::config::{self, OrBlank, present};
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{ExemptionReason, Levels, Pattern, PolicyVersion, RuleId, TolerationSeconds, Until};

pub fn schema() -> serde_json::Value {
    config::schema::<PolicyYaml>()
}

pub fn schema_for_helm() -> serde_json::Value {
    config::schema_for_helm::<PolicyYaml>()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "outlive policy")]
pub struct PolicyYaml {
    #[serde(rename = "version")]
    _version: Option<PolicyVersion>,
    pub rules: Option<Levels>,
    pub tolerations: Option<TolerationsYaml>,
    /// If true, the new Pods of a workload that says nothing of spreading prefer separate nodes.
    pub spread_replicas: Option<bool>,
    pub cluster: Option<ClusterSettingsYaml>,
    /// If true, Helm hooks, Velero restores and interactive Pods are exempt from bare-pod and one-off-pod.
    pub builtin_exemptions: Option<bool>,
    /// If true, the annotation outlive.dev/ignore can exempt a workload.
    pub annotation_exemptions: Option<bool>,
    pub exemptions: Option<Vec<OrBlank<ExemptionYaml>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TolerationsYaml {
    pub stateless: Option<SecondsByTaintYaml>,
    pub stateful: Option<SecondsByTaintYaml>,
    pub cluster_default: Option<TolerationSeconds>,
    pub owner_kinds: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SecondsByTaintYaml {
    pub not_ready: Option<TolerationSeconds>,
    pub unreachable: Option<TolerationSeconds>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ClusterSettingsYaml {
    /// Set this to true if another tool frees the Pods of dead nodes.
    pub releases_dead_nodes: Option<bool>,
}

/// A part of an exemption can be left out, blank or filled.
pub type ExemptionPart<T> = Option<OrBlank<T>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExemptionYaml {
    #[serde(default, deserialize_with = "present")]
    #[schemars(length(min = 1))]
    pub rules: ExemptionPart<Vec<OrBlank<RuleId>>>,
    #[serde(default, deserialize_with = "present")]
    #[schemars(length(min = 1))]
    pub namespaces: ExemptionPart<Vec<OrBlank<Pattern>>>,
    /// Each item is NAME or KIND/NAME.
    #[serde(default, deserialize_with = "present")]
    #[schemars(length(min = 1))]
    pub workloads: ExemptionPart<Vec<OrBlank<Pattern>>>,
    #[serde(default, deserialize_with = "present")]
    #[schemars(length(min = 1))]
    pub users: ExemptionPart<Vec<OrBlank<Pattern>>>,
    #[serde(default, deserialize_with = "present")]
    #[schemars(length(min = 1))]
    pub groups: ExemptionPart<Vec<OrBlank<Pattern>>>,
    #[serde(default, deserialize_with = "present")]
    pub selector: ExemptionPart<SelectorYaml>,
    pub reason: Option<ExemptionReason>,
    /// The exemption ends after this date in UTC, or at this time.
    #[serde(default, deserialize_with = "present")]
    pub until: ExemptionPart<Until>,
}

// `Some(None)` is a key without a value.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("minProperties" = 1))]
pub struct SelectorYaml {
    #[serde(default, deserialize_with = "present")]
    pub match_labels: Option<Option<BTreeMap<String, Option<String>>>>,
    #[serde(default, deserialize_with = "present")]
    pub match_expressions: Option<Option<Vec<ExpressionYaml>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpressionYaml {
    pub key: Option<String>,
    pub operator: Option<OperatorYaml>,
    pub values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, strum::IntoStaticStr)]
pub enum OperatorYaml {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl OperatorYaml {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn takes_values(self) -> bool {
        matches!(self, OperatorYaml::In | OperatorYaml::NotIn)
    }
}
