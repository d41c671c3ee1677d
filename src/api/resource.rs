//! Where the API server serves each kind.

use crate::model::ObjectKind;

impl ObjectKind {
    /// The collection's path; with an empty namespace, across all of them.
    pub fn path(self, namespace: &str) -> String {
        let root = if self.api_version().contains('/') { "apis" } else { "api" };
        match self.is_namespaced() && !namespace.is_empty() {
            true => {
                format!("/{root}/{}/namespaces/{}/{}", self.api_version(), escape(namespace), self.plural())
            }
            false => format!("/{root}/{}/{}", self.api_version(), self.plural()),
        }
    }

    pub fn object_path(self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.path(namespace), escape(name))
    }
}

/// Names come from requests and command lines, and must stay one part of a URL.
pub fn escape(text: &str) -> impl std::fmt::Display {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}
