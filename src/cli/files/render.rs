//! Runs the user's `helm` and `kustomize` on local charts and overlays, with no network and no plugin.

use std::ffi::OsStr;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use outlive_model::text::{clip, quoted};
use outlive_prevent::manifest::{FileError, SourceFile};

use super::layout::TopKustomization;
use super::read::read;

const POLL: Duration = Duration::from_millis(10);
const MAX_CAUSE: usize = 400;
/// Nothing can listen on port 0, so whatever would be fetched fails at once.
const DEAD_PROXY: &str = "http://127.0.0.1:0";
/// Helm writes this in the first line of each document.
const ORIGIN: &str = "# Source: ";

pub struct Renderer<'a> {
    pub namespace: &'a str,
    pub time_limit: Duration,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is not on the PATH")]
struct ProgramMissing(&'static str);

impl Renderer<'_> {
    /// Returns each template's output, with the template's path inside the chart.
    pub fn chart(&self, folder: &Path) -> Result<Vec<(PathBuf, SourceFile)>, FileError> {
        let args = ["template", "--namespace", self.namespace, "release"].map(OsStr::new);
        let text = self
            .run("helm", &args, folder)
            .map_err(|error| not_rendered(&folder.join("Chart.yaml"), &error))?;
        let templates = split_by_template(&text).into_iter();
        Ok(templates.map(|(path, text)| (PathBuf::from(path), rendered(&folder.join(path), text))).collect())
    }

    pub fn overlay(&self, top: &TopKustomization) -> Result<SourceFile, FileError> {
        let text = self.build_overlay(top).map_err(|error| not_rendered(&top.file, &error))?;
        Ok(rendered(&top.file, text))
    }

    /// Runs `kustomize build`, or `kubectl kustomize` if kustomize is not installed.
    fn build_overlay(&self, top: &TopKustomization) -> Result<String> {
        if let Some(remote) = &top.remote {
            bail!("its resource {} is not a local file or folder, and nothing is fetched", quoted(remote));
        }
        let folder = top.file.parent().unwrap_or(&top.file);
        for (program, subcommand) in [("kustomize", "build"), ("kubectl", "kustomize")] {
            match self.run(program, &[OsStr::new(subcommand)], folder) {
                Err(error) if error.is::<ProgramMissing>() => {}
                result => return result,
            }
        }
        bail!("neither kustomize nor kubectl is on the PATH")
    }

    fn run(&self, program: &'static str, args: &[&OsStr], folder: &Path) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let [out, errors, nothing] = ["out", "errors", "nothing"].map(|name| scratch.path().join(name));
        let mut command = Command::new(program);
        // With `./` in front, the program cannot mistake the folder for a flag or for a repository's chart.
        command.args(args).arg(Path::new(".").join(folder));
        command.stdin(std::process::Stdio::null()).stdout(File::create(&out)?).stderr(File::create(&errors)?);
        command
            .envs(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| (name, DEAD_PROXY)));
        command.envs([("NO_PROXY", ""), ("no_proxy", ""), ("GIT_ALLOW_PROTOCOL", "none")]);
        command.envs(["HELM_PLUGINS", "KUSTOMIZE_PLUGIN_HOME", "KUBECONFIG"].map(|name| (name, &nothing)));
        let mut child = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => ProgramMissing(program).into(),
            _ => anyhow!("{program} does not start: {error}"),
        })?;
        let started = Instant::now();
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if started.elapsed() > self.time_limit {
                child.kill().and_then(|()| child.wait()).with_context(|| format!("cannot stop {program}"))?;
                bail!(
                    "{program} did not finish within {} s; see --render-timeout",
                    self.time_limit.as_secs()
                );
            }
            std::thread::sleep(POLL);
        };
        let text = |path| {
            read(path)
                .map(|source| source.text)
                .map_err(|broken| anyhow!("{program}'s output: {}", broken.cause))
        };
        let stderr = text(&errors)?;
        let stderr =
            stderr.lines().filter(|line| !line.starts_with("# Warning")).flat_map(str::split_whitespace);
        ensure!(status.success(), "{program} says: {}", stderr.collect::<Vec<_>>().join(" "));
        text(&out)
    }
}

/// Returns each template's path inside the chart, and its part of helm's output.
fn split_by_template(output: &str) -> Vec<(&str, String)> {
    let mut templates: Vec<(&str, String)> = Vec::new();
    let mut begins_a_document = false;
    for line in output.split_inclusive('\n') {
        // A template may have such a comment of its own, but helm's comment always comes first.
        let origin = if begins_a_document { line.strip_prefix(ORIGIN) } else { None };
        begins_a_document = line.trim_end() == "---";
        // The path starts with the chart's name, which may differ from the name of its folder.
        let path = origin.and_then(|origin| origin.trim_end().split_once('/')).map(|(_, path)| path);
        match (path, templates.last_mut()) {
            (Some(path), Some((last, _))) if path == *last => {}
            (Some(path), _) => templates.push((path, String::new())),
            (None, Some((_, text))) => *text += line,
            (None, None) => {}
        }
    }
    templates
}

fn rendered(path: &Path, text: String) -> SourceFile {
    let mut source = SourceFile::new(path.to_string_lossy().into_owned(), text.into_bytes());
    source.is_rendered = true;
    source
}

fn not_rendered(file: &Path, error: &anyhow::Error) -> FileError {
    FileError::file(&file.to_string_lossy(), clip(&format!("it was not rendered: {error:#}"), MAX_CAUSE))
}
