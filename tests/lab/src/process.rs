//! Runs programs so that neither they nor their files survive the process that started them.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use crate::wait::{PATIENCE, eventually, must};

/// This shell cleans up once our end of its pipe closes. That happens on drop, but also on exit, Ctrl-C and SIGKILL.
pub(crate) struct Reaper(Child);

impl Reaper {
    fn start(cleanup: &str, argument: &Path) -> Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", &format!("trap '' HUP; read -r _; {cleanup}"), "outlive-lab-reaper"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        Ok(Self(shell.context("cannot run /bin/sh")?))
    }

    /// Starts `command` in the process group of a reaper that will kill that group.
    pub fn spawn(command: &mut Command) -> Result<(Child, Self)> {
        let program = PathBuf::from(command.get_program());
        let reaper = Self::start("kill -s KILL 0", &program)?;
        let child = command.process_group(reaper.0.id().try_into()?).spawn();
        Ok((child.with_context(|| format!("cannot run {}", program.display()))?, reaper))
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // `wait` closes the pipe first.
        let _ = self.0.wait();
    }
}

/// This private temporary folder is removed even if the test is killed.
pub(crate) struct Scratch {
    pub path: PathBuf,
    _reaper: Reaper,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("outlive-lab-").permissions(private).tempdir();
        let path = folder.context("cannot create a temporary folder")?.keep();
        // The second try is for files that a dying program wrote during the first.
        let reaper = Reaper::start(r#"rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#, &path)?;
        Ok(Self { path, _reaper: reaper })
    }
}

/// This long-lived program writes its output to a log. Dropping the handle kills the program.
pub struct Process {
    command: Command,
    log: PathBuf,
    child: Child,
    _reaper: Reaper,
}

impl Process {
    pub(crate) fn start(mut command: Command, log: PathBuf) -> Result<Self> {
        let file = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let (child, reaper) = Reaper::spawn(&mut command)?;
        Ok(Self { command, log, child, _reaper: reaper })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Returns standard output and standard error so far, across restarts.
    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        // The id of a program that has exited may be someone else's by now.
        assert!(self.is_running(), "cannot signal a program that has exited: {}", self.end_of_log());
        must(kill_process(Pid::from_child(&self.child), signal).context("cannot send the signal"));
    }

    /// Waits for the program to exit by itself.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the program exits", PATIENCE, || self.child.try_wait().ok().flatten())
    }

    /// Kills the program, as the loss of its node would.
    pub fn stop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Kills the program if it still runs, and starts it again.
    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        (self.child, self._reaper) = must(Reaper::spawn(&mut self.command));
    }

    /// Polls `ready`, giving up at once if the program exits.
    pub(crate) fn wait_until(&mut self, mut ready: impl FnMut() -> Result<()>) -> Result<()> {
        let deadline = Instant::now() + 2 * PATIENCE;
        while let Err(error) = ready() {
            if let Some(status) = self.child.try_wait()? {
                bail!("a program stopped while starting ({status}): {}", self.end_of_log());
            }
            if Instant::now() >= deadline {
                bail!("a program never became ready ({error:#}): {}", self.end_of_log());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    fn end_of_log(&self) -> String {
        let logs = self.logs();
        let lines: Vec<_> = logs.lines().collect();
        let tail = lines[lines.len().saturating_sub(20)..].join("\n");
        format!("the log of {} ends with\n{tail}", self.command.get_program().display())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Runs a command with our own output and environment. It does not outlive this process.
#[track_caller]
pub fn run_to_its_end(command: &mut Command) -> ExitStatus {
    let (mut child, _reaper) = must(Reaper::spawn(command.stdin(Stdio::null())));
    must(child.wait().context("cannot wait for the command"))
}

/// Returns a command that sees none of the user's kubeconfig, proxies or plugins.
pub(crate) fn isolated(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home).env("PATH", "/usr/bin:/bin");
    command
}
