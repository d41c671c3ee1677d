//! Edits the lists of a raw JSON object.

use serde_json::{Map, Value};

/// Returns no items if the value is absent, or is not a list.
pub fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}

/// Removes the unwanted items, and the list too if that empties it. `unwanted` gets each item with its index.
pub fn remove_items(parent: &mut Map<String, Value>, key: &str, unwanted: impl Fn(usize, &Value) -> bool) {
    let Some(items) = parent.get_mut(key).and_then(Value::as_array_mut) else { return };
    if items.is_empty() {
        return;
    }
    for (index, item) in std::mem::take(items).into_iter().enumerate() {
        if !unwanted(index, &item) {
            items.push(item);
        }
    }
    if items.is_empty() {
        parent.shift_remove(key);
    }
}
