//! Plays the CSI attacher: it attaches whatever the controller manager asks for.

use anyhow::Result;
use serde_json::json;

use super::text;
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
        if attachment["spec"]["attacher"] == CSI_DRIVER && attachment["status"]["attached"] != true {
            let name = text(&attachment["metadata"]["name"]);
            api.patch(&format!("{ATTACHMENTS}/{name}/status"), &json!({"status": {"attached": true}}))?;
        }
    }
    Ok(())
}
