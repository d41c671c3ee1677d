//! The flags that name manifests, and loading what they name.

use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use super::exclude::Exclude;
use super::find::{Found, find};
use super::layout::Layout;
pub use super::read::read;
use crate::prevent::manifest::{Broken, Manifests, Parsed};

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
        let mut manifests = Manifests::default();
        let mut paths = Vec::with_capacity(all.len());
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
        manifests.count_for_budgets();
        manifests.notices.extend(excludes.iter().filter_map(Exclude::notice));
        Ok((manifests, paths))
    }
}

/// Each file once, however many ways lead to it.
pub fn files(roots: &[PathBuf], excludes: &[Exclude]) -> Vec<Result<PathBuf, Broken>> {
    find(roots, excludes).into_iter().map(|found| Ok(found?.path)).collect()
}
