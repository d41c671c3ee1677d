//! Stores values by namespace and name.

use std::collections::{BTreeMap, HashMap};

/// An object without a namespace is stored under the empty namespace.
#[derive(Debug, Clone)]
pub struct Table<T>(HashMap<Box<str>, BTreeMap<Box<str>, T>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table(HashMap::new())
    }
}

impl<T> Table<T> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&T> {
        self.0.get(namespace)?.get(name)
    }

    pub fn get_mut(&mut self, namespace: &str, name: &str) -> Option<&mut T> {
        self.0.get_mut(namespace)?.get_mut(name)
    }

    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.0.contains_key(namespace)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Stores the value. `None` removes the entry.
    pub fn set(&mut self, namespace: &str, name: &str, value: Option<T>) {
        if let Some(value) = value {
            self.0.entry(namespace.into()).or_default().insert(name.into(), value);
        } else if let Some(names) = self.0.get_mut(namespace) {
            names.remove(name);
            if names.is_empty() {
                self.0.remove(namespace);
            }
        }
    }

    /// `keep` gets the namespace and the name of each entry.
    pub fn retain(&mut self, keep: impl Fn(&str, &str) -> bool) {
        for (namespace, names) in &mut self.0 {
            names.retain(|name, _| keep(namespace, name));
        }
        self.0.retain(|_, names| !names.is_empty());
    }

    /// Converts each value without copying it, and drops those that give `None`.
    pub fn filter_map<U>(self, convert: impl Fn(T) -> Option<U>) -> Table<U> {
        let mut converted = Table::default();
        for (namespace, names) in self.0 {
            for (name, value) in names {
                converted.set(&namespace, &name, convert(value));
            }
        }
        converted
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &T)> {
        self.0.iter().flat_map(|(namespace, names)| {
            names.iter().map(move |(name, value)| (&**namespace, &**name, value))
        })
    }

    /// Returns one namespace's entries, sorted by name.
    pub fn within<'a>(&'a self, namespace: &str) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, T> {
        self.0.get(namespace).into_iter().flatten().map(|(name, value)| (&**name, value))
    }
}
