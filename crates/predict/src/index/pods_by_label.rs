//! Finds Pods by their labels, without a walk over all of them.

use std::collections::HashMap;

use outlive_model::cluster::Pod;

pub type Label<'a> = (&'a str, &'a str);

/// By namespace and label. Under `None`, all of a namespace's Pods.
pub struct Labelled<'a>(HashMap<(&'a str, Option<Label<'a>>), Vec<usize>>);

impl<'a> Labelled<'a> {
    pub fn new(pods: impl Iterator<Item = &'a Pod>) -> Self {
        let mut all: HashMap<_, Vec<usize>> = HashMap::new();
        for (id, pod) in pods.enumerate() {
            for label in pod.labels().iter().map(Some).chain([None]) {
                all.entry((pod.namespace(), label)).or_default().push(id);
            }
        }
        Labelled(all)
    }

    /// The Pods of a namespace that might have all these labels, and few others.
    pub fn candidates(&self, namespace: &'a str, needed: impl IntoIterator<Item = Label<'a>>) -> &[usize] {
        let under = |label| self.0.get(&(namespace, label)).map_or(&[][..], Vec::as_slice);
        let narrowest = needed.into_iter().map(|label| under(Some(label))).min_by_key(|pods| pods.len());
        narrowest.unwrap_or_else(|| under(None))
    }
}
