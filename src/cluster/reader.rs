//! Reads a cluster once, as far as the user's permissions allow.

use indicatif::{ProgressBar, ProgressStyle};
use outlive_kube::{Api, ApiError, Query};
use outlive_model::cluster::UnreadKind;
use outlive_model::facts::Inventory;
use outlive_model::object::meta::{Meta, MetaOnly};
use outlive_model::{ObjectKind, vendors};
use outlive_prevent::policy::{Policies, StoredPolicy};

pub struct ClusterReader<'a> {
    api: &'a Api,
    /// An empty namespace means all namespaces.
    namespace: &'a str,
    progress: ProgressBar,
    pub unread: Vec<UnreadKind>,
}

/// The progress is shown on standard error, and only if that is a terminal.
pub fn progress(template: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}

impl<'a> ClusterReader<'a> {
    pub fn new(api: &'a Api, namespace: &'a str) -> Self {
        ClusterReader { api, namespace, progress: progress("Reading {msg}: {human_pos}"), unread: Vec::new() }
    }

    /// Returns whether the cluster serves the kind and the list was read. A refusal is recorded in `unread`. Only a
    /// cluster that cannot be used at all is an error.
    pub async fn list(
        &mut self,
        resource: ObjectKind,
        each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<bool, ApiError> {
        self.query(&Query::within(resource, self.namespace), each).await
    }

    pub async fn query(
        &mut self,
        query: &Query,
        mut each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<bool, ApiError> {
        self.progress.set_position(0);
        self.progress.set_message(query.resource.plural());
        let counted = |json: &str| each(json).map(|()| self.progress.inc(1));
        match self.api.list(query, counted).await {
            Ok(_) => return Ok(true),
            Err(error) if error.has_code(404) => {}
            Err(error) if error.has_code(401) || matches!(error, ApiError::Unreachable { .. }) => {
                return Err(error);
            }
            // The API server checks permissions first, so a kind that the cluster lacks is forbidden too.
            Err(error) if self.api.serves(query.resource).await => {
                self.unread.push(UnreadKind { kind: query.resource, reason: error.to_string() })
            }
            Err(_) => {}
        }
        Ok(false)
    }

    pub async fn facts(&mut self) -> Result<Inventory, ApiError> {
        let mut inventory = Inventory::default();
        let kinds = [
            &ObjectKind::STORAGE[..],
            &[ObjectKind::HorizontalPodAutoscaler],
            &ObjectKind::SURROUNDINGS,
            &vendors::fact_kinds(),
        ];
        // The method `namespaces` reads the Namespaces, and needs fewer permissions.
        for kind in kinds.concat().into_iter().filter(|&kind| kind != ObjectKind::Namespace) {
            // A vendor keeps its objects in a namespace of its own.
            let namespace = if vendors::of_fact_kind(kind).is_some() { "" } else { self.namespace };
            self.query(&Query::within(kind, namespace), |json| inventory.add_json(kind, json).map(drop))
                .await?;
        }
        Ok(inventory)
    }

    /// Returns the metadata of each namespace.
    pub async fn namespaces(&mut self) -> Result<Vec<Meta>, ApiError> {
        let mut all = Vec::new();
        let mut keep = |MetaOnly { metadata }| all.push(metadata);
        if self.namespace.is_empty() {
            self.list(ObjectKind::Namespace, |json| serde_json::from_str(json).map(&mut keep)).await?;
        } else {
            match self.api.get(&ObjectKind::Namespace.object_path("", self.namespace)).await {
                Ok(Some(namespace)) => keep(namespace),
                Ok(None) => {
                    return Err(ApiError::Refused {
                        code: 404,
                        message: format!("there is no namespace \"{}\"", self.namespace),
                    });
                }
                Err(error) => {
                    self.unread.push(UnreadKind { kind: ObjectKind::Namespace, reason: error.to_string() })
                }
            }
        }
        Ok(all)
    }

    pub async fn policies(&mut self, home: &str) -> Result<Policies, ApiError> {
        let mut policies = Policies::default();
        let keep = |json: &str| {
            if let Some(policy) = StoredPolicy::from_config_map(json)? {
                policies.add(&policy);
            }
            Ok(())
        };
        self.query(&Query::within(ObjectKind::ConfigMap, home), keep).await?;
        Ok(policies)
    }
}
