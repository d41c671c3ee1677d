//! Sets up the log, which goes to standard error.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub struct LogOptions {
    pub format: LogFormat,
    pub level: Level,
}

pub enum LogFormat {
    Text { colour: bool },
    Json,
}

pub(super) fn start(options: &LogOptions) {
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let layer = match options.format {
        LogFormat::Text { colour } => layer.with_ansi(colour).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    // The log leaves out the libraries' lines, because those can quote the contents of objects.
    let only_ours = Targets::new().with_target("outlive", options.level);
    tracing_subscriber::registry().with(layer).with(only_ours).init();
}
