//! What the long-running commands share: the log and the runtime.

use anyhow::Result;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Status;

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
pub struct Daemon {
    /// The form of log lines
    #[arg(long, value_enum, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Daemon {
    pub fn run(&self, main: impl Future<Output = Result<()>>) -> Result<Status> {
        let colour = super::output::has_colour(&std::io::stderr());
        let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let layer = match self.log_format {
            Format::Text => layer.with_ansi(colour).boxed(),
            Format::Json => layer.json().flatten_event(true).boxed(),
        };
        // The libraries' own lines can quote objects.
        tracing_subscriber::registry()
            .with(layer)
            .with(Targets::new().with_target("outlive", self.log_level))
            .init();
        // Huge pages speed up a short command, but would make a small server's memory half as large again.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
        // More threads would cost memory on a large node and gain nothing at a control plane's rates.
        let threads = std::thread::available_parallelism().map_or(1, |count| count.get().min(4));
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build()?
            .block_on(main)?;
        Ok(Status::Clean)
    }
}
