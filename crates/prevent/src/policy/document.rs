//! Defines a policy as users write it. The reader and the JSON Schema both come from these types.
//!
//! The doc comments on fields become the schema's descriptions, which editors show to users.

use std::collections::BTreeMap;

use outlive_model::yaml::config::{self, OrBlank, present};
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Levels, Pattern, Reason, RuleId, Seconds, Until, Version};

pub fn schema() -> serde_json::Value {
    config::schema::<Document>()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "outlive policy")]
pub struct Document {
    #[serde(rename = "version")]
    _version: Option<Version>,
    pub rules: Option<Levels>,
    pub tolerations: Option<Tolerations>,
    pub cluster: Option<Cluster>,
    /// If true, Helm hooks, Velero restores and interactive Pods are exempt from bare-pod and one-off-pod.
    pub builtin_exemptions: Option<bool>,
    /// If true, the annotation outlive.dev/ignore can exempt a workload.
    pub annotation_exemptions: Option<bool>,
    pub exemptions: Option<Vec<OrBlank<Exemption>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Tolerations {
    pub stateless: Option<SecondsByTaint>,
    pub stateful: Option<SecondsByTaint>,
    pub cluster_default: Option<Seconds>,
    pub owner_kinds: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SecondsByTaint {
    pub not_ready: Option<Seconds>,
    pub unreachable: Option<Seconds>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Cluster {
    /// Set this to true if another tool frees the Pods of dead nodes.
    pub releases_dead_nodes: Option<bool>,
}

/// A part of an exemption can be left out, blank or filled.
pub type Part<T> = Option<OrBlank<T>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exemption {
    #[serde(default, deserialize_with = "present")]
    #[schemars(length(min = 1))]
    pub rules: Part<Vec<OrBlank<RuleId>>>,
    #[serde(default, deserialize_with = "present")]
    #[schemars(length(min = 1))]
    pub namespaces: Part<Vec<OrBlank<Pattern>>>,
    /// Each item is NAME or KIND/NAME.
    #[serde(default, deserialize_with = "present")]
    #[schemars(length(min = 1))]
    pub workloads: Part<Vec<OrBlank<Pattern>>>,
    #[serde(default, deserialize_with = "present")]
    #[schemars(length(min = 1))]
    pub users: Part<Vec<OrBlank<Pattern>>>,
    #[serde(default, deserialize_with = "present")]
    #[schemars(length(min = 1))]
    pub groups: Part<Vec<OrBlank<Pattern>>>,
    #[serde(default, deserialize_with = "present")]
    pub selector: Part<Selector>,
    pub reason: Option<Reason>,
    /// The exemption ends after this date in UTC, or at this time.
    #[serde(default, deserialize_with = "present")]
    pub until: Part<Until>,
}

// `Some(None)` is a key without a value.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("minProperties" = 1))]
pub struct Selector {
    #[serde(default, deserialize_with = "present")]
    pub match_labels: Option<Option<BTreeMap<String, Option<String>>>>,
    #[serde(default, deserialize_with = "present")]
    pub match_expressions: Option<Option<Vec<Expression>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expression {
    pub key: Option<String>,
    pub operator: Option<Operator>,
    #[schemars(length(min = 1))]
    pub values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, strum::IntoStaticStr)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Operator {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn takes_values(self) -> bool {
        matches!(self, Operator::In | Operator::NotIn)
    }
}
