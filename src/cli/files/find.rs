//! Finds the manifest files in and below the paths that a command is given.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use outlive_prevent::manifest::FileError;
use walkdir::{DirEntry, WalkDir};

use super::exclude::{Exclude, is_excluded};
use super::read::STDIN;

/// `path` is the path that the user knows, and `real` is the same path without symbolic links.
pub struct InputFile {
    pub path: PathBuf,
    pub real: PathBuf,
}

impl InputFile {
    pub fn is_stdin(&self) -> bool {
        self.path == Path::new(STDIN)
    }
}

/// Returns each file once, even if several paths lead to it.
pub fn find(roots: &[PathBuf], excludes: &[Exclude]) -> Vec<Result<InputFile, FileError>> {
    let mut found = Vec::new();
    for root in roots {
        let real_root = real(root);
        let as_named = || {
            real(Path::new(".").join(root).parent().unwrap_or(root))
                .join(root.file_name().unwrap_or_default())
        };
        if root == STDIN {
            found.push(Ok(InputFile { path: root.clone(), real: root.clone() }));
        } else if is_excluded(excludes, &real_root)
            || (root.is_symlink() && is_excluded(excludes, &as_named()))
        {
            continue;
        } else if root.is_dir() {
            found.extend(walk(root, &real_root, excludes));
        } else {
            found.push(Ok(InputFile { path: root.clone(), real: real_root }));
        }
    }
    let mut seen = HashSet::new();
    found.retain(|each| match each {
        Ok(file) => seen.insert(file.real.as_os_str().to_owned()),
        Err(_) => true,
    });
    found
}

fn walk(root: &Path, real_root: &Path, excludes: &[Exclude]) -> Vec<Result<InputFile, FileError>> {
    let as_named = |entry: &DirEntry| real_root.join(entry.path().strip_prefix(root).unwrap_or(entry.path()));
    // The walk follows no link below its root, so only a link itself has to be looked up.
    let real_entry =
        |entry: &DirEntry| if entry.path_is_symlink() { real(entry.path()) } else { as_named(entry) };
    let mut any_excluded = false;
    let is_wanted = |entry: &DirEntry| {
        if entry.depth() == 0 {
            return true;
        }
        let excluded = !excludes.is_empty()
            && (is_excluded(excludes, &as_named(entry)) || is_excluded(excludes, &real_entry(entry)));
        any_excluded |= excluded;
        !excluded && !is_skipped(entry)
    };
    // Within a folder, this sorts by name without splitting each path.
    let by_name = |a: &DirEntry, b: &DirEntry| a.path().as_os_str().cmp(b.path().as_os_str());
    let mut found = Vec::new();
    for entry in WalkDir::new(root).sort_by(by_name).into_iter().filter_entry(is_wanted) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let name = error.path().unwrap_or(root).to_string_lossy();
                found.push(Err(FileError::file(&name, &error)));
                continue;
            }
        };
        if is_manifest_name(entry.path()) && (entry.file_type().is_file() || entry.path().is_file()) {
            let path = entry.path().strip_prefix(".").unwrap_or(entry.path()).into();
            found.push(Ok(InputFile { path, real: real_entry(&entry) }));
        }
    }
    if found.is_empty() {
        let rest = if any_excluded { " that is not excluded" } else { "" };
        let cause = format!("this folder holds no .yaml, .yml or .json file{rest}");
        found.push(Err(FileError::file(&root.to_string_lossy(), cause)));
    }
    found
}

pub fn is_skipped(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".") || entry.file_name() == "node_modules"
}

pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn is_manifest_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
