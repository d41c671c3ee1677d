//! Installs the programs from conda-forge.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

/// Returns the quickest conda client on the PATH.
pub(super) fn find() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().find_map(crate::on_path)
}

pub(super) fn install(conda: &Path, version: &str, prefix: &Path) -> Result<()> {
    let mut command = Command::new(conda);
    command
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args([format!("kubernetes-server={version}"), format!("kubernetes-client={version}")])
        .args(["etcd", "kubernetes-helm"]);
    super::run(&mut command).map(drop)
}
