//! Gives one document of a text another value, for a caller that edits something other than a workload.

use outlive_model::yaml::documents;
use serde_json::Value;

use super::emit;
use super::reconcile::reconcile;
use super::splice::Splices;

/// Makes the smallest edits that give the document at `index` this value. A list may grow at its end, lose items, or
/// have items changed. Returns `None` unless every document of the new text reads back as intended.
pub fn edit_document(text: &str, index: usize, intended: &Value) -> Option<String> {
    let before: Vec<_> = documents(text).collect::<Result<_, _>>().ok()?;
    let mut splices = Splices::new(text);
    reconcile(&mut splices, before.get(index)?, intended);
    let edited = splices.finish()?;

    let mut expected: Vec<_> = before.iter().map(|document| document.to_json()).collect();
    expected[index] = intended.clone();
    let after: Vec<_> = documents(&edited).collect::<Result<_, _>>().ok()?;
    if after.iter().map(|document| document.to_json()).eq(expected) { Some(edited) } else { None }
}

/// Writes a value as a new document in block style.
pub fn new_document(value: &Value) -> String {
    emit::block(value, 0, super::nest::DEFAULT_STEP) + "\n"
}
