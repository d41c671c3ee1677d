//! Plays the CSI attacher: it attaches a volume to any node whose CSINode lists the volume's driver.

use anyhow::Result;
use serde_json::{Value, json};

use super::{items, text};
use crate::Client;

/// Simulated nodes can attach the PersistentVolumes of this driver.
pub const CSI_DRIVER: &str = "disk.lab.example";

const ATTACHMENTS: &str = "/apis/storage.k8s.io/v1/volumeattachments";

pub(super) fn register(api: &Client) -> Result<()> {
    let driver = json!({"metadata": {"name": CSI_DRIVER}, "spec": {"attachRequired": true}});
    api.post("/apis/storage.k8s.io/v1/csidrivers", &driver)?.text().map(drop)
}

pub(super) fn attach(api: &Client) -> Result<()> {
    for attachment in api.list(ATTACHMENTS)? {
        if attachment["status"]["attached"] != true && node_runs_the_driver(api, &attachment["spec"])? {
            let name = text(&attachment["metadata"]["name"]);
            api.patch(&format!("{ATTACHMENTS}/{name}/status"), &json!({"status": {"attached": true}}))?;
        }
    }
    Ok(())
}

fn node_runs_the_driver(api: &Client, attachment: &Value) -> Result<bool> {
    let nodes = api.list("/apis/storage.k8s.io/v1/csinodes")?;
    let node = nodes.iter().filter(|node| node["metadata"]["name"] == attachment["nodeName"]);
    let mut drivers = node.flat_map(|node| items(&node["spec"]["drivers"]));
    Ok(drivers.any(|driver| driver["name"] == attachment["attacher"]))
}
