//! Writes findings for a terminal, in the style of rustc.

use annotate_snippets::{AnnotationKind, Group, Level as Severity, Origin, Renderer, Snippet};
use outlive_model::ObjectKind;
use outlive_model::text::{clip, printable};
use outlive_prevent::finding::Level;
use outlive_prevent::manifest::{FileError, SourceLocation};
use outlive_prevent::rules;

use super::{FindingRow, FindingsReport};

const WIDTH: usize = 100;
/// The text of a finding in a list has this indentation.
const DETAIL_INDENT: &str = "      ";
/// The renderer uses this many columns before the text of a help.
const HELP_MARGIN: usize = 14;
/// A longer name would push the finding out of its title.
const MAX_NAME: usize = 63;

fn renderer(colour: bool) -> Renderer {
    if colour { Renderer::styled() } else { Renderer::plain() }
}

#[derive(Clone, Copy)]
pub struct TextStyle {
    pub colour: bool,
    pub lists_notes: bool,
    pub lists_exempted: bool,
}

pub fn render(
    report: &FindingsReport,
    TextStyle { colour, lists_notes, lists_exempted }: TextStyle,
) -> String {
    let (full, notes): (Vec<&FindingRow>, Vec<_>) =
        report.rows.iter().partition(|row| lists_notes || row.found.level > Level::Note);
    let renderer = renderer(colour);
    let mut out = String::new();
    let mut explained = Vec::new();
    let mut last_listed = None;
    for row in full {
        // The long help is the same each time, so only a rule's first finding shows it.
        let is_first = !explained.contains(&row.found.rule);
        if is_first {
            explained.push(row.found.rule);
        }
        if row.origin.is_some() {
            out += &renderer.render(&[in_file(row, is_first)]);
            out += "\n\n";
        } else {
            out += &headings(row, last_listed);
            out += &in_list(row, &renderer);
            last_listed = Some(row);
        }
    }
    if last_listed.is_some() {
        out += "\n";
        for rule in explained {
            out += &format!("{}\n\n", hanging(&format!("help[{}]: {}", rule.id, rule.help)));
        }
    }
    for broken in &report.broken {
        out += &render_file_error(broken, colour);
        out += "\n\n";
    }
    out += &folded(&notes);
    let mut closing = Vec::new();
    if lists_exempted {
        closing.extend(report.exemptions.iter().map(|each| format!("exempted: {}", each.sentence())));
    }
    closing.extend(report.untuned.iter().map(|untuned| format!("not tuned yet: {}", untuned.sentence())));
    closing.extend(report.unchecked.iter().map(|sentence| format!("not checked: {sentence}")));
    closing.extend(report.notices.iter().map(|sentence| format!("notice: {sentence}")));
    closing.extend(report.room_text().map(String::from));
    closing.push(report.summary());
    out.extend(closing.iter().map(|line| format!("{}\n", printable(line))));
    out.extend(report.first_step().map(|step| hanging(&printable(&step)) + "\n"));
    out.extend(report.pointer_to_doctor().map(|pointer| format!("{pointer}\n")));
    out
}

fn hanging(text: &str) -> String {
    wrap(text, WIDTH - DETAIL_INDENT.len()).replace('\n', &format!("\n{DETAIL_INDENT}"))
}

/// Sums up the notes in one line for each rule.
fn folded(notes: &[&FindingRow]) -> String {
    let mut out = String::new();
    for rule in rules::ALL {
        let number = notes.iter().filter(|row| row.found.rule == *rule).count();
        if number > 0 {
            out += &format!("note[{}]: {number} × {}\n", rule.id, rule.summary);
        }
    }
    if notes.is_empty() { out } else { out + "--notes lists them.\n\n" }
}

/// Returns the headings for a row's namespace and workload, if they differ from those of the row above.
fn headings(row: &FindingRow, above: Option<&FindingRow>) -> String {
    let workload = format!("  {}/{}\n", row.kind, printable(&row.name));
    let scope = if row.kind == ObjectKind::Node {
        "the cluster".into()
    } else {
        format!("namespace {}", printable(&row.namespace))
    };
    match above {
        None => format!("{scope}\n{workload}"),
        Some(above) if above.namespace != row.namespace => format!("\n{scope}\n{workload}"),
        Some(above) if above.kind != row.kind || above.name != row.name => workload,
        Some(_) => String::new(),
    }
}

