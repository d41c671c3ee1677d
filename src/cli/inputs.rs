//! Finds and reads the files that a command is given.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use crate::manifest::{Broken, Manifests, Parsed, Source};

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
        let parse = |found: Result<PathBuf, Broken>| {
            found.and_then(|path| Ok((Parsed::new(read(&path)?, &self.namespace), path)))
        };
        let all: Vec<_> = files(&self.paths, &self.exclude).into_par_iter().map(parse).collect();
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
        (manifests, paths)
    }
}

/// Each file once, however many ways lead to it.
pub fn files(roots: &[PathBuf], exclude: &[PathBuf]) -> Vec<Result<PathBuf, Broken>> {
    let excluded: Vec<_> = exclude.iter().map(|path| real(path)).collect();
    let is_excluded = |real: &Path| excluded.iter().any(|each| real.starts_with(each));
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for (root, real_root) in
        roots.iter().map(|root| (root, real(root))).filter(|(_, real)| !is_excluded(real))
    {
        if root == STDIN || !root.is_dir() {
            found.extend(seen.insert(real_root.into_os_string()).then(|| Ok(root.clone())));
            continue;
        }
        // The walk follows no link below its root, so only a link itself has to be looked up.
        let real_entry = |entry: &DirEntry| match entry.path().strip_prefix(root) {
            Ok(below) if !entry.path_is_symlink() => real_root.join(below),
            _ => real(entry.path()),
        };
        let wanted = |entry: &DirEntry| {
            let hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".") || name == "node_modules";
            entry.depth() == 0
                || !(hidden(entry.file_name()) || (!excluded.is_empty() && is_excluded(&real_entry(entry))))
        };
        // Within a folder this is the order of the names, without taking each path apart.
        let by_name = |a: &DirEntry, b: &DirEntry| a.path().as_os_str().cmp(b.path().as_os_str());
        let mut empty = true;
        for entry in WalkDir::new(root).sort_by(by_name).into_iter().filter_entry(wanted) {
            match entry {
                Ok(entry)
                    if is_manifest_name(entry.path())
                        && (entry.file_type().is_file() || entry.path().is_file()) =>
                {
                    if seen.insert(real_entry(&entry).into_os_string()) {
                        found.push(Ok(entry.path().strip_prefix(".").unwrap_or(entry.path()).into()));
                    }
                }
                Ok(_) => continue,
                Err(error) => {
                    found.push(Err(Broken::file(&error.path().unwrap_or(root).to_string_lossy(), &error)))
                }
            }
            empty = false;
        }
        if empty {
            found.push(Err(Broken::file(
                &root.to_string_lossy(),
                "this folder holds no .yaml, .yml or .json file",
            )));
        }
    }
    found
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
    Source::new(name.clone(), bytes).map_err(|cause| Broken::file(&name, cause))
}

fn bytes(path: &Path) -> std::io::Result<Vec<u8>> {
    let too_large = || std::io::Error::other(format!("it is over the limit of {} MiB", MAX_SIZE >> 20));
    let to_the_end = |input: &mut dyn Read, mut bytes: Vec<u8>| {
        input.take(MAX_SIZE + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_SIZE { Err(too_large()) } else { Ok(bytes) }
    };
    if path == STDIN {
        return to_the_end(&mut std::io::stdin(), Vec::new());
    }
    let mut file = std::fs::File::open(path)?;
    let about = file.metadata()?;
    if about.len() > MAX_SIZE {
        return Err(too_large());
    }
    let mut bytes = vec![0; about.len() as usize + 1];
    let read = file.read(&mut bytes)?;
    bytes.truncate(read);
    // A file that gave just its size when asked for more has ended, and needs no further call to tell so.
    if about.is_file() && read as u64 == about.len() { Ok(bytes) } else { to_the_end(&mut file, bytes) }
}
