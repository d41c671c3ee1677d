//! `outlive monitor` reads its flags, and starts the monitor.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::ExitStatus;
use super::connection::{ConnectionFlags, FencerNamespaceFlag};
use super::forecasting::TimerFlags;
use super::log_flags::LogFlags;
use crate::monitor::{self, NotifyFormat, NotifyHook};
use crate::runtime;

/// Forecast and scan all the time: metrics, a live page, and a record of outages
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl apply -f manifests/monitor.yaml
  kubectl port-forward -n outlive-system deployment/outlive-monitor 8090
  outlive monitor --page-listen 127.0.0.1:8090 --notify https://ntfy.example/site    outside the cluster")]
pub struct Args {
    /// Where /healthz, /readyz and /metrics listen [default: nowhere]
    #[arg(long, value_name = "ADDR")]
    probe_listen: Option<SocketAddr>,
    /// Where the page listens, such as 127.0.0.1:8090. The page needs no login [default: nowhere]
    #[arg(long, value_name = "ADDR")]
    page_listen: Option<SocketAddr>,
    /// How often to forecast again, if the cluster has changed
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = clap::value_parser!(u64).range(1..=3600))]
    interval: u64,
    /// Tune running Pods at each interval, as outlive tune -A does
    #[arg(long)]
    tune: bool,
    /// Post here when an outage begins, needs a person or ends, and when the fencer acts
    #[arg(long, value_name = "URL", env = "OUTLIVE_NOTIFY_URL", hide_env_values = true)]
    notify: Option<String>,
    /// The format of the messages [default: slack if the URL looks like a Slack-style hook, otherwise text]
    #[arg(long, value_enum, value_name = "FORM")]
    notify_format: Option<NotifyFormat>,
    /// Also trust these CA certificates for --notify
    #[arg(long, value_name = "FILE")]
    notify_ca: Option<PathBuf>,
    #[command(flatten)]
    timers: TimerFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
    #[command(flatten)]
    log: LogFlags,
}

impl Args {
    pub fn run(self) -> Result<ExitStatus> {
        let hook = self
            .notify
            .as_deref()
            .map(|url| NotifyHook::new(url, self.notify_format, self.notify_ca.as_deref()));
        let timers = self.timers;
        let options = monitor::MonitorOptions {
            namespace: self.connection.outlive_namespace.clone(),
            fence_namespace: self.fencer.namespace,
            probe_listen: self.probe_listen,
            page_listen: self.page_listen,
            interval: Duration::from_secs(self.interval),
            tunes: self.tune,
            hook: hook.transpose()?,
            timers_of_version: Box::new(move |version| timers.or_defaults_of(version)),
        };
        runtime::run(&self.log.options(), async {
            let api = self.connection.open().await?;
            // A monitor that starts without an API server has to post that, so this check must not wait for long.
            self.connection.check_outlive_namespace(&api.with_time_limit(Duration::from_secs(5))).await?;
            monitor::run(api, options).await
        })?;
        Ok(ExitStatus::Clean)
    }
}
