//! Makes users' text safe to show: on one line, within a length, and free of control characters.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Serialize;

/// CI runners read this text as a command, anywhere in a line of output.
pub const CI_COMMAND: &str = "##[";

const MAX_QUOTED: usize = 32;
/// Comparing words takes time in proportion to their length, and no candidate is longer.
const MAX_COMPARED: usize = 64;
/// A misspelling has at most one edit in this many characters.
const CHARACTERS_PER_EDIT: usize = 3;
/// A prefix of at least this length counts as a match for its candidate.
const MIN_PREFIX: usize = 3;

/// Returns whether a terminal, an HTTP header or a reader would treat the character as more than text.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Returns whether every byte passes. The loop has no early exit, so that the compiler tests many bytes at once.
fn all_bytes(text: &str, passes: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(true, |all, byte| all & passes(byte))
}

/// Returns whether a byte is printable ASCII that cannot start a [`CI_COMMAND`]. Most text has only such bytes.
fn is_harmless(byte: u8) -> bool {
    (b' '..=b'~').contains(&byte) & (byte != b'#')
}

/// Escapes control characters, so that the text is one line and cannot control a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if all_bytes(text, is_harmless) || (!text.contains(is_unprintable) && !text.contains(CI_COMMAND)) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unprintable(c) { out.extend(c.escape_default()) } else { out.push(c) }
    }
    Cow::Owned(out.replace(CI_COMMAND, "##\\["))
}

/// Returns printable text of at most `limit` characters.
pub fn clip(text: &str, limit: usize) -> String {
    clipped(text, limit).into_owned()
}

/// Works like [`clip`], but does not copy text that needs no change.
pub fn clipped<'a>(text: impl Into<Cow<'a, str>>, limit: usize) -> Cow<'a, str> {
    let mut text = text.into();
    if let Cow::Owned(spelt_out) = printable(&text) {
        text = spelt_out.into();
    }
    if text.len() <= limit || text.chars().count() <= limit {
        return text;
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// Quotes a user's name or value, and shortens it to fit in a sentence.
pub fn quoted(text: &str) -> String {
    ["\"", &clipped(text, MAX_QUOTED), "\""].concat()
}

/// Returns the candidate that is the fewest edits away, if it is near enough to be a typo. Case is ignored.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = clip(word, MAX_COMPARED).to_lowercase();
    let edits = |candidate: &str| strsim::damerau_levenshtein(&word, &candidate.to_lowercase());
    let best = candidates.into_iter().min_by_key(|candidate| edits(candidate))?;
    let length = word.chars().count().max(best.chars().count());
    let is_cut_short = word.len() >= MIN_PREFIX && best.to_lowercase().starts_with(&word);
    let is_misspelt = edits(best) <= (length / CHARACTERS_PER_EDIT).max(1);
    if is_misspelt || is_cut_short { Some(best) } else { None }
}

/// Returns the end of an error about a misspelt word. The result is empty if no candidate is near.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, candidates).map(|near| format!("; did you mean {}?", quoted(near))).unwrap_or_default()
}

/// Returns JSON whose strings are escaped so that they cannot control a terminal or a CI runner.
pub fn to_safe_json(value: &impl Serialize) -> String {
    let mut json = serde_json::to_string_pretty(value).expect("reports have text for keys") + "\n";
    if all_bytes(&json, |byte| is_harmless(byte) | (byte == b'\n')) {
        return json;
    }
    let unsafe_char = |c: char| c != '\n' && is_unprintable(c);
    if json.contains(unsafe_char) {
        json = json
            .chars()
            .map(|c| if unsafe_char(c) { format!("\\u{:04x}", c as u32) } else { c.into() })
            .collect();
    }
    if json.contains(CI_COMMAND) { json.replace(CI_COMMAND, "##\\u005b") } else { json }
}

/// Returns text such as "1 file" or "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Returns text such as "a, b, c and 2 more".
pub fn few<T: ToString>(all: &[T]) -> String {
    const SHOWN: usize = 3;
    let shown = all.iter().take(SHOWN).map(T::to_string).collect::<Vec<_>>().join(", ");
    if all.len() > SHOWN { format!("{shown} and {} more", all.len() - SHOWN) } else { shown }
}

/// Returns text such as "40 s", "12 min" or "3 h".
pub fn age(since: Timestamp, now: Timestamp) -> String {
    match now.duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(printable("a\n\u{1b}[2J\u{202e}é"), "a\\n\\u{1b}[2J\\u{202e}é");
    }

    #[test]
    fn clipping_counts_characters_not_bytes() {
        assert_eq!(clip("ééééé", 5), "ééééé");
        assert_eq!(clip("éééééé", 5), "éééé…");
    }

    #[test]
    fn the_nearest_word_ignores_case_and_swapped_letters() {
        assert_eq!(nearest("NOTRAEDY", ["unreachable", "notReady"]), Some("notReady"));
    }

    #[test]
    fn a_word_that_is_like_no_candidate_gets_no_guess() {
        assert_eq!(nearest("banana", ["edge-1", "edge-2"]), None);
    }
}
