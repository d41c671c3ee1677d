//! `outlive monitor` reads its flags, and starts the monitor.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use outlive_model::duration;

use super::ExitStatus;
use super::connection::{ConnectionFlags, FencerNamespaceFlag};
use super::doctor::WithinFlag;
use super::forecasting::TimerFlags;
use super::log_flags::LogFlags;
use super::output::print;
use crate::monitor::{self, NotifyFormat, NotifyHook, ReceiverSettings};
use crate::runtime;

/// Forecast and scan all the time: metrics, a live page, and a record of outages
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl apply -f manifests/monitor.yaml
  kubectl port-forward -n outlive-system deployment/outlive-monitor 8090
  outlive monitor --notify https://ntfy.example/site --test-notify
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
    /// Post here when an outage begins, needs a person or ends, when the fencer acts, and when the verdict changes
    #[arg(long, value_name = "URL", env = "OUTLIVE_NOTIFY_URL", hide_env_values = true)]
    notify: Option<String>,
    /// The format of the messages [default: that of the service that the URL belongs to, otherwise text]
    #[arg(long, value_enum, value_name = "FORM", env = "OUTLIVE_NOTIFY_FORMAT")]
    notify_format: Option<NotifyFormat>,
    /// Also trust these CA certificates for --notify and --heartbeat-url
    #[arg(long, value_name = "FILE")]
    notify_ca: Option<PathBuf>,
    /// Read the files url, format, heartbeat-url and ca.crt here, and again when they change. A flag wins over its file
    #[arg(long, value_name = "DIR", env = "OUTLIVE_NOTIFY_DIR")]
    notify_dir: Option<PathBuf>,
    /// Post a change of the verdict, or of whether a power device answers, once it has lasted this long
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = delay)]
    notify_after: Duration,
    /// Post one message to --notify, print the answer, and exit with 0 if it was taken. This needs no cluster
    #[arg(long)]
    test_notify: bool,
    /// Send a GET here at each interval while the data is fresh, so that a service outside notices a dark site
    #[arg(long, value_name = "URL", env = "OUTLIVE_HEARTBEAT_URL", hide_env_values = true)]
    heartbeat_url: Option<String>,
    #[command(flatten)]
    within: WithinFlag,
    #[command(flatten)]
    timers: TimerFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    fencer: FencerNamespaceFlag,
    #[command(flatten)]
    log: LogFlags,
}

fn delay(text: &str) -> Result<Duration, &'static str> {
    let length = duration::parse(text).map(|length| length.unsigned_abs());
    length.ok_or("expected a number with its unit, such as 90s, 10m or 2h")
}

impl Args {
    pub fn run(self) -> Result<ExitStatus> {
        let receivers = ReceiverSettings {
            url: self.notify,
            format: self.notify_format,
            heartbeat_url: self.heartbeat_url,
            ca_file: self.notify_ca,
            folder: self.notify_dir,
        };
        if self.test_notify {
            let no_url =
                "--test-notify needs a URL in --notify, OUTLIVE_NOTIFY_URL or the file url of --notify-dir";
            return test_notify(&receivers.hook()?.context(no_url)?);
        }
        receivers.check_flags()?;
        let timers = self.timers;
        let options = monitor::MonitorOptions {
            namespace: self.connection.outlive_namespace.clone(),
            fence_namespace: self.fencer.namespace,
            probe_listen: self.probe_listen,
            page_listen: self.page_listen,
            interval: Duration::from_secs(self.interval),
            tunes: self.tune,
            within_seconds: self.within.seconds,
            receivers,
            notify_after: self.notify_after,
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

fn test_notify(hook: &NotifyHook) -> Result<ExitStatus> {
    let result =
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(hook.post_a_test());
    print(format!("{}\n", result.sentence))?;
    Ok(if result.is_taken { ExitStatus::Clean } else { ExitStatus::Found })
}
