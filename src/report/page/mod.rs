//! A site on one page of HTML, which answers "which plug may I pull?". It has no script, and loads nothing.

mod grid;
mod past;
mod story;

use askama::Template;
use jiff::Timestamp;
use outlive_model::text::printable;
use outlive_predict::{Forecast, Outcome};

use self::grid::Grid;
use self::past::Past;
use self::story::Story;
use crate::monitor::decide::history::OutageHistory;

/// The timelines of all nodes share so many rows, so that the page stays light in a large cluster.
const TIMELINE_ROWS: usize = 3000;
const MOST_ROWS_OF_ONE: usize = 60;

pub struct ForecastPage<'a> {
    pub losses: &'a Forecast,
    pub outage: &'a Forecast,
    pub history: &'a OutageHistory,
    pub at: Timestamp,
    /// The nodes of `losses` die together, and not each alone.
    pub together: bool,
    /// The browser asks again after so many seconds.
    pub refresh: Option<u64>,
    /// Why what it shows may no longer be true.
    pub stale: Option<String>,
    pub notices: Vec<String>,
}

#[derive(Template)]
#[template(path = "page.html")]
struct View<'a> {
    page: &'a ForecastPage<'a>,
    at: String,
    warnings: Vec<String>,
    outage: Option<Story>,
    stories: Vec<Story>,
    grid: Grid,
    past: Vec<Past>,
}

/// An outcome as the page shows it: by a sign and a word, besides a colour.
#[derive(Clone)]
struct Badge {
    class: &'static str,
    sign: &'static str,
    text: String,
}

impl Badge {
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

/// The template escapes HTML. This spells out what would still reorder or hide text.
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
        let view = View {
            page: self,
            at: format!("{:.0}", self.at),
            warnings: warnings
                .into_iter()
                .filter(|warning| seen.insert(warning.clone()))
                .map(plain)
                .collect(),
            outage: is_out.then(|| Story::of(outage, MOST_ROWS_OF_ONE)),
            stories: if self.together {
                vec![Story::of(losses, MOST_ROWS_OF_ONE)]
            } else {
                losses.nodes.iter().map(|cost| Story::of(&losses.for_node(&cost.name), rows)).collect()
            },
            grid: Grid::of(losses),
            past: self.history.outages.iter().map(Past::of).collect(),
        };
        view.render().expect("the page is written into memory")
    }
}
