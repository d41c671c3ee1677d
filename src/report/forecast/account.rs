//! Gives the one account of a node's outage that `why`, the page and the messages all tell.

mod fencing;
mod impact;
mod next_step;

use jiff::Timestamp;
use outlive_model::object::node::Node;
use outlive_predict::ongoing::control_plane_warning;
use outlive_predict::{ClusterIndex, Forecast, Timers};
use outlive_recover::fence::status::overview::FencerOverview;

pub use self::fencing::FENCER_MARGIN_SECONDS;
use self::fencing::Fencing;
use self::impact::Impact;
pub use self::impact::name_list;
use crate::monitor::decide::drills::drill_that_goes_as_planned;
use crate::monitor::decide::outage_events::is_in_an_outage;
use crate::monitor::silent_nodes::still_shows_ready;

#[derive(Debug, Clone, PartialEq)]
pub struct OutageAccount {
    pub node: String,
    /// An estimate of the time of the node's last heartbeat.
    pub began: Timestamp,
    /// This sentence says what happened to the node, and when.
    pub happened: String,
    /// Every host that is unreachable now, and that no owner has accepted.
    pub hosts: Vec<String>,
    /// These sentences say what is down, and for how long.
    pub impact: String,
    /// This sentence says what outlive did, or what it is about to do and when.
    pub action: Option<String>,
    /// The seconds until the fencer is expected to release the node.
    pub release_in: Option<i64>,
    /// Something that is not accepted stays down without a person, or data is at risk.
    pub must_act_now: bool,
    /// The names of what needs a person now.
    pub stays_down: Vec<String>,
    /// This sentence says what a person must do now. If there is a `command`, it leads up to that.
    pub next: Option<String>,
    pub command: Option<String>,
    /// These sentences say what can wait until the morning.
    pub later: Vec<String>,
    /// Every workload and host that is not accepted is back, although the node may still be down.
    pub is_over: bool,
    /// outlive cannot tell whether something comes back, and a release may still bring it back.
    pub is_too_early_to_tell: bool,
    /// The node has stopped sending heartbeats, and Kubernetes has not marked it yet.
    pub still_shows_ready: bool,
    /// The outage is a drill that goes as planned, so nobody is called before this time.
    pub drill_until: Option<Timestamp>,
    another_node_needs_a_person: bool,
}

impl OutageAccount {
    /// Returns an account for each node in an outage, which a drained node is not. `outage` is the forecast of `ongoing::why`.
    pub fn all(
        index: &ClusterIndex,
        outage: &Forecast,
        fencer: Option<&FencerOverview>,
        timers: Timers,
        now: Timestamp,
    ) -> Vec<OutageAccount> {
        let mut accounts = Vec::new();
        for node in outage.nodes.iter().filter_map(|impact| index.cluster.node(&impact.name)) {
            if is_in_an_outage(node, index, outage, now) {
                accounts.push(OutageAccount::alone(node.name(), index, outage, fencer, timers, now));
            }
        }
        let is_a_person_needed =
            accounts.iter().any(|account| account.must_act_now) || is_needed_elsewhere(index, outage);
        for account in &mut accounts {
            account.another_node_needs_a_person = is_a_person_needed;
        }
        accounts
    }

    /// Returns the account of one node, which may be Ready again, or deleted.
    pub fn of(
        node: &str,
        index: &ClusterIndex,
        outage: &Forecast,
        fencer: Option<&FencerOverview>,
        timers: Timers,
        now: Timestamp,
    ) -> OutageAccount {
        let all = OutageAccount::all(index, outage, fencer, timers, now);
        if let Some(account) = all.iter().find(|account| account.node == node) {
            return account.clone();
        }
        let account = OutageAccount::alone(node, index, outage, fencer, timers, now);
        let another_node_needs_a_person =
            all.iter().any(|other| other.must_act_now) || is_needed_elsewhere(index, outage);
        OutageAccount { another_node_needs_a_person, ..account }
    }

