//! Prepares names and sentences for the template, which escapes HTML.

use outlive_model::text::printable;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED_IN_AN_ID: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
/// A command starts with one of these. The word `outlive` alone may also start a clause.
const COMMANDS: [&str; 7] = [
    "kubectl ",
    "outlive doctor",
    "outlive fence ",
    "outlive release ",
    "outlive tune ",
    "outlive what-if",
    "outlive why",
];

/// Spells out the characters that could reorder or hide text.
pub fn plain(text: impl ToString) -> String {
    printable(&text.to_string()).into_owned()
}

/// Makes a name fit for an element's id, and for a link to it.
pub fn id(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED_IN_AN_ID).to_string()
}

/// A link finds a node's forecast by the node's name, so it stays right when the ranking changes.
pub struct NodeLink {
    pub name: String,
    pub id: String,
}

impl NodeLink {
    pub fn new(name: &str) -> NodeLink {
        NodeLink { name: plain(name), id: format!("node-{}", id(name)) }
    }
}

/// A sentence keeps its command apart, so that the page can show the command on one line.
#[derive(Debug, PartialEq)]
pub struct Sentence {
    pub text: String,
    pub command: Option<String>,
    /// This text follows the command.
    pub rest: String,
}

impl Sentence {
    pub fn new(text: &str, command: Option<&str>) -> Sentence {
        let lines = |command: &str| command.lines().map(plain).collect::<Vec<_>>().join("\n");
        Sentence { text: plain(text), command: command.map(lines), rest: String::new() }
    }

    /// Drops the last clause, if it only leads up to a command that one of the other sentences has.
    pub fn without_a_command_of(self, others: &[&Sentence]) -> Sentence {
        let is_repeated = self.command.is_some() && others.iter().any(|other| other.command == self.command);
        match self.text.rsplit_once("; ") {
            Some((fact, _)) if is_repeated && self.rest.is_empty() => Sentence::new(fact, None),
            Some(_) | None => self,
        }
    }

    /// Finds the first command that follows a colon, or that stands in quotation marks.
    pub fn split(whole: impl ToString) -> Sentence {
        let whole = plain(whole);
        let starts = COMMANDS.iter().flat_map(|command| whole.match_indices(command)).map(|(start, _)| start);
        let is_set_off = |&start: &usize| whole[..start].ends_with(": ") || whole[..start].ends_with('"');
        let Some(start) = starts.filter(is_set_off).min() else { return Sentence::new(&whole, None) };
        let (text, tail) = whole.split_at(start);
        let stops: &[&str] = if text.ends_with('"') { &["\""] } else { &[". ", "; ", ", "] };
        let end = stops.iter().filter_map(|stop| tail.find(stop)).min();
        let (command, rest) = tail.split_at(end.unwrap_or(tail.len()));
        Sentence {
            text: text.trim_end_matches(['"', ' ']).into(),
            command: Some(command.trim_end_matches('.').into()),
            rest: rest.trim_start_matches(['"', '.', ';', ',', ' ']).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_kept_apart_from_the_words_around_it() {
        let sentence = Sentence::split("bring a back, then: outlive release a --undo. That is all");
        assert_eq!(
            (&*sentence.text, sentence.command.as_deref(), &*sentence.rest),
            ("bring a back, then:", Some("outlive release a --undo"), "That is all")
        );
        assert_eq!(
            Sentence::split("Then run \"outlive why\"."),
            Sentence::new("Then run", Some("outlive why"))
        );
        assert_eq!(Sentence::split("not checked: outlive cannot read Pods").command, None);
    }
}
