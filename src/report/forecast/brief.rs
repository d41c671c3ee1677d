//! Prints an outage on one screen: the summary, and then each root cause with the workloads that wait for it.

use std::collections::BTreeSet;

use outlive_model::text::{clip, count};
use outlive_predict::{Cause, Forecast, Outcome, PlatformRole, WorkloadForecast};

use super::summary::{next_step, own_remedy, summary};
use super::text::{
    CAUSE, INDENT, NEXT, WIDTH, address_notes, calm, headed, list, notes, paragraph, remedy, warnings,
};

const SCREEN: usize = 40;
const LONGEST_NAME: usize = 80;
const MOST_WARNINGS: usize = 3;
const MOST_ADDRESSES: usize = 2;
/// The footer takes this many lines: an empty one, and the sentence on what was left out.
const FOOT: usize = 3;

/// A group holds workloads with the same outcome and cause, and the workloads that wait for them.
struct CauseGroup<'a> {
    rows: Vec<&'a WorkloadForecast>,
    waiting: Vec<&'a WorkloadForecast>,
    /// The workload gets a group of its own, because others depend on it, it has a side cause, or it promotes a standby.
    is_apart: bool,
}

pub fn in_brief(forecast: &Forecast, heading: &str, colour: bool) -> String {
    let mut out = summary(forecast, heading);
    out += &address_notes(forecast, MOST_ADDRESSES);
    let warnings = warnings(forecast);
    out.extend(warnings.iter().take(MOST_WARNINGS).map(String::as_str));
    out += &notes(forecast);
    let groups = groups(forecast);
    let mut shown = 0;
    for group in &groups {
        let text = format!("{}{}", if shown == 0 { "\n" } else { "" }, group.render(forecast, colour));
        if out.lines().count() + text.lines().count() + FOOT > SCREEN {
            break;
        }
        out += &text;
        shown += 1;
    }
    let mut left_out = Vec::new();
    for (number, what) in
        [(groups.len() - shown, "more cause"), (warnings.len().saturating_sub(MOST_WARNINGS), "more warning")]
    {
        if number > 0 {
            left_out.push(count(number, what) + ", ");
        }
    }
    let rest = if forecast.assumptions.is_empty() { "its timeline" } else { "what this assumes" };
    let foot = format!(
        "The times leave out starting up. --verbose shows {}every workload and {rest}.",
        left_out.concat()
    );
    out + "\n" + &paragraph("", &foot)
}

/// Groups the rows. Groups that need a person come first, and among them those that the most workloads wait for.
fn groups(forecast: &Forecast) -> Vec<CauseGroup<'_>> {
    // The summary lists the accepted workloads. One is shown again only to explain why another waits.
    let mut awaited: BTreeSet<_> =
        forecast.unaccepted_rows().filter_map(|row| row.root_cause.as_ref()).collect();
    if forecast.services.iter().any(|row| !row.accepted && !row.hosts.is_empty()) {
        let controllers = forecast.platform.iter().filter(|row| row.role == PlatformRole::Ingress);
        awaited.extend(controllers.map(|row| &row.name));
    }
    let all: Vec<_> = forecast
        .rows()
        .chain(&forecast.elsewhere)
        .filter(|row| row.worst_pod.outcome != Outcome::PerNode)
        .filter(|row| !row.accepted || awaited.contains(&row.workload()))
        .collect();
    let root_names: BTreeSet<_> =
        all.iter().filter(|row| row.root_cause.is_none()).map(|row| row.workload()).collect();
    let (mut waiting, roots): (Vec<&WorkloadForecast>, Vec<_>) = all
        .into_iter()
        .partition(|row| row.root_cause.as_ref().is_some_and(|root| root_names.contains(root)));
    let mut groups: Vec<CauseGroup> = Vec::new();
    for row in roots {
        let name = row.workload();
        let waiting: Vec<_> =
            waiting.extract_if(.., |other| other.root_cause.as_ref() == Some(&name)).collect();
        let is_apart = !waiting.is_empty()
            || side_cause(row).is_some()
            || row.worst_pod.waits_for_a_promotion()
            || forecast.platform.iter().any(|each| each.name == name);
        match groups
            .iter_mut()
            .find(|group| !is_apart && !group.is_apart && reason(group.rows[0]) == reason(row))
        {
            Some(group) => group.rows.push(row),
            None => groups.push(CauseGroup { rows: vec![row], waiting, is_apart }),
        }
    }
    groups.sort_by_key(|group| {
        let outcome = group.rows[0].worst_pod.outcome;
        (!outcome.needs_a_person(), !group.is_apart, std::cmp::Reverse(group.waiting.len()), outcome)
    });
    groups
}

