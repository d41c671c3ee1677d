//! Finds the volumes that are attached to a node.
//!
//! A CSI volume has a VolumeAttachment. An in-tree one, such as `fc` or `iscsi`, shows only in the Node's status.

use std::fmt;

use super::Cluster;
use super::pod::Pod;

#[derive(Debug, Clone, PartialEq)]
pub struct NodeAttachment<'a> {
    pub node: &'a str,
    /// This is the PersistentVolume's name. For an inline disk it is the name in the Node's status.
    pub volume: &'a str,
    /// This is the name of the VolumeAttachment. An in-tree volume has none.
    pub attachment_name: Option<&'a str>,
}

impl fmt::Display for NodeAttachment<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.attachment_name {
            Some(name) => write!(out, "VolumeAttachment {name} of volume {}", self.volume),
            None => write!(out, "the attachment of volume {}", self.volume),
        }
    }
}

/// A volume of a Pod that has to be attached before the Pod can start.
pub struct AttachableVolume {
    /// This is the same name as [`NodeAttachment::volume`].
    pub volume: String,
    /// This is the volume's name in a Node's status, if that is known.
    pub attached_name: Option<String>,
}

impl Cluster {
    pub fn attached_to<'a>(&'a self, node: &'a str) -> Vec<NodeAttachment<'a>> {
        let mut all = Vec::new();
        for attachment in self.attachments.iter().filter(|each| each.spec.node_name == node) {
            let volume = &attachment.spec.source.persistent_volume_name;
            all.push(NodeAttachment { node, volume, attachment_name: Some(&attachment.metadata.name) });
        }
        let in_status = self.node(node).map(|node| &*node.status.volumes_attached).unwrap_or_default();
        for entry in in_status {
            let volume = self.volume_attached_as(&entry.name).unwrap_or(&entry.name);
            if all.iter().all(|known| known.volume != volume) {
                all.push(NodeAttachment { node, volume, attachment_name: None });
            }
        }
        all
    }

    /// Returns the attachments that none of `pods` uses. Kubernetes detaches them from a dead node only after 6
    /// minutes.
    pub fn unused_attachments<'a>(&'a self, node: &'a str, pods: &[&Pod]) -> Vec<NodeAttachment<'a>> {
        let mut unused = self.attached_to(node);
        for pod in pods {
            let mounted = self.mounted_by(pod, &unused);
            unused.retain(|each| !mounted.contains(each));
        }
        unused
    }

    fn volume_attached_as(&self, attached_name: &str) -> Option<&str> {
        let mut volumes = self.facts().volumes.within("");
        let (name, _) = volumes.find(|(_, volume)| volume.attached_name.as_deref() == Some(attached_name))?;
        Some(name)
    }

    pub fn attachable_volumes_of(&self, pod: &Pod) -> Vec<AttachableVolume> {
        let facts = self.facts();
        let mut volumes = Vec::new();
        for claim in pod.workload.pod_spec().claim_names() {
            let Some(name) =
                facts.claims.get(pod.namespace(), claim).and_then(|claim| claim.volume.as_deref())
            else {
                continue;
            };
            let volume = facts.volumes.get("", name);
            if volume.is_none_or(|volume| facts.needs_attaching(volume)) {
                let attached_name =
                    volume.and_then(|volume| volume.attached_name.as_deref()).map(String::from);
                volumes.push(AttachableVolume { volume: name.into(), attached_name });
            }
        }
        for name in pod.workload.pod_spec().volumes.iter().filter_map(|volume| volume.attached_name()) {
            volumes.push(AttachableVolume { volume: name.clone(), attached_name: Some(name) });
        }
        volumes
    }

    /// Returns the attachments among `attached` that the Pod mounts.
    pub fn mounted_by<'a>(&self, pod: &Pod, attached: &[NodeAttachment<'a>]) -> Vec<NodeAttachment<'a>> {
        let volumes = self.attachable_volumes_of(pod);
        attached
            .iter()
            .filter(|each| volumes.iter().any(|attachable| attachable.volume == each.volume))
            .cloned()
            .collect()
    }
}
