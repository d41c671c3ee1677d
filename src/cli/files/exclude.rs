//! Matches files against `--exclude`, which is a path or a glob.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use globset::{GlobBuilder, GlobMatcher};

pub struct Exclude {
    written: String,
    /// The base is the real path of the part before the first wildcard.
    base: PathBuf,
    /// The glob matches paths below the base.
    glob: Option<GlobMatcher>,
    /// A glob without a slash matches a name in any folder.
    is_name: bool,
    matched: Cell<bool>,
}

impl Exclude {
    pub fn new(path: &Path) -> Result<Exclude> {
        let written = path.to_string_lossy().into_owned();
        let has_wildcard =
            |part: &std::path::Component| part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
        let first_wildcard = path.components().position(|part| has_wildcard(&part));
        // A file may have a bracket in its name.
        let plain_parts = match first_wildcard {
            Some(position) if !path.exists() => position,
            _ => {
                // The templates of a packed subchart have paths that are not on the disk.
                let base = path.canonicalize().or_else(|_| std::path::absolute(path))?;
                return Ok(Exclude { written, base, glob: None, is_name: false, matched: Cell::new(false) });
            }
        };
        let base = Path::new(".").join(PathBuf::from_iter(path.components().take(plain_parts)));
        let base = base.canonicalize().unwrap_or(base);
        let rest = PathBuf::from_iter(path.components().skip(plain_parts));
        let glob = GlobBuilder::new(&rest.to_string_lossy())
            .literal_separator(true)
            .build()
            .map_err(|error| anyhow!("--exclude {written}: {}", error.kind()))?;
        let is_name = path.components().count() == 1;
        Ok(Exclude { written, base, glob: Some(glob.compile_matcher()), is_name, matched: Cell::new(false) })
    }

    /// Returns whether this excludes the absolute path, or a folder above it.
    fn covers(&self, path: &Path) -> bool {
        let below = path.strip_prefix(&self.base).ok();
        let Some(glob) = &self.glob else { return below.is_some() };
        if self.is_name {
            return below.into_iter().flatten().chain(path.file_name()).any(|name| glob.is_match(name));
        }
        below.is_some_and(|below| below.ancestors().any(|part| part != "" && glob.is_match(part)))
    }

    pub fn notice(&self) -> Option<String> {
        if self.matched.get() {
            return None;
        }
        Some(format!("--exclude {} matches nothing in the inputs", self.written))
    }
}

/// Returns whether any exclude covers the path. Each exclude remembers that it had a match.
pub fn is_excluded(all: &[Exclude], path: &Path) -> bool {
    if !all.iter().any(|each| each.covers(path)) {
        return false;
    }
    // The walk does not enter an excluded folder, so an exclude that points into the folder counts as matched too.
    for each in all.iter().filter(|each| each.covers(path) || each.base.starts_with(path)) {
        each.matched.set(true);
    }
    true
}
