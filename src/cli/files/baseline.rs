//! Reads an earlier report of `what-if`.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use outlive_predict::baseline::Baseline;

use super::read::read;

pub fn read_baseline(path: &Path) -> Result<Baseline> {
    let source = read(path).map_err(|broken| anyhow!("{}: {}", broken.file, broken.cause))?;
    serde_json::from_str(&source.text)
        .with_context(|| format!("{} is not the output of outlive what-if --format json", source.name))
}
