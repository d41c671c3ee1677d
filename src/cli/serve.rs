//! Runs `outlive serve`, the admission webhook.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use outlive_prevent::admission::{NamespaceMode, WebhookSettings};

use super::ExitStatus;
use super::connection::{ConnectionFlags, FencerNamespaceFlag};
use super::log_flags::LogFlags;
use crate::{runtime, webhook};

/// Run the admission webhook
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  outlive serve --listen 0.0.0.0:8443 --probe-listen 0.0.0.0:8080 --tls-dir /tls"
)]
pub struct Args {
    /// Where /mutate and /validate listen, over TLS; [::]:PORT takes IPv4 and IPv6
    #[allow(rustdoc::broken_intra_doc_links, reason = "the comment is the help, and [::] is an address")]
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,
    /// Where /healthz, /readyz and /metrics listen
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    probe_listen: SocketAddr,
    /// The folder with tls.crt and tls.key, which are read again when they change
    #[arg(long, value_name = "DIR", default_value = "/tls")]
    tls_dir: PathBuf,
    /// Read the certificate from this Secret in outlive's namespace instead, and wait until it exists
    #[arg(long, value_name = "NAME", conflicts_with = "tls_dir")]
    tls_secret: Option<String>,
    /// Let the API server keep its connections. This saves CPU, but Pods can stay untuned for up to 90 s after this
    /// node dies
    #[arg(long)]
    keep_connections: bool,
    /// The node that this replica runs on, for the metrics
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
    /// The mode of a namespace that has no label outlive.dev/mode. Without this flag, such a namespace is left alone
    #[arg(long, value_name = "MODE", value_parser = mode_parser())]
    default_mode: Option<NamespaceMode>,
    /// Treat every namespace as audit, whatever its label says
    #[arg(long)]
    audit: bool,
    /// How long to keep serving after SIGTERM, while this Pod is removed from the Service
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    shutdown_delay: u64,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
    #[command(flatten)]
    log: LogFlags,
}

fn mode_parser() -> impl TypedValueParser<Value = NamespaceMode> {
    PossibleValuesParser::new(NamespaceMode::ALL.map(NamespaceMode::name))
        .try_map(|name| name.parse::<NamespaceMode>())
}

impl Args {
    pub fn run(self) -> Result<ExitStatus> {
        let options = webhook::WebhookOptions {
            listen: self.listen,
            probe_listen: self.probe_listen,
            certificate: match self.tls_secret {
                Some(name) => webhook::CertificateSource::Secret(name),
                None => webhook::CertificateSource::Folder(self.tls_dir),
            },
            keep_connections: self.keep_connections,
            node: self.node_name,
            shutdown_delay: Duration::from_secs(self.shutdown_delay),
            fence_namespace: self.fencer.namespace,
            settings: WebhookSettings {
                home: self.connection.outlive_namespace.clone(),
                audit_only: self.audit,
                default_mode: self.default_mode,
            },
        };
        let program = async { webhook::run(options, self.connection.open().await?).await };
        runtime::run(&self.log.options(), program)?;
        Ok(ExitStatus::Clean)
    }
}
