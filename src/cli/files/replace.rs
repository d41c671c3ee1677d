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
    /// The signal that waits, or 0.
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

    /// Writes behind any symbolic link, keeping the file's mode and where possible its owner.
    pub fn replace(&self, path: &Path, before: &[u8], after: &[u8]) -> Result<()> {
        self.idle.store(false, SeqCst);
        // The handler runs on another thread, and may have found this one idle a moment ago.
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
    // Only root may give a file away; anyone else's edit makes the file theirs, as with an editor.
    let _ = std::os::unix::fs::fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_all()?;
    ensure!(std::fs::read(&path)? == before, "it has changed since it was read");
    new.persist(&path)?;
    Ok(())
}
