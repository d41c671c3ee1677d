//! Renders the top-level overlays, and the kustomizations under each overlay that fails.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use outlive_prevent::manifest::{FileError, SourceFile, WrittenObject, objects};
use rayon::prelude::*;

use super::find::InputFile;
use super::layout::{Layout, TopKustomization, text_of};
use super::render::Renderer;

#[derive(Default)]
pub struct RenderedOverlays {
    pub outputs: Vec<Result<SourceFile, FileError>>,
    /// The outputs were built from these real paths. The files of an overlay that failed are not among them.
    pub built: HashSet<PathBuf>,
    /// This lists the objects that each output was built from, by the output's name.
    pub written_objects: HashMap<String, Vec<Arc<WrittenObject>>>,
}

pub fn render(
    renderer: &Renderer,
    layout: &Layout,
    files: &[&InputFile],
    named: &[PathBuf],
) -> RenderedOverlays {
    let mut rendered = RenderedOverlays::default();
    let mut objects_by_file = HashMap::new();
    let mut remaining = files.to_vec();
    loop {
        let tops = layout.tops(&remaining, named);
        if tops.is_empty() {
            return rendered;
        }
        let outputs: Vec<_> = tops.par_iter().map(|top| renderer.overlay(top)).collect();
        for (top, output) in tops.iter().zip(outputs) {
            if let Ok(source) = &output {
                rendered.built.extend(top.parts.iter().cloned());
                let written = written_objects(top, layout, &mut objects_by_file);
                rendered.written_objects.insert(source.name.clone(), written);
            }
            rendered.outputs.push(output);
        }
        // Once an overlay that failed is taken away, the kustomizations under it are top-level.
        let tried: HashSet<_> = tops.iter().map(|top| &top.file).collect();
        remaining.retain(|file| {
            let is_built = file.real.parent().is_some_and(|folder| rendered.built.contains(folder));
            !is_built && !tried.contains(&file.path)
        });
    }
}

/// Overlays share their bases, so `objects_by_file` keeps what has been read.
fn written_objects(
    top: &TopKustomization,
    layout: &Layout,
    objects_by_file: &mut HashMap<PathBuf, Vec<Arc<WrittenObject>>>,
) -> Vec<Arc<WrittenObject>> {
    let mut written = Vec::new();
    for part in top.parts.iter().filter(|part| !layout.is_a_patch(part)) {
        written.extend_from_slice(objects_by_file.entry(part.clone()).or_insert_with(|| objects_in(part)));
    }
    written
}

fn objects_in(file: &Path) -> Vec<Arc<WrittenObject>> {
    let text = text_of(file).unwrap_or_default();
    let mut written = Vec::new();
    for object in objects(&text).flatten() {
        if let Some(name) = object.node.get("metadata").and_then(|metadata| metadata.get("name")?.as_str()) {
            written.push(Arc::new(WrittenObject { file: file.into(), name: name.into(), kind: object.kind }));
        }
    }
    written
}
