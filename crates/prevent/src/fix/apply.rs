//! Makes the planned changes in a text, and reads the result back to check it.

use super::nest::nest;
use super::plan::WorkloadChange;
use super::reconcile::reconcile;
use super::splice::Splices;
use crate::manifest::{self, ManifestObject};

const MISMATCH: &str = "the edited text would not read back as intended, as when an anchor is shared or a \
                        comment is in the way; edit it by hand";

/// Returns the new text, or the reason to leave the file alone.
pub fn apply(changes: &[WorkloadChange], text: &str) -> Result<String, &'static str> {
    // The editor finds lines by their line feed.
    if text.contains('\r') && !text.contains('\n') {
        let edited = apply(changes, &text.replace('\r', "\n"))?;
        return Ok(edited.replace('\n', "\r"));
    }
    let objects = read(text)?;
    let mut expected: Vec<_> = objects.iter().map(|object| object.node.to_json()).collect();
    for change in changes {
        expected[change.index] = change.intended.clone();
    }

    let nested = nest_pods(changes, text, &objects)?;
    let edited = reconcile_all(changes, &nested)?;
    if !read(&edited)?.iter().map(|object| object.node.to_json()).eq(expected) {
        return Err(MISMATCH);
    }
    Ok(edited)
}

fn read(text: &str) -> Result<Vec<ManifestObject>, &'static str> {
    manifest::objects(text).collect::<Result<_, _>>().or(Err(MISMATCH))
}

fn nest_pods(
    changes: &[WorkloadChange],
    text: &str,
    objects: &[ManifestObject],
) -> Result<String, &'static str> {
    let mut splices = Splices::new(text);
    for change in changes {
        if change.converts {
            nest(&mut splices, &objects[change.index].node);
        }
    }
    splices.finish().ok_or(MISMATCH)
}

fn reconcile_all(changes: &[WorkloadChange], text: &str) -> Result<String, &'static str> {
    let objects = read(text)?;
    let mut splices = Splices::new(text);
    for change in changes {
        let object = objects.get(change.index).ok_or(MISMATCH)?;
        reconcile(&mut splices, &object.node, &change.intended);
    }
    splices.finish().ok_or(MISMATCH)
}
