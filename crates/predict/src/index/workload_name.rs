//! Names a workload in a forecast.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadName {
    /// The namespace is empty for a Node.
    pub namespace: String,
    pub name: String,
    pub kind: String,
}

impl WorkloadName {
    /// Returns a name such as `shop/web`.
    pub fn path(&self) -> String {
        if self.namespace.is_empty() {
            self.name.clone()
        } else {
            format!("{}/{}", self.namespace, self.name)
        }
    }
}

/// Writes a name such as `Deployment shop/web`.
impl fmt::Display for WorkloadName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.kind, self.path())
    }
}
