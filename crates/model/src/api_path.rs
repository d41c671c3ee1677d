//! Builds the paths at which the API server serves each kind.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::ObjectKind;

/// A namespace comes from a request or a command line, and must stay one part of a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// The path of one object. The name is a separate field, so that kube can check and escape it.
pub struct ObjectPath {
    pub collection: String,
    pub name: String,
}

impl ObjectPath {
    pub fn new(collection: &str, name: &str) -> ObjectPath {
        ObjectPath { collection: collection.into(), name: name.into() }
    }
}

impl ObjectKind {
    /// Returns the path of the collection. An empty namespace means all namespaces.
    pub fn path(self, namespace: &str) -> String {
        let group = format!("{}/{}", self.api_root(), self.api_version());
        if self.is_namespaced() && !namespace.is_empty() {
            format!("{group}/namespaces/{}/{}", utf8_percent_encode(namespace, RESERVED), self.plural())
        } else {
            format!("{group}/{}", self.plural())
        }
    }

    pub fn object_path(self, namespace: &str, name: &str) -> ObjectPath {
        ObjectPath::new(&self.path(namespace), name)
    }

    /// Returns the path of the discovery document for the kind's API group.
    pub fn group_path(self) -> ObjectPath {
        match self.api_version().split_once('/') {
            Some((group, version)) => ObjectPath::new(&format!("/apis/{group}"), version),
            None => ObjectPath::new("/api", self.api_version()),
        }
    }

    fn api_root(self) -> &'static str {
        if self.api_version().contains('/') { "/apis" } else { "/api" }
    }
}
