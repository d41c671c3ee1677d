//! Makes the API calls for what a request needs and the cache lacks. All calls of a request share one deadline.

use std::time::{Duration, Instant};

use outlive_kube::Query;
use outlive_model::ObjectKind;
use outlive_model::facts::Table;
use outlive_model::facts::storage::Claim;
use outlive_model::object::meta::MetaOnly;
use outlive_model::object::storage;
use outlive_model::workload::Workload;
use outlive_prevent::admission::rewriting::ExistingDeployment;
use outlive_prevent::admission::{
    AdmissionRequest, CachedNamespace, LookedUpWorkload, LookupResults, NeededLookups, OptIn,
};
use outlive_prevent::policy::User;
use serde_json::json;

use super::WebhookServer;

/// With this deadline, the reply leaves within a second.
const DEADLINE: Duration = Duration::from_millis(800);

pub struct Lookup<'a> {
    server: &'a WebhookServer,
    deadline: Instant,
}

impl<'a> Lookup<'a> {
    pub fn new(server: &'a WebhookServer, started: Instant) -> Self {
        Lookup { server, deadline: started + DEADLINE }
    }

    /// Asks the API server if the cache lacks the namespace, because a new label can arrive before the watch sees
    /// it.
    pub async fn opt_in(&self, namespace: &str) -> Option<OptIn> {
        let cached = self.server.cache.read().namespaces.get("", namespace).cloned();
        if cached.is_some() || namespace.is_empty() {
            return cached;
        }
        let path = ObjectKind::Namespace.object_path("", namespace);
        let get = self.server.api.get::<MetaOnly>(&path);
        let Some(found) = self.call(ObjectKind::Namespace.plural(), get).await else {
            return Some(OptIn::UNKNOWN);
        };
        let found = CachedNamespace::of(&found?.metadata, self.server.settings.default_mode)?;
        self.server.cache.remember_choice(namespace, &found);
        Some(found.opt_in)
    }

    pub async fn find(&self, request: &AdmissionRequest<'_>, needs: &NeededLookups<'_>) -> LookupResults {
        let namespace = &request.namespace;
        let (claims, users_of_claim, pods, deployment, minor_version, workload) = tokio::join!(
            self.claims(namespace, &needs.claims),
            self.users_of_claim(namespace, needs),
            self.pods_on_dead_nodes(namespace, needs),
            self.deployment(request, needs),
            self.minor_version(needs),
            self.topmost_controller(namespace, needs),
        );
        LookupResults { claims, users_of_claim, pods, deployment, minor_version, workload }
    }

