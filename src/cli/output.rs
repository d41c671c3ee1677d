//! Writes to standard output and standard error, and defines the flags that shape a report.

use std::io::{ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use outlive_prevent::finding::Level;
use outlive_prevent::manifest::FileError;

use super::ExitStatus;
use crate::report::{FindingsReport, ReportFormat, TextStyle, render_file_error};

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
        && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty())
}

/// Writes to standard output. It is not an error if the reader, such as `head`, closes the pipe early.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

/// Writes one line to standard error. A failure is ignored, because there is nowhere to report it.
pub fn print_stderr(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Prints the question to standard error, and returns whether the user answers yes.
pub fn answers_yes(question: impl std::fmt::Display) -> Result<bool> {
    print_stderr(question);
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// A report that is not a list of findings has these formats.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Threshold {
    Note,
    Warn,
    Deny,
    Never,
}

impl Threshold {
    pub fn status(self, worst: Option<Level>) -> ExitStatus {
        match (worst, self.level()) {
            (Some(worst), Some(limit)) if worst >= limit => ExitStatus::Found,
            _ => ExitStatus::Clean,
        }
    }

    fn level(self) -> Option<Level> {
        match self {
            Threshold::Note => Some(Level::Note),
            Threshold::Warn => Some(Level::Warn),
            Threshold::Deny => Some(Level::Deny),
            Threshold::Never => None,
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct ReportFlags {
    /// The format of the report
    #[arg(long, short = 'o', value_enum, default_value = "text")]
    format: ReportFormat,
    /// Exit with 1 on a finding at or above this level
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "warn")]
    fail_on: Threshold,
    /// List every note in the text format, instead of one line for each rule
    #[arg(long, conflicts_with = "no_notes")]
    notes: bool,
    /// Only count the notes, in any format
    #[arg(long)]
    pub no_notes: bool,
    /// List what is exempted, with reason and expiry
    #[arg(long)]
    exempted: bool,
}

impl ReportFlags {
    pub fn finish(&self, report: &FindingsReport) -> Result<ExitStatus> {
        let style = TextStyle {
            colour: has_colour(&std::io::stdout()),
            // Notes are listed in full if they fail the run.
            lists_notes: self.notes || self.fail_on == Threshold::Note,
            lists_exempted: self.exempted,
        };
        print(report.render(self.format, style))?;
        if self.format != ReportFormat::Text && self.format != ReportFormat::Github {
            report.broken.iter().for_each(print_file_error);
        }
        Ok(if report.broken.is_empty() { self.fail_on.status(report.worst()) } else { ExitStatus::Failed })
    }
}

pub fn print_file_error(broken: &FileError) {
    print_stderr(render_file_error(broken, has_colour(&std::io::stderr())));
}
