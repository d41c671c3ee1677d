//! Looks around the input files for charts, folders of static Pods and kustomizations.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use outlive_prevent::manifest::{Kustomization, Overlay, Surroundings, objects};
use walkdir::WalkDir;

use super::find::{InputFile, is_skipped};
use super::read::read;

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// `manifests` and `kubernetes/manifests` are not listed, because repositories keep any manifest under those names.
const STATIC_POD_FOLDERS: [&str; 4] =
    ["etc/kubernetes/manifests", "etc/kubelet.d", "pod-manifests", "static-pods"];
/// Outside a Git repository, the search for overlays goes this deep.
const OVERLAY_DEPTH: usize = 4;

/// The layout holds what the kustomizations say about each file, by the file's real path.
pub struct Layout {
    files: HashMap<PathBuf, Surroundings>,
    kustomizations: Kustomizations,
}

/// A kustomization is top-level if the user has named it, or if no other among the inputs includes it.
pub struct TopKustomization {
    /// This is the path that the user knows.
    pub file: PathBuf,
    /// The kustomization is built from these real paths.
    pub parts: BTreeSet<PathBuf>,
    /// This is the first resource that is not on this machine.
    pub remote: Option<String>,
}

/// The key is the real path of the kustomization's folder.
type Kustomizations = BTreeMap<PathBuf, LoadedKustomization>;

struct LoadedKustomization {
    name: String,
    content: Kustomization,
    /// These are the real paths of the resources and components.
    parts: Vec<PathBuf>,
}

impl Layout {
    pub fn around<'a>(files: impl Iterator<Item = &'a InputFile>) -> Layout {
        let all = load(kustomization_folders(files));
        let mut layout = HashMap::<PathBuf, Surroundings>::new();
        for (folder, loaded) in &all {
            for patch in real_paths(folder, &loaded.content.patch_files) {
                layout.entry(patch).or_default().patch_of = Some(loaded.name.clone());
            }
            for (path, entry) in &loaded.content.generator_files {
                if let Ok(file) = folder.join(path).canonicalize() {
                    layout.entry(file).or_default().generated.push(entry.clone());
                }
            }
            for part in &loaded.parts {
                layout.entry(part.clone()).or_default().is_resource = true;
            }
            // A component's patches apply to the resources of whatever includes it.
            let components =
                reachable(&all, folder, |folder, each| real_paths(folder, &each.content.components));
            let components = components.iter().filter_map(|path| all.get(path));
            let targets: Vec<_> = components.flat_map(|each| each.content.targets.clone()).collect();
            if targets.is_empty() {
                continue;
            }
            let built = reachable(&all, folder, |_, each| each.parts.clone());
            let renames = built.iter().filter_map(|path| all.get(path)).any(|each| each.content.renames);
            let overlay = Arc::new(Overlay { name: loaded.name.clone(), targets, renames });
            for path in built {
                layout.entry(path).or_default().overlays.push(overlay.clone());
            }
        }
        Layout { files: layout, kustomizations: all }
    }

    pub fn tops(&self, files: &[&InputFile], named: &[PathBuf]) -> Vec<TopKustomization> {
        let named: BTreeSet<_> = named.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let all = &self.kustomizations;
        let mut given = Vec::new();
        for file in files {
            if KUSTOMIZATIONS.iter().any(|name| file.path.ends_with(name))
                && let Some(folder) = file.real.parent()
                && let Some(loaded) = all.get(folder)
            {
                given.push((file, folder, loaded));
            }
        }
        let parts = given.iter().flat_map(|(_, _, loaded)| &loaded.parts);
        let included: BTreeSet<_> =
            parts.filter(|part| !named.contains(*part)).map(PathBuf::as_path).collect();
        let mut tops = Vec::new();
        for &(file, folder, loaded) in &given {
            if included.contains(folder) || loaded.content.is_component {
                continue;
            }
            let parts = reachable(all, folder, |folder, each| {
                [each.parts.clone(), real_paths(folder, &each.content.patch_files)].concat()
            });
            tops.push(TopKustomization { file: file.path.clone(), remote: self.first_remote(&parts), parts });
        }
        tops
    }

    /// Returns the first resource or component of these kustomizations that is not on this machine.
    fn first_remote(&self, folders: &BTreeSet<PathBuf>) -> Option<String> {
        for folder in folders {
            let Some(loaded) = self.kustomizations.get(folder) else { continue };
            let mut paths = loaded.content.resources.iter().chain(&loaded.content.components);
            if let Some(remote) = paths.find(|path| !folder.join(path).exists()) {
                return Some(remote.clone());
            }
        }
        None
    }

    pub fn is_a_patch(&self, real_path: &Path) -> bool {
        self.files.get(real_path).is_some_and(|surroundings| surroundings.patch_of.is_some())
    }

    pub fn surroundings(&self, file: &InputFile) -> Surroundings {
        if file.is_stdin() {
            return Surroundings::default();
        }
        let paths = [file.path.as_path(), file.real.as_path()];
        Surroundings {
            in_chart_templates: paths.into_iter().any(is_chart_template),
            in_role_templates: is_role_template(&file.path),
            in_static_pod_folder: paths.into_iter().any(is_in_static_pod_folder),
            ..self.files.get(&file.real).cloned().unwrap_or_default()
        }
    }
}

