//! Finds and reads the files that a command is given.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::exclude::{Exclude, is_excluded};
use super::layout::Layout;
use crate::prevent::manifest::{Broken, Manifests, Parsed, Source};

pub const STDIN: &str = "-";
const MAX_SIZE: u64 = 512 << 20;

#[derive(clap::Args)]
pub struct Inputs {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// Leave out this file or folder, or what this glob matches; may be repeated
    #[arg(long, value_name = "PATH|GLOB")]
    exclude: Vec<PathBuf>,
    /// The namespace of objects that name none
    #[arg(long, short, value_name = "NAME", default_value = "default")]
    namespace: String,
}

/// An input, by the path that the user knows and by the one without links.
pub struct Found {
    pub path: PathBuf,
    pub real: PathBuf,
}

impl Found {
    pub fn is_stdin(&self) -> bool {
        self.path == Path::new(STDIN)
    }
}

impl Inputs {
    /// Returns each file's path beside the manifests, in the order of their `files`.
    pub fn load(&self) -> Result<(Manifests, Vec<PathBuf>)> {
        let excludes = self.exclude.iter().map(|path| Exclude::new(path)).collect::<Result<Vec<_>>>()?;
        let found = find(&self.paths, &excludes);
        let layout = Layout::around(found.iter().flatten());
        let parse = |found: Result<Found, Broken>| {
            let found = found?;
            let parsed = Parsed::new(read(&found.path)?, &self.namespace, &layout.surroundings(&found));
            Ok((parsed, found.path))
        };
        let all: Vec<_> = found.into_par_iter().map(parse).collect();
        let (mut manifests, mut paths) = (Manifests::default(), Vec::with_capacity(all.len()));
        manifests.files.reserve(all.len());
        for each in all {
            match each {
                Ok((parsed, path)) => {
                    manifests.add(parsed);
                    paths.push(path);
                }
                Err(broken) => manifests.broken.push(broken),
            }
        }
        manifests.notices.extend(excludes.iter().filter_map(Exclude::notice));
        Ok((manifests, paths))
    }
}

/// Each file once, however many ways lead to it.
pub fn files(roots: &[PathBuf], excludes: &[Exclude]) -> Vec<Result<PathBuf, Broken>> {
    find(roots, excludes).into_iter().map(|found| Ok(found?.path)).collect()
}

fn find(roots: &[PathBuf], excludes: &[Exclude]) -> Vec<Result<Found, Broken>> {
    let mut found = Vec::new();
    for root in roots {
        let real_root = real(root);
        let as_named = || {
            real(Path::new(".").join(root).parent().unwrap_or(root))
                .join(root.file_name().unwrap_or_default())
        };
        if root == STDIN {
            found.push(Ok(Found { path: root.clone(), real: root.clone() }));
        } else if is_excluded(excludes, &real_root)
            || (root.is_symlink() && is_excluded(excludes, &as_named()))
        {
            continue;
        } else if root.is_dir() {
            found.extend(walk(root, &real_root, excludes));
        } else {
            found.push(Ok(Found { path: root.clone(), real: real_root }));
        }
    }
    let mut seen = HashSet::new();
    found.retain(|each| match each {
        Ok(file) => seen.insert(file.real.as_os_str().to_owned()),
        Err(_) => true,
    });
    found
}

fn walk(root: &Path, real_root: &Path, excludes: &[Exclude]) -> Vec<Result<Found, Broken>> {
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
    // Within a folder this is the order of the names, without taking each path apart.
    let by_name = |a: &DirEntry, b: &DirEntry| a.path().as_os_str().cmp(b.path().as_os_str());
    let mut found = Vec::new();
    for entry in WalkDir::new(root).sort_by(by_name).into_iter().filter_entry(is_wanted) {
        match entry {
            Ok(entry)
                if is_manifest_name(entry.path())
                    && (entry.file_type().is_file() || entry.path().is_file()) =>
            {
                let path = entry.path().strip_prefix(".").unwrap_or(entry.path()).into();
                found.push(Ok(Found { path, real: real_entry(&entry) }));
            }
            Ok(_) => {}
            Err(error) => {
                found.push(Err(Broken::file(&error.path().unwrap_or(root).to_string_lossy(), &error)))
            }
        }
    }
    if found.is_empty() {
        let rest = if any_excluded { " that is not excluded" } else { "" };
        let cause = format!("this folder holds no .yaml, .yml or .json file{rest}");
        found.push(Err(Broken::file(&root.to_string_lossy(), cause)));
    }
    found
}

pub fn is_skipped(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".") || entry.file_name() == "node_modules"
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn is_manifest_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

pub fn read(path: &Path) -> Result<Source, Broken> {
    let name = if path == STDIN { "<stdin>".into() } else { path.to_string_lossy().into_owned() };
    let bytes = bytes(path).map_err(|error| Broken::file(&name, format!("cannot read it: {error}")))?;
    Ok(Source::new(name, bytes))
}

fn bytes(path: &Path) -> std::io::Result<Vec<u8>> {
    let too_large = || std::io::Error::other(format!("it is over the limit of {} MiB", MAX_SIZE >> 20));
    let mut bytes = Vec::new();
    if path == STDIN {
        std::io::stdin().take(MAX_SIZE + 1).read_to_end(&mut bytes)?;
    } else {
        let file = std::fs::File::open(path)?;
        let size = file.metadata()?.len();
        if size > MAX_SIZE {
            return Err(too_large());
        }
        bytes.reserve(size as usize);
        file.take(MAX_SIZE + 1).read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > MAX_SIZE { Err(too_large()) } else { Ok(bytes) }
}
