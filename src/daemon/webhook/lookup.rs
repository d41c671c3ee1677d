//! The API calls that a request may wait for: those for what the cache lacks, within one deadline.

use std::time::{Duration, Instant};

use serde_json::json;

use super::Server;
use crate::api::{self, Query};
use crate::model::ObjectKind;
use crate::model::facts::Table;
use crate::model::facts::storage::Claim;
use crate::model::object::meta::{Meta, MetaOnly};
use crate::model::object::storage;
use crate::model::workload::Workload;
use crate::prevent::admission::OptIn;
use crate::prevent::admission::rewriting::Existing;
use crate::prevent::policy::User;

/// With room to spare, a reply leaves within a second.
const DEADLINE: Duration = Duration::from_millis(800);

pub struct Lookup<'a> {
    server: &'a Server,
    deadline: Instant,
}

impl<'a> Lookup<'a> {
    pub fn new(server: &'a Server, started: Instant) -> Self {
        Lookup { server, deadline: started + DEADLINE }
    }

    /// The API server may see a new label before the watch does.
    pub async fn opt_in(&self, namespace: &str) -> Option<OptIn> {
        let cached = self.server.cache.read().namespaces.get("", namespace).cloned();
        if cached.is_some() || namespace.is_empty() {
            return cached;
        }
        let path = ObjectKind::Namespace.object_path("", namespace);
        match self.call(ObjectKind::Namespace.plural(), self.server.api.get::<MetaOnly>(&path)).await {
            Some(found) => OptIn::of(&found?.metadata.labels),
            None => Some(OptIn::UNKNOWN),
        }
    }

    /// The workload's claims that the cache lacks. A claim that is not found stays unknown.
    pub async fn missing_claims(&self, workload: &Workload) -> Table<Claim> {
        let namespace = &workload.meta.namespace;
        let missing: Vec<_> = {
            let state = self.server.cache.read();
            workload
                .pod()
                .claim_names()
                .filter(|name| state.facts.claims.get(namespace, name).is_none())
                .collect()
        };
        let (mut fresh, all) =
            (Table::default(), || Query::within(ObjectKind::PersistentVolumeClaim, namespace));
        let query = match missing[..] {
            [] => return fresh,
            [name] => all().fields(&format!("metadata.name={name}")),
            _ => all(),
        };
        let keep = |json: &str| {
            let claim: storage::Claim = serde_json::from_str(json)?;
            fresh.set(namespace, &claim.metadata.name, Some(Claim::from(&claim)));
            Ok(())
        };
        self.list(&query, keep).await;
        fresh
    }

    /// One `kubectl apply` can send a claim before the watch has brought its Deployment.
    pub async fn users_of(&self, namespace: &str, claim: &str) -> Vec<Workload> {
        let mut users: Vec<_> = self.server.cache.read().users_of(namespace, claim).cloned().collect();
        if users.is_empty() {
            let keep = |json: &str| {
                users.extend(
                    Some(Workload::from_json(ObjectKind::Deployment, json)?)
                        .filter(|each| each.mounts_claim(claim)),
                );
                Ok(())
            };
            self.list(&Query::within(ObjectKind::Deployment, namespace), keep).await;
        }
        users
    }

    /// The Deployment with a Pod's name. Only a Pod that is to be rewritten asks, so none is cached.
    pub async fn deployment(&self, pod: &Meta) -> Existing {
        let mut found = None;
        let query = Query::within(ObjectKind::Deployment, &pod.namespace)
            .fields(&format!("metadata.name={}", pod.name));
        let keep = |json: &str| serde_json::from_str(json).map(|value| found = value);
        match pod.name.is_empty() || self.list(&query, keep).await {
            true => found.map_or(Existing::None, Existing::Found),
            false => Existing::Unknown,
        }
    }

    /// Whether the user may update the Deployment with a Pod's name. In doubt they may not.
    pub async fn may_update_deployment(&self, user: &User, pod: &Meta) -> bool {
        let review = json!({"spec": {
            "user": user.username,
            "groups": &user.groups[..],
            "resourceAttributes": {
                "verb": "update", "group": "apps", "resource": "deployments",
                "namespace": pod.namespace, "name": pod.name,
            },
        }});
        let ask = self.server.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
        self.call("subjectaccessreviews", ask).await.is_some_and(|answer| answer["status"]["allowed"] == true)
    }

    pub async fn minor_version(&self) -> Option<u32> {
        crate::model::object::minor_version(
            &self.call("version", async { Ok(self.server.api.version().await) }).await?,
        )
    }

    /// Whether the whole list was read in time.
    pub async fn list(&self, query: &Query, each: impl FnMut(&str) -> serde_json::Result<()>) -> bool {
        let list = async {
            match self.server.api.list(query, each).await {
                // The cluster does not serve that kind, so it has none.
                Err(error) if error.has_code(404) => Ok(()),
                other => other.map(drop),
            }
        };
        self.call(query.resource.plural(), list).await.is_some()
    }

    async fn call<T>(
        &self,
        resource: &'static str,
        call: impl Future<Output = Result<T, api::Error>>,
    ) -> Option<T> {
        // Boxed, so that the many requests that make no call do not carry its state.
        let result = tokio::time::timeout_at(self.deadline.into(), Box::pin(call)).await;
        self.server.metrics.lookup(resource, matches!(result, Ok(Ok(_))));
        let cause = match result {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer in time".into(),
        };
        tracing::warn!(resource, cause, "a look-up failed; judging without it");
        None
    }
}
