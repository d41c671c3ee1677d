//! Builds the page's table, which has a line for each host or workload and a column for each node.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use outlive_predict::{Forecast, Outcome};

use super::{Badge, plain};

const COLUMNS: usize = 12;
const LINES: usize = 80;

pub struct Grid {
    pub nodes: Vec<String>,
    pub lines: Vec<GridLine>,
    pub more_nodes: usize,
    pub more_lines: usize,
}

pub struct GridLine {
    pub name: String,
    pub kind: String,
    /// A cell is `None` if that node's loss does not affect the line.
    pub cells: Vec<Option<Badge>>,
}

/// A cell holds whether the row is accepted, whether other replicas serve, the outcome, and the time of recovery. The worst cell sorts first.
type Cell = (bool, bool, Outcome, Reverse<Option<i64>>);
/// A title holds a section, a name and a kind. Section 0 has hosts and the platform, and section 1 has workloads.
type Title = (u8, String, String);

impl Grid {
    pub fn of(forecast: &Forecast) -> Grid {
        let shown = &forecast.nodes[..forecast.nodes.len().min(COLUMNS)];
        let columns: HashMap<_, _> =
            shown.iter().enumerate().map(|(place, impact)| (&impact.name, place)).collect();
        let mut lines: BTreeMap<Title, Vec<Option<Cell>>> = BTreeMap::new();
        let mut put = |title: Title, node: &String, cell: Cell| {
            if let Some(&column) = columns.get(node) {
                let kept = &mut lines.entry(title).or_insert_with(|| vec![None; shown.len()])[column];
                *kept = Some(kept.map_or(cell, |kept| kept.min(cell)));
            }
        };
        for impact in shown {
            if let Some(what) = impact.takes_down {
                put(
                    (0, what.into(), "platform".into()),
                    &impact.name,
                    (false, false, Outcome::Stranded, Reverse(None)),
                );
            }
        }
        for row in &forecast.platform {
            let title = (0, row.name.path(), row.role.name().into());
            put(
                title,
                &row.downtime.node,
                (row.accepted, false, row.downtime.outcome, Reverse(row.downtime.seconds)),
            );
        }
        for row in &forecast.services {
            for host in &row.hosts {
                put(
                    (0, host.clone(), "host".into()),
                    &row.downtime.node,
                    (row.accepted, false, row.downtime.outcome, Reverse(row.downtime.seconds)),
                );
            }
        }
        for row in forecast.rows().filter(|row| row.worst_pod.outcome != Outcome::PerNode) {
            let title = (1, row.workload().path(), row.kind.clone());
            put(
                title,
                &row.node,
                (row.accepted, row.serving, row.worst_pod.outcome, Reverse(row.worst_pod.seconds)),
            );
        }

        let mut lines: Vec<_> = lines.into_iter().collect();
        lines.sort_by_key(|((part, ..), cells)| (*part, cells.iter().flatten().min().copied()));
        let more_lines = lines.len().saturating_sub(LINES);
        let badge = |(accepted, serving, outcome, Reverse(seconds)): Cell| {
            Badge::of_row(accepted, outcome, seconds, serving)
        };
        let line = |((_, name, kind), cells): (Title, Vec<Option<Cell>>)| GridLine {
            name: plain(name),
            kind: plain(kind),
            cells: cells.into_iter().map(|cell| cell.map(badge)).collect(),
        };
        Grid {
            nodes: shown.iter().map(|impact| plain(&impact.name)).collect(),
            lines: lines.into_iter().take(LINES).map(line).collect(),
            more_nodes: forecast.nodes.len() - shown.len(),
            more_lines,
        }
    }
}
