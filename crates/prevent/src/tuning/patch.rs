//! Writes changes to tolerations as a JSON patch, and in words.

use std::fmt;

use json_patch::{AddOperation, PatchOperation, ReplaceOperation};
use jsonptr::PointerBuf;
use outlive_model::workload::Workload;
use serde_json::json;

use super::TolerationChange;
use super::mark::{TUNED, TunedMark};

/// Returns the patch that makes the changes. It fits only this object, because it uses list indexes.
pub fn patch(workload: &Workload, changes: &[TolerationChange]) -> Vec<PatchOperation> {
    let path = |tail: &str| {
        let path = [workload.kind.pod_spec(), "/tolerations", tail].concat();
        PointerBuf::parse(path).expect("these paths need no escapes")
    };
    if workload.pod_spec().tolerations.is_empty() && !changes.is_empty() {
        let value = changes.iter().map(|change| change.taint.entry(change.seconds)).collect();
        return vec![PatchOperation::Add(AddOperation { path: path(""), value })];
    }
    let operation = |change: &TolerationChange| match change.index {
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

/// Returns the operation that annotates a new Pod as tuned by these changes.
pub fn marking(pod: &Workload, changes: &[TolerationChange]) -> PatchOperation {
    let text =
        TunedMark::new(|taint| changes.iter().find(|each| each.taint == taint).map(|each| each.seconds))
            .text();
    PatchOperation::Add(if pod.meta.annotations.exist {
        AddOperation { path: PointerBuf::from_tokens(["metadata", "annotations", TUNED]), value: text.into() }
    } else {
        AddOperation {
            path: PointerBuf::from_tokens(["metadata", "annotations"]),
            value: json!({TUNED: text}),
        }
    })
}

/// Returns a text such as "not-ready 30 s, unreachable 30 s".
pub fn describe(changes: &[TolerationChange]) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        for (at, TolerationChange { taint, seconds, .. }) in changes.iter().enumerate() {
            let comma = if at == 0 { "" } else { ", " };
            write!(out, "{comma}{} {seconds} s", taint.short_name())?;
        }
        Ok(())
    })
}
