//! Holds the flags that name a cluster, and opens the connection to it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use outlive_kube::connection::ClusterAccess;
use outlive_kube::{Api, ApiServers};
use outlive_model::ObjectKind;
use outlive_recover::fence::status::overview::FencerOverview;

use crate::fencer::api::FencerStore;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

const DEFAULT_NAMESPACE: &str = "outlive-system";

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ConnectionFlags {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The namespace that outlive is installed in
    #[arg(
        long = "outlive-namespace",
        value_name = "NAME",
        env = "OUTLIVE_NAMESPACE",
        default_value = DEFAULT_NAMESPACE
    )]
    pub outlive_namespace: String,
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct FencerNamespaceFlag {
    /// The namespace that the fencer is installed in
    #[arg(
        id = "fence-namespace",
        long,
        value_name = "NAME",
        env = "OUTLIVE_FENCE_NAMESPACE",
        default_value = "outlive-fence"
    )]
    pub namespace: String,
}

impl FencerNamespaceFlag {
    pub fn store<'a>(&'a self, api: &'a Api) -> FencerStore<'a> {
        FencerStore { api, namespace: &self.namespace }
    }

    /// Returns `None` if there is no fencer, or the user may not see it. The caller then assumes that there is none.
    pub async fn overview(&self, api: &Api) -> Option<FencerOverview> {
        self.store(api).overview().await.ok().flatten()
    }
}

impl ConnectionFlags {
    /// Fails if `--outlive-namespace` names a namespace that does not exist. A mistyped namespace has no policies, so
    /// the built-in values would silently apply. The default namespace may be absent, since outlive need not be installed.
    pub async fn check_outlive_namespace(&self, api: &Api) -> Result<()> {
        if self.outlive_namespace == DEFAULT_NAMESPACE {
            return Ok(());
        }
        let found = api
            .get::<serde_json::Value>(&ObjectKind::Namespace.object_path("", &self.outlive_namespace))
            .await;
        anyhow::ensure!(
            !matches!(found, Ok(None)),
            "there is no namespace {}, which --outlive-namespace names",
            outlive_model::text::quoted(&self.outlive_namespace)
        );
        Ok(())
    }

    pub async fn open(&self) -> Result<Api> {
        self.open_at(None)
    }

    /// Opens the API server that the flags name, and can later fail over to the cluster's other API servers.
    pub fn open_all(self) -> Result<ApiServers> {
        Ok(ApiServers::new(self.open_at(None)?, Box::new(move |address| self.open_at(Some(address)))))
    }

    /// `address` is another API server of the same cluster, as `HOST:PORT`. Its certificate must be valid for the
    /// name of the server in the kubeconfig.
    fn open_at(&self, address: Option<&str>) -> Result<Api> {
        let mut target = ClusterAccess::find(self.kubeconfig.as_deref(), self.context.as_deref())?;
        if let Some(address) = address {
            let config = &mut target.config;
            let name = config.cluster_url.host().map(|host| host.trim_matches(['[', ']']).to_owned());
            config.tls_server_name = config.tls_server_name.take().or(name);
            config.cluster_url = format!("https://{address}").parse()?;
        }
        target.config.connect_timeout = Some(CONNECT_TIMEOUT);
        // Callers have deadlines and back-off of their own.
        target.config.default_retry = false;
        let server = target.describe();
        Ok(Api::new(target.client()?, server))
    }
}
