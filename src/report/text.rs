//! Findings for a terminal, in the manner of rustc.

use annotate_snippets::{AnnotationKind, Group, Level as Severity, Origin, Renderer, Snippet};

use super::{Report, Row};
use crate::prevent::finding::Level;
use crate::prevent::manifest::{Broken, Place};
use crate::text::{clip, printable};

const WIDTH: usize = 100;

fn renderer(colour: bool) -> Renderer {
    if colour { Renderer::styled() } else { Renderer::plain() }
}

pub fn render(report: &Report, colour: bool) -> String {
    let (renderer, mut out) = (renderer(colour), String::new());
    let mut explained = Vec::new();
    let mut heading = (None, None);
    for row in &report.rows {
        if row.origin.is_some() {
            // The long help is the same each time, so it stands once.
            let first = !explained.contains(&row.judged.rule);
            explained.extend(first.then_some(row.judged.rule));
            out += &(renderer.render(&[in_file(row, first)]) + "\n\n");
        } else {
            let (namespace, owner) = (Some(&row.namespace), Some((row.kind, &row.name)));
            if heading.0 != namespace {
                out += &format!(
                    "{}namespace {}\n",
                    if heading.0.is_some() { "\n" } else { "" },
                    printable(&row.namespace)
                );
            }
            if std::mem::replace(&mut heading, (namespace, owner)) != (namespace, owner) {
                out += &format!("  {}/{}\n", row.kind, printable(&row.name));
            }
            let finding = &row.judged.finding;
            let title = severity(row).primary_title(finding.field()).id(row.judged.rule.id);
            let detail = wrap(&format!("{}. {}.", finding.effect, finding.remedy), WIDTH - 6)
                .replace('\n', "\n      ");
            out +=
                &format!("    {}\n      {detail}\n", renderer.render(&[Group::with_title(title)]).trim_end());
        }
    }
    out += if heading.0.is_some() { "\n" } else { "" };
    report.broken.iter().for_each(|broken| out += &(render_broken(broken, colour) + "\n\n"));
    let untuned: Vec<_> = report.untuned.iter().map(super::Untuned::sentence).collect();
    for (label, sentences) in
        [("not tuned yet", &untuned), ("not checked", &report.unchecked), ("notice", &report.notices)]
    {
        sentences.iter().for_each(|sentence| out += &format!("{label}: {}\n", printable(sentence)));
    }
    out += &(printable(&report.summary()).into_owned() + "\n");
    if let Some(row) = report.rows.iter().max_by_key(|row| row.judged.level) {
        out += &format!("For a rule's page, run: outlive explain {}\n", row.judged.rule.id);
    }
    out
}

fn severity(row: &Row) -> Severity<'static> {
    match row.judged.level {
        Level::Deny => Severity::ERROR.with_name("deny"),
        Level::Warn => Severity::WARNING.with_name("warn"),
        _ => Severity::NOTE,
    }
}

fn in_file(row: &Row, with_help: bool) -> Group<'_> {
    let (rule, finding) = (row.judged.rule, &row.judged.finding);
    let title = format!("{}/{}: {}", row.kind, clip(&row.name, 63), finding.effect);
    let mut group = Group::with_title(severity(row).primary_title(title).id(rule.id));
    if let Some((file, place)) = &row.origin {
        group = group.element(snippet(file, place, Some(finding.field())));
    }
    if finding.uncertain {
        group = group.element(
            Severity::NOTE.message("uncertain: add the claim and its class to the inputs to settle it"),
        );
    }
    let help = if with_help {
        format!("{}.\n{}", finding.remedy, wrap(rule.help, WIDTH - 14))
    } else {
        format!("{}.", finding.remedy)
    };
    group.element(Severity::HELP.message(help))
}

pub fn render_broken(broken: &Broken, colour: bool) -> String {
    let title = Severity::ERROR.primary_title(printable(&broken.cause));
    let group = match &broken.place {
        Some(place) => title.element(snippet(&broken.file, place, None)),
        None => title.element(Origin::path(printable(&broken.file))),
    };
    renderer(colour).render(&[group])
}

fn snippet<'a>(
    file: &'a str,
    place: &'a Place,
    label: Option<String>,
) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
    let mark = AnnotationKind::Primary.span(place.marked.clone()).label(label);
    Snippet::source(&place.excerpt).line_start(place.line).path(printable(file)).annotation(mark)
}

/// Breaks text at spaces into lines of at most `width` characters, where its words allow.
pub fn wrap(text: &str, width: usize) -> String {
    let (mut out, mut used) = (String::new(), 0);
    for word in text.split(' ') {
        let length = word.chars().count();
        if used > 0 {
            // A line that starts with two colons is a command to a CI runner.
            let breaks = used + 1 + length > width && !word.starts_with("::");
            out.push(if breaks { '\n' } else { ' ' });
            used = if breaks { 0 } else { used + 1 };
        }
        out += word;
        used += length;
    }
    out
}
