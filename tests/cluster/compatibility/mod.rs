//! Holds today's product to the interface of the release, which `interface.yaml` records.
//!
//! The rewritten Deployment is tested in `rewrite/from_the_release.rs`, and the upgrade of the release's manifests in
//! the tests of `certs-job`.

mod command_line;
mod installation;
mod stored;

use serde::de::DeserializeOwned;
use serde_json::Value;

/// One part of the record, by a path such as `/routes/probes`.
pub fn released<T: DeserializeOwned>(path: &str) -> T {
    let interface: Value = serde_saphyr::from_str(include_str!("interface.yaml")).unwrap();
    let part = interface.pointer(path).unwrap_or_else(|| panic!("interface.yaml has no {path}"));
    serde_json::from_value(part.clone()).unwrap()
}
