//! Replaces a file in one step, and leaves no temporary file behind when it is interrupted.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::{flag, low_level};

/// A signal ends the process as usual, but waits while a temporary file exists.
pub struct Replacer {
    idle: Arc<AtomicBool>,
    /// This is the signal that waits, or 0 for none.
    pending: Arc<AtomicUsize>,
}

impl Replacer {
    pub fn new() -> Result<Replacer> {
        let replacer = Replacer { idle: Arc::new(AtomicBool::new(true)), pending: Arc::default() };
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
            flag::register_usize(signal, replacer.pending.clone(), signal as usize)?;
            flag::register_conditional_default(signal, replacer.idle.clone())?;
        }
        Ok(replacer)
    }

    /// Replaces the file that the path or its symbolic link leads to. It keeps the mode, and the owner if possible.
    pub fn replace(&self, path: &Path, before: &[u8], after: &[u8]) -> Result<()> {
        self.idle.store(false, SeqCst);
        // The signal handler runs on another thread, and may have seen `idle` just before it changed.
        self.end_if_signalled()?;
        let result = replace(path, before, after);
        self.idle.store(true, SeqCst);
        self.end_if_signalled()?;
        result
    }

    fn end_if_signalled(&self) -> std::io::Result<()> {
        match self.pending.load(SeqCst) {
            0 => Ok(()),
            signal => low_level::emulate_default_handler(signal as i32),
        }
    }
}

fn replace(path: &Path, before: &[u8], after: &[u8]) -> Result<()> {
    let path = path.canonicalize()?;
    let old = path.metadata()?;
    ensure!(old.is_file(), "it is not a regular file; use - for a stream");
    let mut new = tempfile::Builder::new()
        .prefix(".outlive-")
        .tempfile_in(path.parent().context("it has no folder")?)?;
    new.write_all(after)?;
    // Only root may change a file's owner. For any other user, the file becomes theirs, as with an editor.
    let _ = std::os::unix::fs::fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_all()?;
    ensure!(std::fs::read(&path)? == before, "it has changed since it was read");
    new.persist(&path)?;
    Ok(())
}
