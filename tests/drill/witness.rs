//! Watches the Pods through an outage and says what became of each shape, using no code of outlive's.

use std::collections::BTreeMap;
use std::time::Duration;

use outlive_lab::is_serving;
use serde_json::Value;

use crate::layout::Layout;
use crate::objects::NEIGHBOURS;

/// What became of a shape's Pod on one victim. Times are seconds since the nodes went silent.
#[derive(Debug)]
pub struct Fate {
    pub shape: String,
    pub node: String,
    pub outcome: &'static str,
    /// When the first new Pod was ready on a survivor.
    pub replaced: Option<f64>,
    /// When the last one was.
    pub last_replaced: Option<f64>,
    /// When the old Pod's object went.
    pub removed: Option<f64>,
    /// Whether another replica was ready throughout.
    pub serving: bool,
}

/// The life of one Pod object.
struct Life {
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

pub struct Witness<'a> {
    layout: &'a Layout,
    lives: BTreeMap<String, Life>,
    last_look: f64,
    /// The longest time between two looks.
    pub longest_gap: Duration,
}

impl<'a> Witness<'a> {
    pub fn new(layout: &'a Layout, before: &[Value]) -> Self {
        let mut witness =
            Self { layout, lives: BTreeMap::new(), last_look: 0.0, longest_gap: Duration::ZERO };
        witness.look(before, 0.0);
        witness.lives.values_mut().for_each(|life| life.original = true);
        witness
    }

    pub fn look(&mut self, pods: &[Value], now: f64) {
        self.longest_gap = self.longest_gap.max(Duration::from_secs_f64(now - self.last_look));
        self.last_look = now;
        let pods = pods.iter().filter(|pod| pod["metadata"]["namespace"] != NEIGHBOURS);
        let pods: BTreeMap<_, _> = pods.map(|pod| (text(&pod["metadata"]["uid"]), pod)).collect();
        for (uid, pod) in &pods {
            self.lives.entry(uid.clone()).or_insert_with(|| Life::new(pod)).update(pod, now);
        }
        for (_, life) in self.lives.iter_mut().filter(|(uid, _)| !pods.contains_key(*uid)) {
            for moment in [&mut life.unready, &mut life.evicted, &mut life.removed] {
                moment.get_or_insert(now);
            }
        }
    }

    pub fn fates(&self, released: f64) -> Vec<Fate> {
        let doomed = self.lives.values().filter(|life| life.original && self.layout.dies(&life.node));
        let mut fates: Vec<_> = doomed.map(|life| self.fate(life, released)).collect();
        fates.sort_by(|a, b| (&a.shape, &a.node).cmp(&(&b.shape, &b.node)));
        fates
    }

    fn fate(&self, old: &Life, released: f64) -> Fate {
        let kin = || self.lives.values().filter(|life| life.shape == old.shape);
        let elsewhere = || kin().filter(|life| !self.layout.dies(&life.node));
        let replacements = || elsewhere().filter(|life| !life.original).filter_map(|life| life.ready);
        let replaced = replacements().reduce(f64::min);
        let outcome = match replaced {
            Some(time) if time < released => "recovers",
            Some(_) => "stuck",
            None if old.tied_to_node && old.evicted.is_none_or(|time| time >= released) => "per-node",
            None if old.removed.is_some() && !old.replicated && kin().all(|life| life.original) => "lost",
            None => "stranded",
        };
        Fate {
            shape: old.shape.clone(),
            node: old.node.clone(),
            outcome,
            replaced,
            last_replaced: replacements().reduce(f64::max),
            removed: old.removed,
            serving: elsewhere().any(|life| life.original && life.unready.is_none()),
        }
    }
}

impl Life {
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
