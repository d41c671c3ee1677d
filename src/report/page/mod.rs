//! Renders a cluster's forecast as one HTML page, which answers "which plug may I pull?".
//!
//! The page has no script, and loads nothing.

mod grid;
mod past;
mod story;

use askama::Template;
use jiff::Timestamp;
use outlive_model::text::printable;
use outlive_predict::{Forecast, Outcome};

use self::grid::Grid;
use self::past::PastOutage;
use self::story::OutageView;
use crate::monitor::decide::history::OutageHistory;

/// The timelines of all nodes share this many rows, so that the page stays small in a large cluster.
const TIMELINE_ROWS: usize = 3000;
const MOST_ROWS_OF_ONE: usize = 60;

pub struct ForecastPage<'a> {
    pub losses: &'a Forecast,
    pub outage: &'a Forecast,
    pub history: &'a OutageHistory,
    pub at: Timestamp,
    /// The nodes of `losses` die together, and not each alone.
    pub together: bool,
    /// The browser reloads the page after this many seconds.
    pub refresh: Option<u64>,
    /// This says why the page may be out of date.
    pub stale: Option<String>,
    pub notices: Vec<String>,
}

#[derive(Template)]
#[template(path = "page.html")]
struct PageTemplate<'a> {
    page: &'a ForecastPage<'a>,
    at: String,
    warnings: Vec<String>,
    outage: Option<OutageView>,
    stories: Vec<OutageView>,
    grid: Grid,
    past: Vec<PastOutage>,
}

/// A badge shows an outcome with a sign and a word, so that it does not depend on colour alone.
#[derive(Clone)]
struct Badge {
    class: &'static str,
    sign: &'static str,
    text: String,
}

impl Badge {
    /// Shows the outcome of a row. An accepted row has no colour, because nobody has to act on it.
    fn of_row(accepted: bool, outcome: Outcome, seconds: Option<i64>, serving: bool) -> Badge {
        let badge = Badge::new(outcome, seconds, serving);
        if accepted {
            Badge { class: "plain", sign: "–", text: format!("{}, accepted", badge.text) }
        } else {
            badge
        }
    }

    fn new(outcome: Outcome, seconds: Option<i64>, serving: bool) -> Badge {
        let (class, sign) = match outcome {
            Outcome::Lost | Outcome::Stranded => ("bad", "✕"),
            Outcome::Stuck => ("warn", "‼"),
            Outcome::Unknown => ("warn", "?"),
            Outcome::Recovers if serving => ("good", "✓"),
            Outcome::Recovers => ("slow", "↻"),
            Outcome::PerNode => ("plain", "–"),
        };
        let state = seconds.map_or(outcome.name().into(), |seconds| format!("{seconds} s"));
        Badge {
            class,
            sign,
            text: if serving && outcome != Outcome::PerNode {
                format!("{state}, others serve")
            } else {
                state
            },
        }
    }
}

/// Spells out the characters that could reorder or hide text. The template itself escapes HTML.
fn plain(text: impl ToString) -> String {
    printable(&text.to_string()).into_owned()
}

impl<'a> ForecastPage<'a> {
    pub fn new(
        losses: &'a Forecast,
        outage: &'a Forecast,
        history: &'a OutageHistory,
        at: Timestamp,
    ) -> Self {
        ForecastPage {
            losses,
            outage,
            history,
            at,
            together: false,
            refresh: None,
            stale: None,
            notices: Vec::new(),
        }
    }

    pub fn html(&self) -> String {
        let ForecastPage { losses, outage, .. } = self;
        let rows = (TIMELINE_ROWS / losses.nodes.len().max(1)).clamp(1, MOST_ROWS_OF_ONE);
        let unchecked: Vec<_> = losses.unchecked().map(|kind| kind.resource()).collect();
        let mut warnings = [&*outage.warnings, &losses.warnings, &losses.fencer, &self.notices].concat();
        if !unchecked.is_empty() {
            warnings.push(format!("not checked: {}", unchecked.join(", ")));
        }
        let mut seen = std::collections::HashSet::new();
        let is_out = !outage.nodes.is_empty() || outage.outcomes().next().is_some();
        let view = PageTemplate {
            page: self,
            at: format!("{:.0}", self.at),
            warnings: warnings
                .into_iter()
                .filter(|warning| seen.insert(warning.clone()))
                .map(plain)
                .collect(),
            outage: is_out.then(|| OutageView::of(outage, MOST_ROWS_OF_ONE)),
            stories: if self.together {
                vec![OutageView::of(losses, MOST_ROWS_OF_ONE)]
            } else {
                losses
                    .nodes
                    .iter()
                    .map(|impact| OutageView::of(&losses.for_node(&impact.name), rows))
                    .collect()
            },
            grid: Grid::of(losses),
            past: self.history.outages.iter().map(PastOutage::of).collect(),
        };
        view.render().expect("the page is written into memory")
    }
}
