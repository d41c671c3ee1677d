//! Runs a short command, such as kubectl or helm, and keeps what it printed.

use std::fmt;
use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::Reaper;
use crate::wait::must;

#[derive(Debug, Clone)]
#[must_use = "the command may have failed: call `ok` or `failed`"]
pub struct CommandOutput {
    pub command: String,
    /// This is `None` if a signal ended the command.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    /// Returns the command, how it ended and its last line of standard error, on one line.
    pub fn summary(&self) -> String {
        let last_error = self.stderr.lines().last().unwrap_or_default();
        format!("`{}` ({}) {last_error}", self.command, self.ending())
    }

    fn ending(&self) -> String {
        self.status.map_or("killed".to_owned(), |code| format!("exit status {code}"))
    }

    pub fn success(&self) -> bool {
        self.status == Some(0)
    }

    /// Panics unless the command succeeded.
    #[track_caller]
    pub fn ok(&self) -> &Self {
        assert!(self.success(), "expected success from {self}");
        self
    }

    /// Panics unless the command failed.
    #[track_caller]
    pub fn failed(self) -> Self {
        assert!(!self.success(), "expected failure from {self}");
        self
    }

    /// Returns the server's warnings, without kubectl's prefix.
    pub fn warnings(&self) -> Vec<String> {
        self.stderr.lines().filter_map(|line| line.strip_prefix("Warning: ")).map(str::to_owned).collect()
    }

    /// Parses what a successful command printed.
    #[track_caller]
    pub fn json(&self) -> Value {
        must(serde_json::from_str(&self.ok().stdout).with_context(|| format!("expected JSON from {self}")))
    }
}

impl fmt::Display for CommandOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self.ending();
        write!(f, "`{}` ({status})\n{}{}", self.command, self.stdout, self.stderr)
    }
}

pub(crate) fn run(mut command: Command, args: &str, input: &str) -> Result<CommandOutput> {
    command.args(words(args)?).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, _reaper) = Reaper::spawn(&mut command)?;
    let mut stdin = child.stdin.take().context("the command has no standard input")?;
    let output = std::thread::scope(|scope| {
        // A command may exit without reading its input; its status then says why.
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    })?;
    let program = std::path::Path::new(command.get_program()).file_name().unwrap_or_default();
    Ok(CommandOutput {
        command: format!("{} {args}", program.display()),
        status: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    })
}

/// Splits at white space, except between single quotes.
pub(crate) fn words(line: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quoted = false;
    for character in line.chars() {
        match character {
            '\'' => {
                quoted = !quoted;
                word.get_or_insert_default();
            }
            space if space.is_whitespace() && !quoted => words.extend(word.take()),
            other => word.get_or_insert_default().push(other),
        }
    }
    ensure!(!quoted, "a quote is left open in: {line}");
    words.extend(word);
    Ok(words)
}

/// Finds a program on the user's PATH, which the lab's own commands do not have.
pub fn on_path(name: &str) -> Option<std::path::PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())
}

#[cfg(test)]
mod tests {
    use super::words;

    #[test]
    fn single_quotes_keep_a_word_together() {
        assert_eq!(words(r#" -p '{"a": 1}'  x='' ''"#).unwrap(), ["-p", r#"{"a": 1}"#, "x=", ""]);
        assert!(words("-p 'open").is_err());
    }
}
