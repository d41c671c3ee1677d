//! The flags that name a cluster, and the client that they give.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use outlive_connect::Target;

use crate::api::Api;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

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
        let mut target = Target::find(self.kubeconfig.as_deref(), self.context.as_deref())?;
        target.config.connect_timeout = Some(CONNECT_TIMEOUT);
        // Callers have deadlines and back-off of their own.
        target.config.default_retry = false;
        let server = target.describe();
        Ok(Api::new(target.client()?, server))
    }
}