    fn alone(
        name: &str,
        index: &ClusterIndex,
        outage: &Forecast,
        fencer: Option<&FencerOverview>,
        timers: Timers,
        now: Timestamp,
    ) -> OutageAccount {
        let forecast = outage.for_node(name);
        let node = index.cluster.node(name);
        let fencing = Fencing::of(name, index, &forecast, fencer, timers, now);
        let mut impact = Impact::of(&forecast, &fencing);
        if !index.cluster.nodes.iter().any(Node::is_ready) {
            impact.note_that_no_node_is_ready();
        }
        let stays_down = impact.stays_down();
        let drill = drill_that_goes_as_planned(name, index.cluster, fencer, now);
        let needs_a_person = !stays_down.is_empty();
        let must_act_now = needs_a_person && drill.is_none();
        let step = needs_a_person.then(|| next_step::of(name, &forecast, &impact));

        let mut later = Vec::new();
        if let Some(drill) = &drill {
            let until = time_of_day(drill.until, now);
            later.push(format!("Whatever is still down at {until} is a real outage."));
        } else if let Some(node) = node.filter(|node| !node.is_ready()) {
            later.push(bring_back(node, &fencing));
            if control_plane_warning(index).is_some() {
                later.push("Until then, do not reboot another server.".into());
            }
        } else if node.is_some_and(|node| node.is_released() && !node.is_released_by_the_fencer()) {
            later.push(format!("Take {name} back into service: outlive release {name} --undo"));
        }
        OutageAccount {
            node: name.into(),
            began: fencing.silent_since,
            happened: happened(name, node, &fencing),
            hosts: impact.hosts(),
            impact: impact.sentences().join(" "),
            action: fencing.sentence(name, needs_a_person),
            release_in: fencing.release_in(),
            must_act_now,
            stays_down,
            next: step.as_ref().map(|step| step.text.clone()),
            command: step.map(|step| step.command),
            later,
            is_over: impact.is_over(),
            is_too_early_to_tell: impact.is_too_early_to_tell(),
            still_shows_ready: node.is_some_and(still_shows_ready),
            drill_until: drill.map(|drill| drill.until),
            another_node_needs_a_person: false,
        }
    }

    /// Says whether to get up.
    pub fn verdict(&self) -> &'static str {
        if self.must_act_now {
            "You must act now."
        } else if self.another_node_needs_a_person {
            "This node does not need you now, but another node does."
        } else if self.drill_until.is_some() {
            "This is a drill. No need to get up."
        } else if self.is_too_early_to_tell {
            "It is too early to tell whether you must act."
        } else {
            "No need to get up."
        }
    }

    /// Returns the verdict, and then what to do now or later.
    pub fn advice(&self) -> Vec<String> {
        let mut lines = vec![self.verdict().to_owned()];
        if let Some(next) = &self.next {
            lines[0] += &format!(" {next}");
        }
        lines.extend(self.command.iter().map(|command| format!("Run: {command}")));
        if !self.must_act_now
            && let Some((first, rest)) = self.later.split_first()
        {
            lines.push([&[format!("Later: {}", lower_case_start(first))], rest].concat().join(" "));
        }
        lines
    }

    /// Returns the whole account.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.happened.clone()];
        lines.extend(self.action.clone());
        lines.push(self.impact.clone());
        lines.extend(self.advice());
        lines
    }
}

/// Returns a time such as `03:12 UTC`. An earlier day is named too.
pub fn time_of_day(time: Timestamp, now: Timestamp) -> String {
    const HALF_A_DAY: i64 = 12 * 3600;
    let is_recent = now.duration_since(time).as_secs() < HALF_A_DAY;
    time.strftime(if is_recent { "%H:%M UTC" } else { "%Y-%m-%d %H:%M UTC" }).to_string()
}

/// Says whether a person is needed for a node that is not down: a deleted one, or one that ran through its release.
fn is_needed_elsewhere(index: &ClusterIndex, outage: &Forecast) -> bool {
    let cluster = index.cluster;
    let waits_for_a_deleted_node = outage.unaccepted_rows().any(|row| {
        row.worst_pod.outcome.needs_a_person()
            && !row.has_another_replica()
            && cluster.node(&row.node).is_none()
    });
    waits_for_a_deleted_node
        || cluster.nodes.iter().any(|node| node.is_released() && node.never_off_warning().is_some())
}

pub fn stopped_but_shows_ready(name: &str) -> String {
    format!("{name} has stopped sending heartbeats, though it still shows Ready")
}

fn happened(name: &str, node: Option<&Node>, fencing: &Fencing) -> String {
    let time = time_of_day(fencing.silent_since, fencing.now);
    match node {
        None => format!("The Node {name} is deleted."),
        Some(node) if node.is_ready() => format!("{name} is Ready again."),
        Some(_) if fencing.has_lost_power() => format!("{name} lost power at {time}."),
        Some(node) if still_shows_ready(node) => format!("{}.", stopped_but_shows_ready(name)),
        Some(_) => format!("{name} is down since {time}."),
    }
}

fn bring_back(node: &Node, fencing: &Fencing) -> String {
    let name = node.name();
    let step = if fencing.has_lost_power() {
        format!("Switch {name} on")
    } else {
        format!("Bring {name} back, if it does not return by itself")
    };
    if node.is_released() && !node.is_released_by_the_fencer() {
        return format!("{step}, and then run \"outlive release {name} --undo\".");
    }
    step + "."
}

fn lower_case_start(sentence: &str) -> String {
    let mut characters = sentence.chars();
    characters.next().into_iter().flat_map(char::to_lowercase).chain(characters).collect()
}

fn upper_case_start(sentence: &str) -> String {
    let mut characters = sentence.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
