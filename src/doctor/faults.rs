//! Finds what is wrong before any node dies, and what outlive could not read.

use std::collections::BTreeMap;

use outlive_model::ObjectKind;
use outlive_model::object::node::Node;
use outlive_model::on_node_loss::OnNodeLoss;
use outlive_model::text::{count, few};
use outlive_model::vendors;
use outlive_recover::fence::status::overview::FencerOverview;
use outlive_recover::fence::status::report::{NodeState, WatchdogReport};

use super::fix::{Fix, FixKind, command};
use super::{Site, drills, fencing};

/// Each fault has a fix.
#[derive(Default)]
pub struct Faults {
    pub known: Vec<String>,
    pub unknown: Vec<String>,
    pub fixes: Vec<Fix>,
    /// The forecast is not that of the site on an ordinary day, so advice that is taken from it would be wrong.
    pub distort_the_forecast: bool,
}

impl Faults {
    pub fn of(site: &Site) -> Faults {
        let mut faults = Faults::default();
        faults.check_reading(site);
        faults.check_nodes(site);
        faults.check_webhook(site);
        if !faults.distort_the_forecast {
            faults.check_workloads(site);
        }
        if let Some(fencer) = site.fencer
            && fencing::is_relied_on(site)
            && !faults.distort_the_forecast
        {
            faults.check_fencer(fencer);
        }
        for (fault, fix) in drills::failures(site.index.cluster, site.within_seconds) {
            faults.add(fault, fix);
        }
        faults
    }

    fn add(&mut self, fault: String, fix: Fix) {
        self.known.push(fault);
        self.fixes.push(fix);
    }

    fn check_reading(&mut self, site: &Site) {
        let cluster = site.index.cluster;
        if !cluster.unread.is_empty() {
            self.distort_the_forecast = true;
            self.unknown.extend(cluster.unread.iter().map(ToString::to_string));
            let kinds: Vec<_> = cluster.unread.iter().map(|each| each.kind.resource().to_string()).collect();
            let text =
                format!("Get permission to list {}. The ClusterRole outlive-reader has it.", few(&kinds));
            self.fixes.push(Fix::new(FixKind::GrantAccess, text, None));
        } else if cluster.nodes.is_empty() {
            self.unknown.push("the cluster has no nodes".into());
            self.fixes.push(Fix::new(FixKind::AddServers, "Join the nodes to the cluster.", None));
        }
        if site.losses.doubtful_volumes > 0 {
            let volumes = count(site.losses.doubtful_volumes, "volume");
            self.unknown.push(format!("{volumes} may have no replica on a second node"));
            let text = format!("Let outlive read {}, to find the replicas.", vendors::replica_resources());
            self.fixes.push(Fix::new(FixKind::GrantAccess, text, None));
        }
    }

    /// Every real cluster has Services and Namespaces, and replicas for its replicated volumes. A dump without them
    /// can show that a site is not ready, but never that it is.
    pub fn check_that_the_dump_is_whole(&mut self, site: &Site) {
        let is_needed = |&kind: &ObjectKind| {
            matches!(kind, ObjectKind::Service | ObjectKind::Namespace)
                || vendors::replica_kinds().any(|each| each == kind)
        };
        let lacking = site.losses.missing.iter().copied().filter(is_needed);
        let kinds: Vec<_> = lacking.map(ObjectKind::resource).collect();
        if !kinds.is_empty() {
            self.unknown
                .push(format!("the dump is incomplete, because it has no {}", kinds.join(" and no ")));
            let text = format!(
                "Make the dump again, with {}. outlive what-if --help shows how.",
                kinds.join(" and ")
            );
            self.fixes.push(Fix::new(FixKind::GrantAccess, text, None));
        }
    }

