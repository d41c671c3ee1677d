//! Works out which disks must be attached before a Pod can start.

use anyhow::Result;
use serde_json::Value;

use super::{items, text};
use crate::Client;

#[derive(Default)]
pub(super) struct Storage {
    claims: Vec<Value>,
    volumes: Vec<Value>,
    drivers: Vec<Value>,
}

impl Storage {
    pub fn read(api: &Client, pods: &[Value]) -> Result<Self> {
        if pods.iter().all(|pod| claim_names(pod).next().is_none()) {
            return Ok(Self::default());
        }
        Ok(Self {
            claims: api.list("/api/v1/persistentvolumeclaims")?,
            volumes: api.list("/api/v1/persistentvolumes")?,
            drivers: api.list("/apis/storage.k8s.io/v1/csidrivers")?,
        })
    }

    /// Returns the Pod's disks as a Node's status names them, or `None` while a claim is unbound.
    pub fn disks(&self, pod: &Value) -> Option<Vec<String>> {
        let mut disks = Vec::new();
        for name in claim_names(pod) {
            let claim = self.claims.iter().find(|claim| {
                claim["metadata"]["name"] == name
                    && claim["metadata"]["namespace"] == pod["metadata"]["namespace"]
            })?;
            let source = &named(&self.volumes, &claim["spec"]["volumeName"])?["spec"];
            disks.extend(in_tree_disk(source));
            let csi = &source["csi"];
            let driver = named(&self.drivers, &csi["driver"]);
            if csi.is_object() && driver.is_none_or(|driver| driver["spec"]["attachRequired"] != false) {
                disks.push(format!(
                    "kubernetes.io/csi/{}^{}",
                    text(&csi["driver"]),
                    text(&csi["volumeHandle"])
                ));
            }
        }
        disks.extend(items(&pod["spec"]["volumes"]).iter().filter_map(in_tree_disk));
        Some(disks)
    }
}

/// The controller manager attaches these itself, with no VolumeAttachment.
fn in_tree_disk(source: &Value) -> Option<String> {
    let (fc, iscsi) = (&source["fc"], &source["iscsi"]);
    if iscsi.is_object() {
        let (portal, target) = (text(&iscsi["targetPortal"]), text(&iscsi["iqn"]));
        return Some(format!("kubernetes.io/iscsi/{portal}:{target}:{}", iscsi["lun"]));
    }
    match (items(&fc["wwids"]), items(&fc["targetWWNs"])) {
        ([id], _) => Some(format!("kubernetes.io/fc/[{}]", text(id))),
        (_, [port]) => Some(format!("kubernetes.io/fc/[{}]:{}", text(port), fc["lun"])),
        _ => None,
    }
}

fn named<'a>(objects: &'a [Value], name: &Value) -> Option<&'a Value> {
    objects.iter().find(|object| object["metadata"]["name"] == *name)
}

fn claim_names(pod: &Value) -> impl Iterator<Item = String> {
    items(&pod["spec"]["volumes"]).iter().filter_map(|volume| {
        if volume["ephemeral"].is_object() {
            return Some(format!("{}-{}", text(&pod["metadata"]["name"]), text(&volume["name"])));
        }
        volume["persistentVolumeClaim"]["claimName"].as_str().map(str::to_owned)
    })
}