/// Writes a finding in a cluster, which has no file to show.
fn in_list(row: &FindingRow, renderer: &Renderer) -> String {
    let finding = &row.found.finding;
    let title = severity(row).primary_title(finding.field()).id(row.found.rule.id);
    let title = renderer.render(&[Group::with_title(title)]);
    let detail = hanging(&format!("{}. {}.", finding.effect, finding.remedy));
    format!("    {}\n{DETAIL_INDENT}{detail}\n", title.trim_end())
}

fn severity(row: &FindingRow) -> Severity<'static> {
    match row.found.level {
        Level::Deny => Severity::ERROR.with_name("deny"),
        Level::Warn => Severity::WARNING.with_name("warn"),
        Level::Note | Level::Ignore => Severity::NOTE,
    }
}

fn in_file(row: &FindingRow, with_help: bool) -> Group<'_> {
    let rule = row.found.rule;
    let finding = &row.found.finding;
    let title = format!("{}/{}: {}", row.kind, clip(&row.name, MAX_NAME), finding.effect);
    let mut group = Group::with_title(severity(row).primary_title(title).id(rule.id));
    if let Some((file, place)) = &row.origin {
        group = group.element(snippet(file, place, Some(finding.field())));
    }
    if finding.uncertain {
        group = group.element(
            Severity::NOTE
                .message("uncertain: add the objects that it refers to, such as a claim and its class"),
        );
    }
    let help = if with_help {
        format!("{}.\n{}", finding.remedy, wrap(rule.help, WIDTH - HELP_MARGIN))
    } else {
        format!("{}.", finding.remedy)
    };
    group.element(Severity::HELP.message(help))
}

pub fn render_file_error(broken: &FileError, colour: bool) -> String {
    let title = Severity::ERROR.primary_title(printable(&broken.cause));
    let group = match &broken.location {
        Some(place) => title.element(snippet(&broken.file, place, None)),
        None => title.element(Origin::path(printable(&broken.file))),
    };
    renderer(colour).render(&[group])
}

fn snippet<'a>(
    file: &'a str,
    place: &'a SourceLocation,
    label: Option<String>,
) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
    let mark = AnnotationKind::Primary.span(place.marked.clone()).label(label);
    let path =
        if place.is_rendered { format!("the output of {}", printable(file)).into() } else { printable(file) };
    Snippet::source(&place.excerpt).line_start(place.line).path(path).annotation(mark)
}

/// Breaks text at spaces into lines of at most `width` characters. A longer word stays whole.
pub fn wrap(text: &str, width: usize) -> String {
    let mut out = String::new();
    let mut used = 0;
    for word in words(text) {
        let length = word.chars().count();
        if used > 0 {
            // A line that starts with two colons is a command to a CI runner.
            if used + 1 + length > width && !word.starts_with("::") {
                out.push('\n');
                used = 0;
            } else {
                out.push(' ');
                used += 1;
            }
        }
        out += &word;
        used += length;
    }
    out
}

/// Splits text into words. A command after a colon counts as one word, because users copy it, and its first half
/// could be a valid command too.
fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut is_in_a_command = false;
    for word in text.split(' ') {
        match words.last_mut() {
            Some(command) if is_in_a_command => command.extend([" ", word]),
            last => {
                is_in_a_command =
                    matches!(word, "kubectl" | "outlive") && last.is_some_and(|last| last.ends_with(':'));
                words.push(word.into());
            }
        }
        is_in_a_command &= !word.ends_with([',', ';', '.']);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::wrap;

    #[test]
    fn a_command_is_never_broken() {
        assert_eq!(
            wrap("it waits; see: kubectl get pods -A, or wait on", 20),
            "it waits; see:\nkubectl get pods -A,\nor wait on"
        );
        assert_eq!(wrap("then outlive has no colon", 12), "then outlive\nhas no colon");
    }
}
