//! Finds Pods by their labels, without a walk over all of them.

use std::collections::HashMap;

use outlive_model::cluster::Pod;

pub type Label<'a> = (&'a str, &'a str);

/// The key is a namespace and a label. The label `None` holds all Pods of the namespace.
pub struct PodsByLabel<'a>(HashMap<(&'a str, Option<Label<'a>>), Vec<usize>>);

impl<'a> PodsByLabel<'a> {
    pub fn new(pods: impl Iterator<Item = &'a Pod>) -> Self {
        let mut all: HashMap<_, Vec<usize>> = HashMap::new();
        for (id, pod) in pods.enumerate() {
            for label in pod.labels().iter().map(Some).chain([None]) {
                all.entry((pod.namespace(), label)).or_default().push(id);
            }
        }
        PodsByLabel(all)
    }

    /// Returns the namespace's Pods that have the rarest of these labels. The caller checks the other labels.
    pub fn candidates(&self, namespace: &'a str, needed: impl IntoIterator<Item = Label<'a>>) -> &[usize] {
        let under = |label| self.0.get(&(namespace, label)).map_or(&[][..], Vec::as_slice);
        let narrowest = needed.into_iter().map(|label| under(Some(label))).min_by_key(|pods| pods.len());
        narrowest.unwrap_or_else(|| under(None))
    }
}
