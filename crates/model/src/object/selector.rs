//! Declares label selectors and node selectors, and decides what they match.

use super::List;
use super::meta::{Labels, Meta};

fields! {
    pub struct LabelSelector {
        pub match_labels: Labels,
        pub match_expressions: List<Requirement>,
    }

    pub struct Requirement {
        pub key: String,
        pub operator: String,
        pub values: List<String>,
    }

    /// A node matches when it meets any one term.
    pub struct NodeSelector {
        pub node_selector_terms: List<NodeTerm>,
    }

    pub struct NodeTerm {
        pub match_expressions: List<Requirement>,
        pub match_fields: List<Requirement>,
    }
}

impl LabelSelector {
    pub fn is_empty(&self) -> bool {
        *self == LabelSelector::default()
    }

    /// Returns the labels that every matching object must have.
    pub fn needed_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let single =
            self.match_expressions.iter().filter(|each| each.operator == "In" && each.values.len() == 1);
        self.match_labels.iter().chain(single.map(|each| (each.key.as_str(), each.values[0].as_str())))
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        labels.has_all(&self.match_labels)
            && self.match_expressions.iter().all(|each| each.admits(labels.get(&each.key)))
    }
}

/// The API server gives every namespace this label.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

impl LabelSelector {
    /// Returns `None` if the answer depends on labels that are not known.
    pub fn matches_namespace(&self, name: &str, labels: Option<&Labels>) -> Option<bool> {
        let is_known = |key: &str| key == NAMESPACE_NAME || labels.is_some();
        let value_of = |key: &str| if key == NAMESPACE_NAME { Some(name) } else { labels?.get(key) };
        let mut needs_unknown_labels = false;
        for (key, value) in self.match_labels.iter() {
            if !is_known(key) {
                needs_unknown_labels = true;
            } else if value_of(key) != Some(value) {
                return Some(false);
            }
        }
        for requirement in self.match_expressions.iter() {
            if !is_known(&requirement.key) {
                needs_unknown_labels = true;
            } else if !requirement.admits(value_of(&requirement.key)) {
                return Some(false);
            }
        }
        if needs_unknown_labels { None } else { Some(true) }
    }
}

impl Requirement {
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = value.is_some_and(|value| self.values.has(value));
        let compared = || Some(value?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator.as_str() {
            "In" => listed,
            "NotIn" => !listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => compared().is_some_and(|order| order.is_gt()),
            "Lt" => compared().is_some_and(|order| order.is_lt()),
            _ => false,
        }
    }
}

/// Returns whether a label differs on every node. That holds for the hostname, and for node-local CSI drivers' labels.
pub fn names_one_node(key: &str) -> bool {
    matches!(
        key,
        "kubernetes.io/hostname"
            | "metadata.name"
            | "k3s.io/hostname"
            | "openebs.io/nodename"
            | "openebs.io/nodeid"
            | "topology.topolvm.io/node"
            | "topology.topolvm.cybozu.com/node"
            | "topology.hostpath.csi/node"
            | "directpv.min.io/node"
    )
}

/// Works like [`names_one_node`], but for the topology that a storage driver writes. Each node-local driver has its own
/// key, such as `org.democratic-csi.topology/node`. In a Pod's selector, such a label may name a group of nodes.
pub fn is_node_topology(key: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key).replace(['-', '_'], "").to_lowercase();
    names_one_node(key) || matches!(name.as_str(), "node" | "nodename" | "nodeid" | "host" | "hostname")
}

impl NodeSelector {
    /// An empty term matches no node.
    pub fn matches(&self, node: &Meta) -> bool {
        self.node_selector_terms.iter().filter(|term| **term != NodeTerm::default()).any(|term| {
            term.match_expressions.iter().all(|each| each.admits(node.labels.get(&each.key)))
                && term.match_fields.iter().all(|each| each.admits(Some(&node.name)))
        })
    }

    /// Returns the node if every term allows only that one. `is_unique` says which labels differ on every node.
    pub fn only_node(&self, is_unique: fn(&str) -> bool) -> Option<&str> {
        let (first_term, other_terms) = self.node_selector_terms.split_first()?;
        let node = first_term.only_node(is_unique)?;
        if other_terms.iter().all(|term| term.only_node(is_unique) == Some(node)) { Some(node) } else { None }
    }
}

impl NodeTerm {
    fn only_node(&self, is_unique: fn(&str) -> bool) -> Option<&str> {
        self.match_expressions.iter().chain(&*self.match_fields).find_map(|each| match &*each.values {
            [node] if each.operator == "In" && is_unique(&each.key) => Some(node.as_str()),
            _ => None,
        })
    }
}