fn is_chart_template(file: &Path) -> bool {
    file.ancestors()
        .any(|folder| folder.ends_with("templates") && folder.with_file_name("Chart.yaml").is_file())
}

fn is_role_template(file: &Path) -> bool {
    file.parent()
        .is_some_and(|folder| folder.ends_with("templates") && folder.with_file_name("tasks").is_dir())
}

/// Returns the folders of the charts that these files belong to. A subchart belongs to its parent chart.
pub fn charts(files: &[&InputFile]) -> BTreeSet<PathBuf> {
    let is_a_chart = |folder: &&Path| folder.join("Chart.yaml").is_file();
    let mut charts = BTreeSet::new();
    for file in files.iter().filter(|file| file.path.ends_with("Chart.yaml") || is_chart_template(&file.path))
    {
        let mut chart = file.path.ancestors().skip(1).find(is_a_chart);
        while let Some(parent) = chart
            .and_then(Path::parent)
            .filter(|above| above.ends_with("charts"))
            .and_then(Path::parent)
            .filter(is_a_chart)
        {
            chart = Some(parent);
        }
        charts.extend(chart.filter(|chart| !is_a_library(chart)).map(PathBuf::from));
    }
    charts
}

fn is_a_library(chart: &Path) -> bool {
    let text = text_of(&chart.join("Chart.yaml")).unwrap_or_default();
    objects(&text)
        .flatten()
        .any(|object| object.node.get("type").and_then(|kind| kind.as_str()) == Some("library"))
}

fn is_in_static_pod_folder(file: &Path) -> bool {
    file.parent().is_some_and(|folder| STATIC_POD_FOLDERS.iter().any(|known| folder.ends_with(known)))
}

fn kustomization_in(folder: &Path) -> Option<PathBuf> {
    KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// Returns the folders with a kustomization beside or above a file, and those that may build on them. If there are
/// none of the first sort, it searches nothing.
fn kustomization_folders<'a>(files: impl Iterator<Item = &'a InputFile>) -> BTreeSet<PathBuf> {
    let parents: BTreeSet<_> =
        files.filter(|file| !file.is_stdin()).filter_map(|file| file.real.parent()).collect();
    let above: BTreeSet<_> = parents.into_iter().flat_map(Path::ancestors).collect();
    let mut folders: BTreeSet<PathBuf> =
        above.into_iter().filter(|folder| kustomization_in(folder).is_some()).map(PathBuf::from).collect();
    let searches: BTreeSet<_> = folders.iter().map(|folder| where_overlays_are(folder)).collect();
    for (root, depth) in searches {
        let walk = WalkDir::new(root).max_depth(depth).into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry)).flatten() {
            if KUSTOMIZATIONS.iter().any(|name| entry.file_name() == *name) {
                folders.extend(entry.path().parent().map(PathBuf::from));
            }
        }
    }
    folders
}

/// Returns the folder to search for overlays, and how deep: the Git repository, or else the base's parent folder.
fn where_overlays_are(base: &Path) -> (PathBuf, usize) {
    if let Some(repository) = base.ancestors().find(|folder| folder.join(".git").exists()) {
        return (repository.into(), usize::MAX);
    }
    let bases = base.ancestors().find(|folder| folder.ends_with("base") || folder.ends_with("bases"));
    (bases.unwrap_or(base).parent().unwrap_or(base).into(), OVERLAY_DEPTH)
}

/// Reads the kustomizations of these folders, and those that they include.
fn load(mut folders: BTreeSet<PathBuf>) -> Kustomizations {
    let mut all = Kustomizations::new();
    let here = std::env::current_dir().unwrap_or_default();
    while let Some(folder) = folders.pop_first() {
        if all.contains_key(&folder) {
            continue;
        }
        let Some(file) = kustomization_in(&folder) else { continue };
        let Some(text) = text_of(&file) else { continue };
        let content = Kustomization::parse(&text, &|path| text_of(&folder.join(path)));
        let parts =
            [real_paths(&folder, &content.resources), real_paths(&folder, &content.components)].concat();
        folders.extend(parts.iter().filter(|part| part.is_dir()).cloned());
        let name = file.strip_prefix(&here).unwrap_or(&file).to_string_lossy().into_owned();
        all.insert(folder, LoadedKustomization { name, content, parts });
    }
    all
}

pub fn text_of(file: &Path) -> Option<String> {
    // Opening a pipe would wait for ever.
    if !file.is_file() {
        return None;
    }
    read(file).ok().map(|source| source.text)
}

/// Returns the real paths, without remote resources and missing files.
fn real_paths(folder: &Path, written: &[String]) -> Vec<PathBuf> {
    written.iter().filter_map(|path| folder.join(path).canonicalize().ok()).collect()
}

/// Returns `from`, and every path that `next` leads to from there.
fn reachable(
    all: &Kustomizations,
    from: &Path,
    next: impl Fn(&Path, &LoadedKustomization) -> Vec<PathBuf>,
) -> BTreeSet<PathBuf> {
    let mut reached = BTreeSet::new();
    let mut waiting = vec![from.to_owned()];
    while let Some(path) = waiting.pop() {
        if reached.insert(path.clone())
            && let Some(loaded) = all.get(&path)
        {
            waiting.extend(next(&path, loaded));
        }
    }
    reached
}