/// Returns a cause that a person must see, even if it is not the main one.
fn side_cause(row: &WorkloadForecast) -> Option<&Cause> {
    row.worst_pod
        .causes
        .iter()
        .find(|cause| matches!(cause, Cause::NeedsPreemption { .. } | Cause::NoStandbyReady { .. }))
}

/// Returns what the rows of one group share. Rows that recover share a group, whatever their causes are.
fn reason(row: &WorkloadForecast) -> (Outcome, Option<&'static str>) {
    let outcome = row.worst_pod.outcome;
    if !outcome.needs_a_person() {
        return (outcome, None);
    }
    (outcome, row.worst_pod.main_cause().map(Cause::code))
}

fn names(rows: &[&WorkloadForecast], room: usize) -> String {
    let mut seen = BTreeSet::new();
    let names = rows
        .iter()
        .map(|row| clip(&row.workload().path(), LONGEST_NAME))
        .filter(|name| seen.insert(name.clone()));
    list(&names.collect::<Vec<_>>(), room)
}

impl CauseGroup<'_> {
    fn render(&self, forecast: &Forecast, colour: bool) -> String {
        let first = self.rows[0];
        let outcome = first.worst_pod.outcome;
        let title = self.title(forecast);
        let mut out =
            if first.accepted { calm("accepted", &title, colour) } else { headed(outcome, &title, colour) };
        if (outcome.needs_a_person() || self.is_apart)
            && let Some(cause) = first.worst_pod.main_cause()
        {
            let example =
                if self.rows.len() > 1 { format!("{}, for example: ", first.name) } else { String::new() };
            out += &paragraph(CAUSE, &format!("{example}{cause}"));
        }
        if let Some(cause) = side_cause(first).filter(|&cause| Some(cause) != first.worst_pod.main_cause()) {
            out += &paragraph(CAUSE, &cause.to_string());
        }
        if !self.waiting.is_empty() {
            let lead =
                if let Some(Cause::WaitsForWebhook { need, .. }) = self.waiting[0].worst_pod.main_cause() {
                    format!("{need} blocks ")
                } else {
                    "it blocks ".into()
                };
            let when = when(&self.waiting);
            let room = (WIDTH - CAUSE.len()).saturating_sub(lead.len() + when.len()).max(WIDTH / 3);
            out += &paragraph(CAUSE, &format!("{lead}{}{when}", names(&self.waiting, room)));
        }
        if let Some(own) = own_remedy(forecast, first).filter(|&own| Some(own) != next_step(forecast)) {
            out += &remedy(NEXT, own);
        }
        out
    }

    fn title(&self, forecast: &Forecast) -> String {
        let first = self.rows[0];
        let mut tail = when(&self.rows);
        if first.worst_pod.outcome.needs_a_person() && self.rows.iter().all(|row| row.serving) {
            tail += "; other replicas serve";
        } else if self
            .rows
            .iter()
            .all(|row| row.has_another_replica() && !row.worst_pod.has_a_blocked_lease())
            && let Some(seconds) = self.rows.iter().filter_map(|row| row.standby_seconds).max()
        {
            tail += &format!("; a standby works from {seconds} s");
        }
        if self.rows.len() > 1 {
            return names(&self.rows, WIDTH - INDENT.len() - tail.len()) + &tail;
        }
        let roles = forecast
            .platform
            .iter()
            .filter(|each| each.name == first.workload())
            .map(|each| each.role.name());
        let roles: String = roles.collect::<BTreeSet<_>>().iter().map(|role| format!(" ({role})")).collect();
        format!("{}{roles}{tail}", first.title())
    }
}

/// Says when the rows are back. The text is empty unless they all recover.
fn when(rows: &[&WorkloadForecast]) -> String {
    if rows.iter().any(|row| row.worst_pod.outcome != Outcome::Recovers) {
        return String::new();
    }
    if rows.iter().all(|row| row.worst_pod.is_already_replaced()) {
        return ", back already".into();
    }
    match (
        rows.iter().filter_map(|row| row.remaining_seconds).max(),
        rows.iter().filter_map(|row| row.worst_pod.seconds).max(),
    ) {
        (Some(left @ 1..), _) => format!(", for about {left} s more"),
        (None, Some(seconds)) if rows.iter().any(|row| row.worst_pod.margin_seconds > 0) => {
            format!(", until about {seconds} s")
        }
        (None, Some(seconds)) => format!(", until {seconds} s"),
        _ => ", due any moment".into(),
    }
}
