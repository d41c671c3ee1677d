//! Sends requests with raw JSON to the API server. Each request has a time limit.

use std::io;
use std::time::{Duration, Instant};

use http::header::{HeaderValue, USER_AGENT};
use jiff::Timestamp;
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions, WatchParams,
};
use kube::core::{Request, request};
use outlive_model::ObjectKind;
use outlive_model::api_path::ObjectPath;
use outlive_model::object::{fields, nullable};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::paging;

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// The API server takes the field manager's name from the user agent.
const OUR_USER_AGENT: &str = concat!("outlive/", env!("CARGO_PKG_VERSION"));

type HttpRequest = http::Request<Vec<u8>>;

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    server: String,
    time_limit: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("cannot reach {server}: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("cannot ask the API server: {0}")]
    Invalid(#[from] request::Error),
    /// The cause is left out, because it would quote the object.
    #[error("the API server sent JSON that cannot be read, at column {}", .0.column())]
    Unreadable(serde_json::Error),
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        ApiError::Unreadable(error)
    }
}

impl ApiError {
    pub fn has_code(&self, wanted: u16) -> bool {
        matches!(self, ApiError::Refused { code, .. } if *code == wanted)
    }
}

/// Selects a collection of objects, or a part of it.
#[derive(Debug, Clone)]
pub struct Query {
    pub resource: ObjectKind,
    namespace: String,
    labels: Option<String>,
    fields: Option<String>,
    page_size: Option<usize>,
}

impl Query {
    pub fn all(resource: ObjectKind) -> Query {
        Query::within(resource, "")
    }

    pub fn within(resource: ObjectKind, namespace: &str) -> Query {
        Query { resource, namespace: namespace.into(), labels: None, fields: None, page_size: None }
    }

    pub fn labels(self, selector: &str) -> Query {
        Query { labels: Some(selector.into()), ..self }
    }

    pub fn fields(self, selector: &str) -> Query {
        Query { fields: Some(selector.into()), ..self }
    }

    /// Small pages need less memory, and more requests.
    pub fn in_small_pages(self) -> Query {
        self.in_pages_of(paging::SMALL_PAGE)
    }

    pub fn in_pages_of(self, objects: usize) -> Query {
        Query { page_size: Some(objects), ..self }
    }

    fn page(&self, size: usize, token: &str) -> Result<HttpRequest, request::Error> {
        let params = ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            ..ListParams::default()
        };
        let size = self.page_size.unwrap_or(size);
        let params = params.limit(u32::try_from(size).unwrap_or(u32::MAX)).continue_token(token);
        Request::new(self.resource.path(&self.namespace)).list(&params)
    }

    pub(crate) fn watch(&self, version: &str, seconds: u32) -> Result<HttpRequest, request::Error> {
        let params = WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            timeout: Some(seconds),
            bookmarks: true,
            send_initial_events: false,
        };
        Request::new(self.resource.path(&self.namespace)).watch(&params, version).map(with_user_agent)
    }
}

fn with_user_agent(mut request: HttpRequest) -> HttpRequest {
    request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(OUR_USER_AGENT));
    request
}

/// A connection to a frozen server times out with the words "deadline has elapsed", which name no cause.
fn plain_cause(error: kube::Error) -> String {
    let error = anyhow::Error::from(error);
    let cause = error.root_cause();
    if cause.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::TimedOut) {
        return "the connection timed out".into();
    }
    cause.to_string()
}

impl Api {
    pub fn new(client: kube::Client, server: String) -> Api {
        Api { client, server, time_limit: TIME_LIMIT }
    }

