//! Runs a shell command on a pseudo-terminal, so that a test can answer its questions as a person would.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};

use anyhow::{Context, Result};

use crate::Lab;
use crate::process::Reaper;
use crate::wait::must;

/// Dropping the terminal hangs it up, which ends the command.
pub struct Terminal {
    script: Child,
    screen: PathBuf,
    _reaper: Reaper,
}

impl Lab {
    /// Starts `command` in `folder`, as the cluster's administrator, with kubectl, helm and `outlive` on the PATH.
    #[track_caller]
    pub fn terminal(&self, outlive: impl AsRef<Path>, folder: &Path, command: &str) -> Terminal {
        must(self.open_terminal(outlive.as_ref(), folder, command).context("cannot open a terminal"))
    }

    fn open_terminal(&self, outlive: &Path, folder: &Path, command: &str) -> Result<Terminal> {
        let built = outlive.parent().context("outlive is in no folder")?;
        let path = std::env::join_paths([self.programs(), built, Path::new("/usr/bin"), Path::new("/bin")])?;
        let screen = self.unique_path("screen");
        let file = File::create(&screen)?;
        // This is util-linux's `script`, which makes the terminal and passes on the command's exit status.
        let mut script = self.command("script", &self.kubeconfig());
        script.args(["--quiet", "--return", "--command", command, "/dev/null"]);
        script.current_dir(folder).env("PATH", path).env("SHELL", "/bin/sh").env("NO_COLOR", "1");
        script.stdin(Stdio::piped()).stdout(file.try_clone()?).stderr(file);
        let (script, reaper) = Reaper::spawn(&mut script)?;
        Ok(Terminal { script, screen, _reaper: reaper })
    }
}

impl Terminal {
    /// Returns all that the terminal has shown, with the echo of what was typed.
    pub fn screen(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.screen).unwrap_or_default()).replace("\r\n", "\n")
    }

    #[track_caller]
    pub fn type_line(&mut self, line: &str) {
        let keyboard = must(self.script.stdin.as_mut().context("the terminal has no keyboard"));
        must(writeln!(keyboard, "{line}").context("cannot type"));
    }

    /// Returns `None` while the command runs.
    #[track_caller]
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        must(self.script.try_wait().context("cannot wait for the command"))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.script.kill();
        let _ = self.script.wait();
    }
}
