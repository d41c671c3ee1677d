//! Traces an object in an overlay's output back to the file in which it is written.

use std::path::PathBuf;
use std::sync::Arc;

/// This is an object as it stands in a resource file of a kustomization.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct WrittenObject {
    pub file: PathBuf,
    pub kind: String,
    pub name: String,
}

/// Returns `None` unless exactly one object fits best. An overlay may add a prefix and a suffix to a name.
pub(super) fn find<'a>(
    written: &'a [Arc<WrittenObject>],
    kind: &str,
    name: &str,
) -> Option<&'a WrittenObject> {
    let fitting = || written.iter().filter(|object| object.kind == kind && name.contains(&object.name));
    let longest = fitting().map(|object| object.name.len()).max()?;
    let mut best = fitting().filter(|object| object.name.len() == longest);
    let first = best.next()?;
    if best.next().is_some() { None } else { Some(first) }
}
