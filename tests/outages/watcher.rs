//! Watches the Pods through an outage and says what became of each shape, using no code of outlive's.

use std::collections::BTreeMap;
use std::time::Duration;

use outlive_lab::is_serving;
use serde_json::Value;

use crate::layout::Layout;
use crate::objects::NEIGHBOURS;

/// This records what became of a shape's Pod on one victim. Times are seconds since the nodes stopped.
#[derive(Debug)]
pub struct ObservedPod {
    pub shape: String,
    pub node: String,
    pub outcome: &'static str,
    /// The first new Pod was Ready on a survivor at this time.
    pub replaced: Option<f64>,
    /// The last new Pod was Ready at this time.
    pub last_replaced: Option<f64>,
    /// The old Pod's object was removed at this time.
    pub removed: Option<f64>,
    /// Another replica was Ready throughout.
    pub serving: bool,
}

/// This records when one Pod object changed its state.
struct PodHistory {
    shape: String,
    node: String,
    original: bool,
    tied_to_node: bool,
    /// Its controller never stops trying to replace it.
    replicated: bool,
    ready: Option<f64>,
    unready: Option<f64>,
    evicted: Option<f64>,
    removed: Option<f64>,
}

pub struct PodWatcher<'a> {
    layout: &'a Layout,
    histories: BTreeMap<String, PodHistory>,
    last_look: f64,
    /// This is the longest time between two lists of the Pods.
    pub longest_gap: Duration,
}

impl<'a> PodWatcher<'a> {
    pub fn new(layout: &'a Layout, before: &[Value]) -> Self {
        let mut watcher =
            Self { layout, histories: BTreeMap::new(), last_look: 0.0, longest_gap: Duration::ZERO };
        watcher.look(before, 0.0);
        watcher.histories.values_mut().for_each(|history| history.original = true);
        watcher
    }

    pub fn look(&mut self, pods: &[Value], now: f64) {
        self.longest_gap = self.longest_gap.max(Duration::from_secs_f64(now - self.last_look));
        self.last_look = now;
        let pods = pods.iter().filter(|pod| pod["metadata"]["namespace"] != NEIGHBOURS);
        let pods: BTreeMap<_, _> = pods.map(|pod| (text(&pod["metadata"]["uid"]), pod)).collect();
        for (uid, pod) in &pods {
            self.histories.entry(uid.clone()).or_insert_with(|| PodHistory::new(pod)).update(pod, now);
        }
        for (_, history) in self.histories.iter_mut().filter(|(uid, _)| !pods.contains_key(*uid)) {
            for moment in [&mut history.unready, &mut history.evicted, &mut history.removed] {
                moment.get_or_insert(now);
            }
        }
    }

    pub fn observed_pods(&self, released: f64) -> Vec<ObservedPod> {
        let on_dead_nodes =
            self.histories.values().filter(|history| history.original && self.layout.dies(&history.node));
        let mut observed_pods: Vec<_> =
            on_dead_nodes.map(|history| self.observed(history, released)).collect();
        observed_pods.sort_by(|a, b| (&a.shape, &a.node).cmp(&(&b.shape, &b.node)));
        observed_pods
    }

    fn observed(&self, old: &PodHistory, released: f64) -> ObservedPod {
        let same_shape = || self.histories.values().filter(|history| history.shape == old.shape);
        let elsewhere = || same_shape().filter(|history| !self.layout.dies(&history.node));
        let replacements =
            || elsewhere().filter(|history| !history.original).filter_map(|history| history.ready);
        let replaced = replacements().reduce(f64::min);
        let outcome = match replaced {
            Some(time) if time < released => "recovers",
            Some(_) => "stuck",
            None if old.tied_to_node && old.evicted.is_none_or(|time| time >= released) => "per-node",
            None if old.removed.is_some()
                && !old.replicated
                && same_shape().all(|history| history.original) =>
            {
                "lost"
            }
            None => "stranded",
        };
        ObservedPod {
            shape: old.shape.clone(),
            node: old.node.clone(),
            outcome,
            replaced,
            last_replaced: replacements().reduce(f64::max),
            removed: old.removed,
            serving: elsewhere().any(|history| history.original && history.unready.is_none()),
        }
    }
}

impl PodHistory {
    fn new(pod: &Value) -> Self {
        let metadata = &pod["metadata"];
        Self {
            shape: text(&metadata["namespace"]),
            node: String::new(),
            original: false,
            tied_to_node: metadata["ownerReferences"][0]["kind"] == "DaemonSet"
                || metadata["annotations"]["kubernetes.io/config.mirror"].is_string(),
            replicated: metadata["ownerReferences"][0]["kind"] == "ReplicaSet",
            ready: None,
            unready: None,
            evicted: None,
            removed: None,
        }
    }

    fn update(&mut self, pod: &Value, now: f64) {
        self.node = text(&pod["spec"]["nodeName"]);
        if is_serving(pod) {
            self.ready.get_or_insert(now);
        } else if self.ready.is_some() {
            self.unready.get_or_insert(now);
        }
        if pod["metadata"]["deletionTimestamp"].is_string() {
            self.evicted.get_or_insert(now);
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
