//! Chooses the format in which a report of findings is written.

use super::{FindingsReport, TextStyle, github, json, sarif, text};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Sarif,
    Github,
}

impl FindingsReport {
    pub fn render(&self, format: ReportFormat, style: TextStyle) -> String {
        match format {
            ReportFormat::Text => text::render(self, style),
            ReportFormat::Json => json::render(self),
            ReportFormat::Sarif => sarif::render(self),
            ReportFormat::Github => github::render(self),
        }
    }
}
