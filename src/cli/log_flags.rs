//! Holds the flags that set the log of a long-running command.

use tracing::Level;

use super::output::has_colour;
use crate::runtime::log;

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
pub struct LogFlags {
    /// The form of log lines
    #[arg(long, value_enum, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormatFlag,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormatFlag {
    Text,
    Json,
}

impl LogFlags {
    pub fn options(&self) -> log::LogOptions {
        let format = match self.log_format {
            LogFormatFlag::Text => log::LogFormat::Text { colour: has_colour(&std::io::stderr()) },
            LogFormatFlag::Json => log::LogFormat::Json,
        };
        log::LogOptions { format, level: self.log_level }
    }
}
