//! Requests to the API server on raw JSON, each with a time limit.

use std::time::{Duration, Instant};

use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::paging;
use super::resource::escape;
use crate::model::ObjectKind;
use crate::model::object::{fields, nullable};

const TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    server: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("cannot reach {server}: {cause}")]
    Unreachable { server: String, cause: String },
    /// The cause is left out, because it would quote the object.
    #[error("the API server sent JSON that cannot be read, at column {}", .0.column())]
    Unreadable(serde_json::Error),
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Error::Unreadable(error)
    }
}

impl Error {
    pub fn has_code(&self, wanted: u16) -> bool {
        matches!(self, Error::Refused { code, .. } if *code == wanted)
    }
}

/// A collection, or a part of it.
#[derive(Debug, Clone)]
pub struct Query {
    pub resource: ObjectKind,
    namespace: String,
    selectors: String,
}

impl Query {
    pub fn all(resource: ObjectKind) -> Query {
        Query::within(resource, "")
    }

    pub fn within(resource: ObjectKind, namespace: &str) -> Query {
        Query { resource, namespace: namespace.into(), selectors: String::new() }
    }

    pub fn labels(self, selector: &str) -> Query {
        Query { selectors: format!("{}&labelSelector={}", self.selectors, escape(selector)), ..self }
    }

    pub fn fields(self, selector: &str) -> Query {
        Query { selectors: format!("{}&fieldSelector={}", self.selectors, escape(selector)), ..self }
    }

    pub(super) fn url(&self, parameters: std::fmt::Arguments) -> String {
        format!("{}?{parameters}{}", self.resource.path(&self.namespace), self.selectors)
    }
}

impl Api {
    pub(super) fn new(client: kube::Client, server: String) -> Api {
        Api { client, server }
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The kubeconfig context's namespace.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Whether the cluster has the resource's API group. In doubt it has.
    pub async fn serves(&self, resource: ObjectKind) -> bool {
        let path = resource.path("");
        !matches!(self.get::<Value>(path.trim_end_matches(resource.plural())).await, Ok(None))
    }

    /// `None` where there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Error> {
        match self.send(Method::GET, path, None).await {
            Ok(text) => Ok(Some(serde_json::from_str(&text)?)),
            Err(error) if error.has_code(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn create(&self, path: &str, object: &Value) -> Result<Value, Error> {
        Ok(serde_json::from_str(&self.send(Method::POST, path, Some(object)).await?)?)
    }

    /// Fails with 409 unless the object still has the resource version that it carries.
    pub async fn replace(&self, path: &str, object: &Value) -> Result<Value, Error> {
        Ok(serde_json::from_str(&self.send(Method::PUT, path, Some(object)).await?)?)
    }

    /// A JSON merge patch.
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<(), Error> {
        self.send(Method::PATCH, path, Some(patch)).await.map(drop)
    }

    /// Such as `v1.34.3`; empty where it cannot be read.
    pub async fn version(&self) -> String {
        let info = self.get::<Value>("/version").await.ok().flatten().unwrap_or_default();
        info["gitVersion"].as_str().unwrap_or_default().into()
    }

    /// Who the API server takes this client for.
    pub async fn user_name(&self) -> String {
        let review = self
            .create("/apis/authentication.k8s.io/v1/selfsubjectreviews", &json!({}))
            .await
            .unwrap_or_default();
        review["status"]["userInfo"]["username"].as_str().unwrap_or("unknown").into()
    }

    /// Deletes this very object, and fails with 409 if it has changed. It may be gone already.
    pub async fn delete_unchanged(&self, path: &str, object: &Value) -> Result<(), Error> {
        let meta = &object["metadata"];
        let options =
            json!({"preconditions": {"uid": meta["uid"], "resourceVersion": meta["resourceVersion"]}});
        match self.send(Method::DELETE, path, Some(&options)).await {
            Err(error) if !error.has_code(404) => Err(error),
            _ => Ok(()),
        }
    }

    /// Hands over each object's JSON, a page at a time, and returns the list's resource version.
    pub async fn list(
        &self,
        query: &Query,
        mut each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<String, Error> {
        fields! {
            pub struct ListMeta {
                pub resource_version: String,
                pub r#continue: String,
                pub remaining_item_count: usize,
            }
        }
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: ListMeta,
            #[serde(borrow, default, deserialize_with = "nullable")]
            items: Vec<&'a RawValue>,
        }
        let (mut token, mut size, mut read) = (String::new(), paging::FIRST_PAGE, 0);
        loop {
            let url = query.url(format_args!("limit={size}&continue={}", escape(&token)));
            let asked = Instant::now();
            let text = self.send(Method::GET, &url, None).await?;
            let page: Page = serde_json::from_str(&text)?;
            let last = paging::Page { objects: page.items.len(), bytes: text.len(), took: asked.elapsed() };
            read += last.objects;
            size = paging::next_size(read + page.metadata.remaining_item_count, &last);
            page.items.iter().try_for_each(|item| each(item.get()))?;
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(page.metadata.resource_version);
            }
        }
    }

    async fn send(&self, method: Method, url: &str, body: Option<&Value>) -> Result<String, Error> {
        let request = self.request(method, url, body)?;
        self.within(TIME_LIMIT, self.client.request_text(request)).await
    }

    pub(super) fn request(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<http::Request<Vec<u8>>, Error> {
        let content_type =
            if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        http::Request::builder()
            .method(method)
            .uri(url)
            .header("content-type", content_type)
            .header("user-agent", concat!("outlive/", env!("CARGO_PKG_VERSION")))
            .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
            .map_err(|error| self.unreachable(error))
    }

    pub(super) async fn within<T>(
        &self,
        limit: Duration,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Error> {
        match tokio::time::timeout(limit, call).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(kube::Error::Api(status))) => {
                Err(Error::Refused { code: status.code, message: status.message })
            }
            Ok(Err(error)) => Err(self.unreachable(anyhow::Error::from(error).root_cause())),
            Err(_) => Err(self.unreachable(format_args!("no answer within {} s", limit.as_secs()))),
        }
    }

    pub(super) fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        Error::Unreachable { server: self.server.clone(), cause: cause.to_string() }
    }
}