    fn check_nodes(&mut self, site: &Site) {
        let nodes = &site.index.cluster.nodes;
        let reports = site.fencer.map(FencerOverview::nodes).unwrap_or_default();
        // The fencer notices a dead node about half a minute before Kubernetes does.
        let is_silent =
            |node: &Node| reports.get(node.name()).is_some_and(|each| each.phase == NodeState::Silent);
        let down: Vec<_> =
            nodes.iter().filter(|node| !node.is_ready() || is_silent(node)).map(Node::name).collect();
        if !down.is_empty() {
            self.distort_the_forecast = true;
            let names = few(&down);
            let text = format!("Bring {names} back. To see what is stuck until then, run outlive why.");
            let verb = if down.len() == 1 { "is" } else { "are" };
            self.add(format!("{names} {verb} down"), Fix::new(FixKind::BringBack, text, None));
        }
        for node in nodes.iter().filter(|node| node.is_ready() && node.is_released()) {
            self.distort_the_forecast = true;
            self.add(format!("{} is still out of service", node.name()), take_back(node));
        }
    }

    /// A workload that runs on no node is in no node's forecast.
    fn check_workloads(&mut self, site: &Site) {
        let index = site.index;
        let mut down = BTreeMap::new();
        for (id, pod) in index.cluster.all_pods().enumerate() {
            let should_serve = !pod.is_terminating()
                && !pod.spec().runs_once()
                && !pod.belongs_to_its_node()
                && index.cluster.on_node_loss(pod) != Some(OnNodeLoss::Accept);
            if pod.unschedulable
                && should_serve
                && index.siblings(id).iter().all(|&each| index.node_of[each].is_none())
            {
                down.insert(index.name_of(id).path(), pod);
            }
        }
        for (name, pod) in down {
            let text = format!(
                "Make room for {name}, or change what it asks of a node. The Events of its Pod say why none fits."
            );
            let describe = command("kubectl -n {} describe pod {}", &[pod.namespace(), pod.name()]);
            let fix = Fix::new(FixKind::ChangeWorkload, text, describe);
            self.add(format!("{name} is down, because no node takes its Pods"), fix);
        }
    }

    fn check_webhook(&mut self, site: &Site) {
        let problems = site.webhook.problems(site.index.cluster);
        for problem in &problems {
            let fix = Fix::new(FixKind::RepairWebhook, format!("Repair the webhook: {problem}"), None);
            self.fixes.push(fix);
        }
        if !problems.is_empty() {
            self.known.push("outlive's webhook does not work as it should".into());
        }
        let facts = site.index.cluster.facts();
        let registrations = ObjectKind::MutatingWebhookConfiguration;
        let is_absent =
            facts.installation.is_none() && site.losses.unchecked().all(|kind| kind != registrations);
        if is_absent && facts.namespaces.within("").any(|(name, _)| facts.is_at_enforce(name)) {
            self.add("outlive's webhook is not installed, so new Pods are not tuned".into(), Fix::install());
        }
    }

    fn check_fencer(&mut self, fencer: &FencerOverview) {
        for problem in &fencer.problems {
            self.add("the fencer has a problem".into(), fencing::repair(problem));
        }
        for (name, node) in fencer.nodes() {
            if !node.has_a_device() || node.phase == NodeState::Missing {
                continue;
            }
            if let Some(fix) = fencing::resume(fencer, name) {
                self.add(format!("the fencing of {name} is paused"), fix);
                continue;
            }
            if let Some(fix) = fencing::first_test(name, &node) {
                self.add(format!("the fencing of {name} is not tested"), fix);
                continue;
            }
            let no_release = node.no_release.as_ref().filter(|reason| !reason.is_no_fault());
            if let Some(reason) = no_release.or(node.watchdog.as_ref().and_then(WatchdogReport::fault)) {
                let text = format!("Repair the fencing of {name}: {}.", reason.text);
                self.add(
                    format!("the fencing of {name} does not work"),
                    Fix::new(FixKind::RepairFencer, text, None),
                );
            }
        }
        self.known.dedup();
    }
}

fn take_back(node: &Node) -> Fix {
    let name = node.name();
    let text =
        format!("Take {name} back. It is Ready again, but nothing runs there until its taint is removed.");
    let undo = command("outlive release {} --undo", &[name]);
    match node.never_off_warning() {
        Some(warning) => Fix::new(FixKind::TakeBack, format!("{text} {warning}."), undo),
        None if node.is_released_by_the_fencer() => {
            let text = format!(
                "{text} The fencer does that once the node has stayed Ready: see outlive fence status."
            );
            Fix::new(FixKind::TakeBack, text, None)
        }
        None => Fix::new(FixKind::TakeBack, text, undo),
    }
}
