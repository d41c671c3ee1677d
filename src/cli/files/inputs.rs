//! Defines the flags that name manifests, and loads those manifests.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use outlive_prevent::manifest::{FileError, Manifests, ParsedFile, SourceFile, Surroundings};
use rayon::prelude::*;

use super::exclude::{Exclude, is_excluded};
use super::find::{InputFile, find, real};
use super::layout::{Layout, charts};
use super::overlays;
pub use super::read::read;
use super::render::Renderer;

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
    /// Returns the manifests, and the path of each of their `files` in the same order.
    ///
    /// If `render_within` is set, the output of charts and overlays is loaded instead of their files.
    pub fn load(&self, render_within: Option<Duration>) -> Result<(Manifests, Vec<PathBuf>)> {
        let excludes = self.exclude.iter().map(|path| Exclude::new(path)).collect::<Result<Vec<_>>>()?;
        let mut found = find(&self.paths, &excludes);
        let layout = Layout::around(found.iter().flatten());
        let files: Vec<_> = found.iter().flatten().collect();
        let charts = charts(&files);
        let tops = layout.tops(&files, &self.paths);
        let mut rendered = Vec::new();
        let mut written_objects = HashMap::new();
        if let Some(time_limit) = render_within {
            let renderer = Renderer { namespace: &self.namespace, time_limit };
            let overlays = overlays::render(&renderer, &layout, &files, &self.paths);
            // The files of an overlay that failed are still checked as they are.
            found.retain(|file| match file {
                Ok(file) => {
                    !overlays.built.contains(&file.real) && !layout.surroundings(file).in_chart_templates
                }
                Err(_) => true,
            });
            rendered = overlays.outputs;
            rendered.extend(render_charts(&renderer, &charts, &excludes));
            written_objects = overlays.written_objects;
        }
        let parse = |found: Result<InputFile, FileError>| {
            let found = found?;
            let parsed = ParsedFile::new(read(&found.path)?, &self.namespace, &layout.surroundings(&found));
            Ok((parsed, found.path))
        };
        let mut all: Vec<_> = found.into_par_iter().map(parse).collect();
        // A kustomization may leave the selector and the image of its output to a later one.
        let of_output = Surroundings { is_resource: true, ..Surroundings::default() };
        for output in rendered {
            all.push(output.map(|source| {
                let path = PathBuf::from(&source.name);
                (ParsedFile::new(source, &self.namespace, &of_output), path)
            }));
        }
        let mut manifests = Manifests {
            charts: charts.len(),
            kustomizations: tops.len(),
            is_rendered: render_within.is_some(),
            written_objects,
            ..Manifests::default()
        };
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

/// Helm renders a whole chart, so the output of an excluded template is dropped afterwards.
fn render_charts(
    renderer: &Renderer,
    charts: &BTreeSet<PathBuf>,
    excludes: &[Exclude],
) -> Vec<Result<SourceFile, FileError>> {
    let outputs: Vec<_> = charts.par_iter().map(|chart| (chart, renderer.chart(chart))).collect();
    let mut sources = Vec::new();
    for (chart, output) in outputs {
        // The path is empty for a chart in the current folder.
        let real_chart = real(&Path::new(".").join(chart));
        match output {
            Ok(templates) => {
                for (path, source) in templates {
                    let path = real_chart.join(path);
                    if !is_excluded(excludes, &path) && !is_excluded(excludes, &real(&path)) {
                        sources.push(Ok(source));
                    }
                }
            }
            Err(broken) => sources.push(Err(broken)),
        }
    }
    sources
}

/// Returns each file once, even if several paths lead to it.
pub fn files(roots: &[PathBuf], excludes: &[Exclude]) -> Vec<Result<PathBuf, FileError>> {
    find(roots, excludes).into_iter().map(|found| Ok(found?.path)).collect()
}
