//! Renders a cluster's verdict and forecast as one HTML page, which answers "which plug may I pull?".
//!
//! The page loads nothing from elsewhere, and reads without script. Only the monitor's page has a script, which keeps
//! the page current.

mod badge;
mod card;
mod grid;
mod outage;
mod past;
mod story;
mod text;
mod timeline;
mod verdict;

use std::collections::{HashMap, HashSet};

use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use outlive_predict::Forecast;
use sha2::{Digest, Sha256};

use self::grid::Grid;
use self::outage::OutageBox;
use self::past::PastOutage;
use self::story::NodeStory;
use self::text::Sentence;
use self::verdict::VerdictBox;
use crate::doctor::Verdict;
use crate::monitor::decide::history::OutageHistory;
use crate::report::forecast::account::OutageAccount;

const SCRIPT: &str = include_str!("page.js");
/// The timelines of all nodes share this many rows, so that the page stays small in a large cluster.
const TIMELINE_ROWS: usize = 3000;
const MOST_ROWS_OF_ONE: usize = 60;
/// Further cards and fixes are folded away.
const OPEN_CARDS: usize = 12;
const OPEN_FIXES: usize = 5;

pub struct ForecastPage<'a> {
    pub losses: &'a Forecast,
    pub outage: &'a Forecast,
    pub history: &'a OutageHistory,
    pub at: Timestamp,
    /// A page that shows only some nodes, or one namespace, has no verdict on the site.
    pub verdict: Option<&'a Verdict>,
    /// These tell `outage`, with one account for each node.
    pub accounts: &'a [OutageAccount],
    /// The nodes of `losses` die together, and not each alone.
    pub together: bool,
    /// The browser asks for the page again after this many seconds.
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
    /// The page's policy lets no script run but the one with this hash.
    script_hash: String,
    verdict: Option<VerdictBox>,
    warnings: Vec<Sentence>,
    outage: Option<OutageBox>,
    stories: Vec<NodeStory>,
    grid: Grid,
    past: Vec<PastOutage>,
}

impl PageTemplate<'_> {
    fn ongoing_outage(&self) -> Option<&OutageBox> {
        self.outage.as_ref().filter(|outage| outage.is_ongoing)
    }

    fn is_a_drill(&self) -> bool {
        self.ongoing_outage().is_some_and(|outage| outage.is_a_drill)
    }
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
            verdict: None,
            accounts: &[],
            together: false,
            refresh: None,
            stale: None,
            notices: Vec::new(),
        }
    }

    pub fn html(&self) -> String {
        let verdict = self.verdict.map(VerdictBox::of);
        let outage = OutageBox::of(self.outage, self.accounts, self.at);
        let fixes = verdict.iter().flat_map(|verdict| &verdict.fixes);
        let steps: Vec<_> = outage.iter().flat_map(OutageBox::steps).chain(fixes).collect();
        let warnings = self.warnings().into_iter().map(|each| each.without_a_command_of(&steps)).collect();
        let view = PageTemplate {
            page: self,
            at: self.at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string(),
            script_hash: STANDARD.encode(Sha256::digest(SCRIPT)),
            verdict,
            warnings,
            outage,
            stories: self.stories(),
            grid: Grid::of(self.losses),
            past: PastOutage::all(self.history),
        };
        view.render().expect("the page is written into memory")
    }

    fn warnings(&self) -> Vec<Sentence> {
        let ForecastPage { losses, outage, .. } = self;
        let unchecked: Vec<_> = losses.unchecked().map(|kind| kind.resource()).collect();
        let mut warnings = [&*outage.warnings, &losses.warnings, &losses.fencer, &self.notices].concat();
        // A verdict's own notes name the kinds that a dump lacks.
        if !unchecked.is_empty() && (self.verdict.is_none() || !losses.unread.is_empty()) {
            warnings.push(format!("not checked: {}", unchecked.join(", ")));
        }
        let mut seen = HashSet::new();
        warnings.iter().filter(|warning| seen.insert(*warning)).map(Sentence::split).collect()
    }

    fn stories(&self) -> Vec<NodeStory> {
        let losses = self.losses;
        if self.together {
            return vec![NodeStory::of(losses, None, MOST_ROWS_OF_ONE)];
        }
        let rows = (TIMELINE_ROWS / losses.nodes.len().max(1)).clamp(1, MOST_ROWS_OF_ONE);
        let verdicts: HashMap<_, _> =
            self.verdict.iter().flat_map(|verdict| &verdict.nodes).map(|node| (&node.name, node)).collect();
        let story = |name: &String| NodeStory::of(&losses.for_node(name), verdicts.get(name).copied(), rows);
        losses.nodes.iter().map(|impact| story(&impact.name)).collect()
    }
}
