//! Toleration changes as a JSON patch, and in words.

use std::fmt;

use json_patch::{AddOperation, PatchOperation, ReplaceOperation};
use jsonptr::PointerBuf;

use super::Change;
use crate::model::workload::Workload;

/// The patch that makes the changes in this very object.
pub fn patch(workload: &Workload, changes: &[Change]) -> Vec<PatchOperation> {
    let path = |tail: &str| {
        let path = [workload.kind.pod_spec(), "/tolerations", tail].concat();
        PointerBuf::parse(path).expect("these paths need no escapes")
    };
    if workload.pod().tolerations.is_empty() && !changes.is_empty() {
        let value = changes.iter().map(|change| change.taint.entry(change.seconds)).collect();
        return vec![PatchOperation::Add(AddOperation { path: path(""), value })];
    }
    let operation = |change: &Change| match change.index {
        Some(index) => PatchOperation::Replace(ReplaceOperation {
            path: path(&format!("/{index}/tolerationSeconds")),
            value: change.seconds.into(),
        }),
        None => {
            PatchOperation::Add(AddOperation { path: path("/-"), value: change.taint.entry(change.seconds) })
        }
    };
    changes.iter().map(operation).collect()
}

/// Such as "not-ready 30 s, unreachable 30 s".
pub fn describe(changes: &[Change]) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        for (at, Change { taint, seconds, .. }) in changes.iter().enumerate() {
            let comma = if at == 0 { "" } else { ", " };
            write!(out, "{comma}{} {seconds} s", taint.short_name())?;
        }
        Ok(())
    })
}
