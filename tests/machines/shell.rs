//! Runs the host's own tools.

use std::path::{Path, PathBuf};
use std::process::Command;

/// Returns what it printed, and panics unless it succeeds.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// `line` is split at white space.
#[track_caller]
pub fn run_in(folder: &Path, line: &str) -> String {
    let mut words = line.split_whitespace();
    run(Command::new(words.next().unwrap()).args(words).current_dir(folder))
}

#[track_caller]
pub fn ip(args: &str) {
    run(Command::new("ip").args(args.split_whitespace()));
}

pub fn write(path: PathBuf, contents: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, contents).unwrap();
}