    /// The limit applies to each request.
    pub fn with_time_limit(&self, time_limit: Duration) -> Api {
        Api { time_limit, ..self.clone() }
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// Returns the namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Whether the cluster has the resource's API group. If the request fails, the answer is yes.
    pub async fn serves(&self, resource: ObjectKind) -> bool {
        !matches!(self.get::<Value>(&resource.group_path()).await, Ok(None))
    }

    /// Fails whenever a list would fail, but reads only one object.
    pub async fn try_to_list(&self, query: &Query) -> Result<(), ApiError> {
        self.send(query.page(1, "")?).await.map(drop)
    }

    /// Returns `None` if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, path: &ObjectPath) -> Result<Option<T>, ApiError> {
        let request = Request::new(&path.collection).get(&path.name, &GetParams::default())?;
        match self.send(request).await {
            Ok(text) => Ok(Some(serde_json::from_str(&text)?)),
            Err(error) if error.has_code(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<Value, ApiError> {
        self.create_with(&PostParams::default(), collection, object).await
    }

    pub async fn dry_run_create(&self, collection: &str, object: &Value) -> Result<Value, ApiError> {
        self.create_with(&PostParams { dry_run: true, field_manager: None }, collection, object).await
    }

    /// Unlike `create`, a server-side apply has the object's name in its path, so a Role can allow only that name.
    pub async fn apply(&self, path: &ObjectPath, object: &Value) -> Result<(), ApiError> {
        self.apply_with(&PatchParams::apply("outlive"), path, object).await
    }

    pub async fn dry_run_apply(&self, path: &ObjectPath, object: &Value) -> Result<(), ApiError> {
        self.apply_with(&PatchParams::apply("outlive").dry_run(), path, object).await
    }

    async fn apply_with(
        &self,
        params: &PatchParams,
        path: &ObjectPath,
        object: &Value,
    ) -> Result<(), ApiError> {
        self.send(Request::new(&path.collection).patch(&path.name, params, &Patch::Apply(object))?)
            .await
            .map(drop)
    }

    async fn create_with(
        &self,
        params: &PostParams,
        collection: &str,
        object: &Value,
    ) -> Result<Value, ApiError> {
        let request = Request::new(collection).create(params, object.to_string().into())?;
        Ok(serde_json::from_str(&self.send(request).await?)?)
    }

    /// Fails with 409 unless the object still has the resource version that it carries.
    pub async fn replace(&self, path: &ObjectPath, object: &Value) -> Result<Value, ApiError> {
        let body = object.to_string().into();
        let request = Request::new(&path.collection).replace(&path.name, &PostParams::default(), body)?;
        Ok(serde_json::from_str(&self.send(request).await?)?)
    }

    /// Sends a JSON merge patch.
    pub async fn patch(&self, path: &ObjectPath, patch: &Value) -> Result<(), ApiError> {
        self.patch_with(&PatchParams::default(), path, patch).await
    }

    pub async fn patch_with(
        &self,
        params: &PatchParams,
        path: &ObjectPath,
        patch: &Value,
    ) -> Result<(), ApiError> {
        let request = Request::new(&path.collection).patch(&path.name, params, &Patch::Merge(patch))?;
        self.send(request).await.map(drop)
    }

    /// Sends a strategic merge patch, which changes single entries of a list. Returns the patched object.
    pub async fn patch_entries(&self, path: &ObjectPath, patch: &Value) -> Result<Value, ApiError> {
        let request = Request::new(&path.collection);
        let request = request.patch(&path.name, &PatchParams::default(), &Patch::Strategic(patch))?;
        Ok(serde_json::from_str(&self.send(request).await?)?)
    }

    /// Sends a strategic merge patch, which changes one condition and leaves the others.
    pub async fn patch_status(&self, path: &ObjectPath, patch: &Value) -> Result<(), ApiError> {
        let request = Request::new(&path.collection);
        let request = request.patch_subresource(
            "status",
            &path.name,
            &PatchParams::default(),
            &Patch::Strategic(patch),
        )?;
        self.send(request).await.map(drop)
    }

    /// Returns the API server's version, such as `v1.34.3`, or empty text if it cannot be read.
    pub async fn version(&self) -> String {
        let Ok(Some(info)) = self.get::<Value>(&ObjectPath::new("", "version")).await else {
            return String::new();
        };
        info["gitVersion"].as_str().unwrap_or_default().into()
    }

    /// Returns the name under which the API server knows this client.
    pub async fn user_name(&self) -> String {
        let review = self.self_review().await.unwrap_or_default();
        review["status"]["userInfo"]["username"].as_str().unwrap_or("unknown").into()
    }

    /// Returns the API server's time. The clock that stamps every object stamps a SelfSubjectReview too.
    pub async fn clock(&self) -> Result<Timestamp, ApiError> {
        Ok(serde_json::from_value(self.self_review().await?["metadata"]["creationTimestamp"].take())?)
    }

    /// Every user has the permission to create a SelfSubjectReview.
    async fn self_review(&self) -> Result<Value, ApiError> {
        self.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", &json!({})).await
    }

    /// Deletes exactly this object, and fails with 409 if it has changed. An object that is already gone is no error.
    pub async fn delete_unchanged(&self, path: &ObjectPath, object: &Value) -> Result<(), ApiError> {
        let field = |key: &str| object["metadata"][key].as_str().map(String::from);
        let unchanged = Preconditions { uid: field("uid"), resource_version: field("resourceVersion") };
        self.delete(path, &DeleteParams { preconditions: Some(unchanged), ..DeleteParams::default() }).await
    }

    pub async fn delete(&self, path: &ObjectPath, params: &DeleteParams) -> Result<(), ApiError> {
        match self.send(Request::new(&path.collection).delete(&path.name, params)?).await {
            Err(error) if !error.has_code(404) => Err(error),
            _ => Ok(()),
        }
    }

    /// Calls `each` with the JSON of every object, a page at a time. Returns the list's resource version.
    pub async fn list(
        &self,
        query: &Query,
        mut each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<String, ApiError> {
        fields! {
            pub struct ListMetaJson {
                pub resource_version: String,
                pub r#continue: String,
                pub remaining_item_count: usize,
            }
        }
        #[derive(Deserialize)]
        struct PageJson<'a> {
            metadata: ListMetaJson,
            #[serde(borrow, default, deserialize_with = "nullable")]
            items: Vec<&'a RawValue>,
        }
        let mut token = String::new();
        let mut size = paging::FIRST_PAGE;
        let mut objects_read = 0;
        loop {
            let started = Instant::now();
            let text = self.send(query.page(size, &token)?).await?;
            let page: PageJson = serde_json::from_str(&text)?;
            let last =
                paging::PageCost { objects: page.items.len(), bytes: text.len(), took: started.elapsed() };
            objects_read += last.objects;
            size = paging::next_size(objects_read + page.metadata.remaining_item_count, &last);
            page.items.iter().try_for_each(|item| each(item.get()))?;
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(page.metadata.resource_version);
            }
        }
    }

    async fn send(&self, request: HttpRequest) -> Result<String, ApiError> {
        self.within(self.time_limit, self.client.request_text(with_user_agent(request))).await
    }

    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ApiError> {
        match tokio::time::timeout(limit, call).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(kube::Error::Api(status))) => {
                Err(ApiError::Refused { code: status.code, message: status.message })
            }
            Ok(Err(error)) => Err(self.unreachable(plain_cause(error))),
            Err(_) => Err(self.unreachable(format_args!("no answer within {} s", limit.as_secs()))),
        }
    }

    pub(crate) fn unreachable(&self, cause: impl std::fmt::Display) -> ApiError {
        ApiError::Unreachable { server: self.server.clone(), cause: cause.to_string() }
    }
}
