//! Finds and reads the files that a command is given.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::manifest::{Broken, Manifests, Source};

pub const STDIN: &str = "-";
const MAX_SIZE: u64 = 512 << 20;

#[derive(clap::Args)]
pub struct Inputs {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// Leave out this file or folder, such as a chart's templates; may be repeated
    #[arg(long, value_name = "PATH")]
    exclude: Vec<PathBuf>,
    /// The namespace of objects that name none
    #[arg(long, short, value_name = "NAME", default_value = "default")]
    namespace: String,
}

impl Inputs {
    /// Returns each file's path beside the manifests, in the order of their `files`.
    pub fn load(&self) -> (Manifests, Vec<PathBuf>) {
        let (mut manifests, mut paths) = (Manifests::new(&self.namespace), Vec::new());
        for found in files(&self.paths, &self.exclude) {
            match found.and_then(|path| Ok((read(&path)?, path))) {
                Ok((source, path)) => {
                    manifests.add(source);
                    paths.push(path);
                }
                Err(broken) => manifests.broken.push(broken),
            }
        }
        (manifests, paths)
    }
}

/// Each file once, however many ways lead to it.
pub fn files(roots: &[PathBuf], exclude: &[PathBuf]) -> Vec<Result<PathBuf, Broken>> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let excluded: Vec<_> = exclude.iter().map(|path| real(path)).collect();
    let is_excluded = |path: &Path| excluded.iter().any(|each| real(path).starts_with(each));
    let mut found = Vec::new();
    for root in roots.iter().filter(|root| !is_excluded(root)) {
        if root == STDIN || !root.is_dir() {
            found.push(Ok(root.clone()));
            continue;
        }
        let before = found.len();
        let wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0
                || !(name.starts_with('.') || name == "node_modules" || is_excluded(entry.path()))
        };
        for entry in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(wanted) {
            match entry {
                Ok(entry)
                    if is_manifest_name(entry.path())
                        && (entry.file_type().is_file() || entry.path().is_file()) =>
                {
                    found.push(Ok(entry.path().strip_prefix(".").unwrap_or(entry.path()).into()));
                }
                Ok(_) => {}
                Err(error) => {
                    found.push(Err(Broken::file(&error.path().unwrap_or(root).to_string_lossy(), &error)))
                }
            }
        }
        if found.len() == before {
            found.push(Err(Broken::file(
                &root.to_string_lossy(),
                "this folder holds no .yaml, .yml or .json file",
            )));
        }
    }
    let mut seen = HashSet::new();
    found.retain(|path| path.as_ref().map_or(true, |path| seen.insert(real(path))));
    found
}

fn is_manifest_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

pub fn read(path: &Path) -> Result<Source, Broken> {
    let name = if path == STDIN { "<stdin>".into() } else { path.to_string_lossy().into_owned() };
    let bytes = bytes(path).map_err(|error| Broken::file(&name, format!("cannot read it: {error}")))?;
    Source::new(name.clone(), bytes).map_err(|cause| Broken::file(&name, cause))
}

fn bytes(path: &Path) -> std::io::Result<Vec<u8>> {
    let (input, size): (Box<dyn Read>, u64) = if path == STDIN {
        (Box::new(std::io::stdin()), 0)
    } else {
        let file = std::fs::File::open(path)?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    if size <= MAX_SIZE {
        let mut bytes = Vec::with_capacity(size as usize + 1);
        if input.take(MAX_SIZE + 1).read_to_end(&mut bytes)? as u64 <= MAX_SIZE {
            return Ok(bytes);
        }
    }
    Err(std::io::Error::other(format!("it is over the limit of {} MiB", MAX_SIZE >> 20)))
}