    /// Calls `each` for every workload of a namespace, and returns the resources that were not read in time.
    pub async fn workloads(&self, namespace: &str, each: impl Fn(&Workload)) -> Vec<&'static str> {
        let each = &each;
        let read = |kind: ObjectKind| async move {
            let hand_over = |json: &str| Workload::from_json(kind, json).map(|workload| each(&workload));
            let was_read = self.list(&Query::within(kind, namespace), hand_over).await;
            if was_read { None } else { Some(kind.plural()) }
        };
        let unread = futures::future::join_all(ObjectKind::WORKLOADS.map(read)).await;
        unread.into_iter().flatten().collect()
    }

    /// A claim that is not found stays unknown.
    async fn claims(&self, namespace: &str, names: &[&str]) -> Table<Claim> {
        let mut claims = Table::default();
        let all = Query::within(ObjectKind::PersistentVolumeClaim, namespace);
        let query = match names {
            [] => return claims,
            [name] => all.fields(&format!("metadata.name={name}")),
            _ => all,
        };
        let keep = |json: &str| {
            let claim: storage::ClaimJson = serde_json::from_str(json)?;
            claims.set(namespace, &claim.metadata.name, Some(Claim::from(&claim)));
            Ok(())
        };
        self.list(&query, keep).await;
        claims
    }

    async fn users_of_claim(&self, namespace: &str, needs: &NeededLookups<'_>) -> Vec<Workload> {
        let Some(claim) = needs.users_of_claim else { return Vec::new() };
        let deployments = Query::within(ObjectKind::Deployment, namespace);
        self.workloads_where(&deployments, |deployment| deployment.mounts_claim(claim)).await
    }

    async fn pods_on_dead_nodes(&self, namespace: &str, needs: &NeededLookups<'_>) -> Vec<Workload> {
        let Some(selector) = &needs.pods_matching else { return Vec::new() };
        let pods = Query::within(ObjectKind::Pod, namespace).labels(selector);
        self.workloads_where(&pods, |pod| self.server.cache.read().is_dead(&pod.pod_spec().node_name)).await
    }

    async fn workloads_where(&self, query: &Query, is_wanted: impl Fn(&Workload) -> bool) -> Vec<Workload> {
        let mut wanted = Vec::new();
        let keep = |json: &str| {
            let workload = Workload::from_json(query.resource, json)?;
            if is_wanted(&workload) {
                wanted.push(workload);
            }
            Ok(())
        };
        self.list(query, keep).await;
        wanted
    }

    async fn topmost_controller(&self, namespace: &str, needs: &NeededLookups<'_>) -> LookedUpWorkload {
        let Some((kind, name)) = needs.controller else { return LookedUpWorkload::None };
        let found = self.workload(kind, namespace, name).await;
        if let LookedUpWorkload::Found(controller) = &found
            && let Some((kind, owner)) = controller.known_owner().zip(controller.meta.controller())
        {
            return self.workload(kind, namespace, &owner.name).await;
        }
        found
    }

    async fn workload(&self, kind: ObjectKind, namespace: &str, name: &str) -> LookedUpWorkload {
        let json = self.workload_json(kind, namespace, name).await;
        match json.and_then(|json| Workload::from_json(kind, &json).ok()) {
            Some(workload) => LookedUpWorkload::Found(Box::new(workload)),
            None => LookedUpWorkload::Unknown,
        }
    }

    /// Lists by name, because the webhook has no permission to get a workload.
    pub async fn workload_json(&self, kind: ObjectKind, namespace: &str, name: &str) -> Option<String> {
        let query = Query::within(kind, namespace).fields(&format!("metadata.name={name}"));
        let mut found = None;
        let keep = |json: &str| {
            found = Some(json.to_owned());
            Ok(())
        };
        if self.list(&query, keep).await { found } else { None }
    }

    /// Looks up the Deployment of a Pod's name. Only a rewrite needs that, so the cache does not hold it.
    async fn deployment(
        &self,
        request: &AdmissionRequest<'_>,
        needs: &NeededLookups<'_>,
    ) -> ExistingDeployment {
        let Some(name) = needs.deployment else { return ExistingDeployment::None };
        let namespace = &request.namespace;
        let query = Query::within(ObjectKind::Deployment, namespace).fields(&format!("metadata.name={name}"));
        let mut found = None;
        let keep = |json: &str| serde_json::from_str(json).map(|value| found = value);
        if !self.list(&query, keep).await {
            return ExistingDeployment::Unknown;
        }
        let Some(deployment) = found else { return ExistingDeployment::None };
        if needs.update_permission && self.may_update_deployment(&request.user, namespace, name).await {
            ExistingDeployment::Updatable(deployment)
        } else {
            ExistingDeployment::Found(deployment)
        }
    }

    /// Returns false if the API server does not answer.
    async fn may_update_deployment(&self, user: &User, namespace: &str, name: &str) -> bool {
        let review = json!({"spec": {
            "user": user.username,
            "groups": &user.groups[..],
            "resourceAttributes": {
                "verb": "update", "group": "apps", "resource": "deployments",
                "namespace": namespace, "name": name,
            },
        }});
        let ask = self.server.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
        self.call("subjectaccessreviews", ask).await.is_some_and(|answer| answer["status"]["allowed"] == true)
    }

    async fn minor_version(&self, needs: &NeededLookups<'_>) -> Option<u32> {
        if !needs.minor_version {
            return None;
        }
        let version = self.call("version", async { Ok(self.server.api.version().await) }).await?;
        outlive_model::object::minor_version(&version)
    }

    /// Returns whether the whole list was read in time.
    async fn list(&self, query: &Query, each: impl FnMut(&str) -> serde_json::Result<()>) -> bool {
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
        call: impl Future<Output = Result<T, outlive_kube::ApiError>>,
    ) -> Option<T> {
        // The call is boxed, so that the many requests that make no call do not carry its state.
        let result = tokio::time::timeout_at(self.deadline.into(), Box::pin(call)).await;
        self.server.metrics.lookup(resource, matches!(result, Ok(Ok(_))));
        let cause = match result {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer in time".into(),
        };
        tracing::warn!(resource, cause, "a look-up failed; answering without it");
        None
    }
}
