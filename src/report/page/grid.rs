//! Builds the page's table, which has a line for each host or workload and a column for each node.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use outlive_predict::{Downtime, Forecast, Outcome};

use super::badge::Badge;
use super::text::{NodeLink, plain};

/// The worst nodes have a column each, and the others share one.
const COLUMNS: usize = 12;
/// Each outcome has one limit for hosts and one for workloads, so that no kind of line pushes out another.
const LINES_THAT_NEED_A_PERSON: usize = 200;
const OTHER_LINES: usize = 80;

pub struct Grid {
    pub nodes: Vec<NodeLink>,
    pub lines: Vec<GridLine>,
    pub more_nodes: usize,
    /// This counts the lines that are not shown by their outcome, such as `3 stuck, 40 that come back`.
    pub left_out: String,
}

pub struct GridLine {
    pub name: String,
    pub kind: String,
    /// A cell is `None` if that node's loss does not affect the line.
    pub cells: Vec<Option<Badge>>,
    /// This is the worst cell among the nodes that have no column.
    pub elsewhere: Option<(Badge, NodeLink)>,
}

/// The worst cell sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cell {
    accepted: bool,
    outcome: Outcome,
    serving: bool,
    seconds: Reverse<Option<i64>>,
    /// This is the node's place in the ranking.
    node: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Title {
    /// Hosts and the platform come before workloads.
    is_a_workload: bool,
    name: String,
    kind: String,
}

impl Cell {
    fn badge(self) -> Badge {
        Badge::of_row(self.accepted, self.outcome, self.seconds.0, self.serving)
    }

    fn needs_a_person(self) -> bool {
        !self.accepted && self.outcome.needs_a_person()
    }

    fn group(self) -> &'static str {
        if self.accepted {
            "accepted"
        } else if self.needs_a_person() {
            self.outcome.name()
        } else {
            "that come back"
        }
    }
}

impl Grid {
    pub fn of(forecast: &Forecast) -> Grid {
        let columns = forecast.nodes.len().min(COLUMNS);
        let link = |node: usize| NodeLink::new(&forecast.nodes[node].name);
        let mut all: Vec<_> = cells_by_line(forecast).into_iter().collect();
        for (_, cells) in &mut all {
            cells.sort();
        }
        all.sort_by_key(|(title, cells)| (!cells[0].needs_a_person(), title.is_a_workload, cells[0]));

        let mut lines = Vec::new();
        let mut shown: HashMap<_, usize> = HashMap::new();
        let mut left_out: BTreeMap<_, usize> = BTreeMap::new();
        for (title, cells) in all {
            let worst = cells[0];
            let limit = if worst.needs_a_person() { LINES_THAT_NEED_A_PERSON } else { OTHER_LINES };
            let shown = shown.entry((worst.group(), title.is_a_workload)).or_default();
            if *shown == limit {
                *left_out.entry(worst.group()).or_default() += 1;
                continue;
            }
            *shown += 1;
            let in_column = |column| cells.iter().find(|cell| cell.node == column).map(|cell| cell.badge());
            let elsewhere = cells.iter().find(|cell| cell.node >= columns);
            lines.push(GridLine {
                name: plain(title.name),
                kind: plain(title.kind),
                cells: (0..columns).map(in_column).collect(),
                elsewhere: elsewhere.map(|cell| (cell.badge(), link(cell.node))),
            });
        }
        let left_out: Vec<_> = left_out.iter().map(|(group, lines)| format!("{lines} {group}")).collect();
        Grid {
            nodes: (0..columns).map(link).collect(),
            lines,
            more_nodes: forecast.nodes.len() - columns,
            left_out: left_out.join(", "),
        }
    }
}

/// Every line that is returned has at least one cell.
fn cells_by_line(forecast: &Forecast) -> BTreeMap<Title, Vec<Cell>> {
    let places: HashMap<_, _> =
        forecast.nodes.iter().enumerate().map(|(place, impact)| (impact.name.as_str(), place)).collect();
    let cell = |node: &str, accepted, outcome, serving, seconds| {
        places.get(node).map(|&node| Cell { accepted, outcome, serving, seconds: Reverse(seconds), node })
    };
    let down = |accepted, downtime: &Downtime| {
        cell(&downtime.node, accepted, downtime.outcome, false, downtime.seconds)
    };
    let mut lines: BTreeMap<Title, Vec<Cell>> = BTreeMap::new();
    let mut put = |is_a_workload, name: String, kind: &str, cell: Option<Cell>| {
        if let Some(cell) = cell {
            lines.entry(Title { is_a_workload, name, kind: kind.into() }).or_default().push(cell);
        }
    };
    for impact in &forecast.nodes {
        if let Some(what) = impact.takes_down {
            put(false, what.into(), "platform", cell(&impact.name, false, Outcome::Stranded, false, None));
        }
    }
    for row in &forecast.platform {
        put(false, row.name.path(), row.role.name(), down(row.accepted, &row.downtime));
    }
    for row in &forecast.services {
        for host in &row.hosts {
            put(false, host.clone(), "host", down(row.accepted, &row.downtime));
        }
    }
    for row in forecast.rows().filter(|row| row.worst_pod.outcome != Outcome::PerNode) {
        let pod = &row.worst_pod;
        let cell = cell(&row.node, row.accepted, pod.outcome, row.serving, pod.seconds);
        put(true, row.workload().path(), &row.kind, cell);
    }
    lines
}
