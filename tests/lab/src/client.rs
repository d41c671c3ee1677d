//! Makes blocking HTTP calls to the servers of a lab.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

const TIMEOUT: Duration = Duration::from_secs(30);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime can start")
});

#[derive(Clone)]
pub struct Client(kube::Client);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Reply {
    /// Returns the body of a successful reply.
    pub fn text(self) -> Result<String> {
        ensure!((200..300).contains(&self.status), "HTTP {}: {}", self.status, self.body);
        Ok(self.body)
    }

    /// Parses the body of a successful reply.
    pub fn json(self) -> Result<Value> {
        serde_json::from_str(&self.text()?).context("the reply is not JSON")
    }
}

impl Client {
    pub(crate) fn plain(address: SocketAddr) -> Result<Self> {
        let mut config = kube::Config::new(format!("http://{address}").parse()?);
        // An empty list keeps kube from looking for the system's roots, which may be missing.
        config.root_cert = Some(Vec::new());
        Self::new(config)
    }

    pub(crate) fn tls(address: SocketAddr, name: &str, ca: &[u8], token: Option<&str>) -> Result<Self> {
        let roots = CertificateDer::pem_slice_iter(ca).map(|root| root.map(|der| der.to_vec()));
        let mut config = kube::Config::new(format!("https://{address}").parse()?);
        config.root_cert = Some(roots.collect::<Result<_, _>>().context("the CA is not PEM")?);
        config.tls_server_name = Some(name.to_owned());
        config.auth_info.token = token.map(Into::into);
        Self::new(config)
    }

    fn new(mut config: kube::Config) -> Result<Self> {
        config.default_retry = false;
        let _inside = RUNTIME.enter();
        Ok(Self(config.try_into()?))
    }

    /// Sends any request. Only a missing reply is an error.
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: Vec<u8>) -> Result<Reply> {
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let request = request.body(body.into())?;
        let exchange = async {
            let (head, body) = self.0.send(request).await?.into_parts();
            let body = String::from_utf8_lossy(&body.collect_bytes().await?).into_owned();
            anyhow::Ok(Reply { status: head.status.as_u16(), body })
        };
        RUNTIME
            .block_on(async { tokio::time::timeout(TIMEOUT, exchange).await? })
            .with_context(|| format!("no reply to {method} {path}"))
    }

    pub fn get(&self, path: &str) -> Result<Reply> {
        self.send("GET", path, "application/json", Vec::new())
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Reply> {
        self.send("POST", path, "application/json", body.to_string().into())
    }

    /// Sends a strategic merge patch, as `kubectl patch` does.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<Reply> {
        self.send("PATCH", path, "application/strategic-merge-patch+json", patch.to_string().into())
    }

    pub fn delete(&self, path: &str, options: &Value) -> Result<Reply> {
        self.send("DELETE", path, "application/json", options.to_string().into())
    }

    /// Returns the items of a collection.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        serde_json::from_value(self.get(path)?.json()?["items"].take()).context("the reply is not a list")
    }
}
