//! Finds the control plane's programs, installing them on first use.

mod conda;
mod releases;

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::process::Reaper;
use crate::wait::must;

const DEFAULT_VERSION: &str = "1.34.3";
const KUBERNETES: [&str; 4] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];
const OTHERS: [&str; 2] = ["etcd", "helm"];

/// Returns the folder that holds every program.
pub(crate) fn find() -> Result<PathBuf> {
    if let Some(folder) = setting("OUTLIVE_LAB_BIN") {
        let folder = std::path::absolute(folder)?;
        check(&folder).context("OUTLIVE_LAB_BIN is set")?;
        return Ok(folder);
    }
    let version = &kubernetes_version();
    ensure!(
        version.split('.').map(|part| part.parse::<u16>().is_ok()).eq([true; 3]),
        "OUTLIVE_LAB_KUBERNETES must look like {DEFAULT_VERSION}, not {version}"
    );
    let installed = cached(&cache_folder(), version, |prefix| match conda::find() {
        Some(conda) => conda::install(&conda, version, prefix),
        None => releases::install(&releases::OFFICIAL, version, &prefix.join("bin")),
    });
    installed.with_context(|| {
        let names = [&KUBERNETES[..], &OTHERS].concat().join(", ");
        format!("cannot install Kubernetes {version} (OUTLIVE_LAB_BIN can name a folder with {names})")
    })
}

/// Installs the programs now, for a lab that will start where there is no network. Returns their folder.
pub fn install_programs() -> PathBuf {
    must(find())
}

/// Returns a version such as `1.34.3`.
pub fn kubernetes_version() -> String {
    let version = setting("OUTLIVE_LAB_KUBERNETES").unwrap_or_else(|| DEFAULT_VERSION.into());
    version.trim_start_matches('v').into()
}

/// Returns the folder in which the lab keeps what it has fetched or built.
pub fn cache_folder() -> PathBuf {
    let cache =
        setting("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    must(cache.context("there is no home folder to install into: set XDG_CACHE_HOME")).join("outlive-lab")
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Runs `install` unless an earlier run finished. A lock keeps other threads and processes waiting.
fn cached(cache: &Path, version: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    fs::create_dir_all(cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let lock = File::create(cache.join(format!("{version}.lock")))?;
    lock.lock()?;
    let prefix = cache.join(version);
    let (bin, finished) = (prefix.join("bin"), prefix.join("finished"));
    if !finished.exists() || check(&bin).is_err() {
        eprintln!("Installing Kubernetes {version}, etcd and helm into {} (once)", prefix.display());
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        install(&prefix)?;
        check(&bin)?;
        File::create(finished)?;
    }
    Ok(bin)
}

fn check(folder: &Path) -> Result<()> {
    let missing: Vec<_> =
        KUBERNETES.into_iter().chain(OTHERS).filter(|name| !folder.join(name).is_file()).collect();
    ensure!(missing.is_empty(), "{} lacks {}", folder.display(), missing.join(", "));
    Ok(())
}

/// Runs an installer with the user's environment, which holds their mirrors and proxies.
fn run(command: &mut Command) -> Result<String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (child, _reaper) = Reaper::spawn(command)?;
    let output = child.wait_with_output()?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(
        output.status.success(),
        "{command:?} failed: {stdout}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(stdout)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(prefix: &Path) -> Result<()> {
        fs::create_dir_all(prefix.join("bin"))?;
        KUBERNETES
            .iter()
            .chain(&OTHERS)
            .try_for_each(|name| Ok(fs::write(prefix.join("bin").join(name), "")?))
    }

    #[test]
    fn an_interrupted_install_is_redone_and_a_finished_one_is_kept() {
        let cache = tempfile::tempdir().unwrap();
        let interrupted = |prefix: &Path| fill(prefix).and(Err(anyhow::anyhow!("interrupted")));
        assert!(cached(cache.path(), "1.2.3", interrupted).is_err());
        assert!(cached(cache.path(), "1.2.3", interrupted).is_err());
        let bin = cached(cache.path(), "1.2.3", fill).unwrap();
        assert_eq!(cached(cache.path(), "1.2.3", interrupted).unwrap(), bin);
    }

    #[test]
    fn a_folder_without_a_program_is_refused_by_that_programs_name() {
        let prefix = tempfile::tempdir().unwrap();
        fill(prefix.path()).unwrap();
        fs::remove_file(prefix.path().join("bin/etcd")).unwrap();
        assert!(check(&prefix.path().join("bin")).unwrap_err().to_string().ends_with("lacks etcd"));
    }
}
