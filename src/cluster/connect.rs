//! Finds the cluster as kubectl does, or else from inside a Pod.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

use super::Api;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's own account]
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
        default_value = "outlive-system"
    )]
    pub home: String,
}

impl Connection {
    pub async fn open(&self) -> Result<Api> {
        let mut config = self.config().await?;
        config.connect_timeout = Some(Duration::from_secs(5));
        // Callers have deadlines and back-off of their own.
        config.default_retry = false;
        let server = config.cluster_url.to_string();
        Ok(Api::new(config.try_into().context("cannot use the kubeconfig's credentials")?, server))
    }

    async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        if let Some(path) = &self.kubeconfig {
            let describe = || format!("cannot use the kubeconfig {}", path.display());
            let file = Kubeconfig::read_from(path).with_context(describe)?;
            return Config::from_custom_kubeconfig(file, &options).await.with_context(describe);
        }
        let asked_for =
            self.context.is_some() || std::env::var_os("KUBECONFIG").is_some_and(|set| !set.is_empty());
        let from_file = Config::from_kubeconfig(&options).await;
        from_file
            .or_else(|error| if asked_for { Err(error) } else { Config::incluster().map_err(|_| error) })
            .context("no cluster to talk to; set KUBECONFIG or pass --kubeconfig")
    }
}
