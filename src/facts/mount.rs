//! Follows a workload's volumes through claim, volume, class and driver.

use std::cmp::Reverse;

use super::storage::{Access, Claim, Class};
use super::{Facts, Table};
use crate::text::quoted;
use crate::workload::Workload;

/// A volume that outlasts its Pod: a claim or an inline block disk.
#[derive(Debug, Clone, PartialEq)]
pub struct Mount {
    pub pointer: String,
    /// How a message names it, such as `claim "data"`.
    pub label: String,
    pub hold: Hold,
    /// `Some` when it exists on one node alone; `Some(false)` when that is a guess.
    pub node_bound: Option<bool>,
    /// It is a claim on a hostPath volume, and a container writes to it.
    pub writes_to_host: bool,
    /// It has to be attached to a node before a Pod there can mount it.
    pub attached: bool,
    /// Nothing about it is still to be decided: a claim is bound, and its volume is known.
    pub complete: bool,
    /// It comes from a claim template, so each replica has its own.
    pub per_replica: bool,
}

impl Mount {
    fn new(pointer: String, label: String, hold: Hold) -> Mount {
        Mount {
            pointer,
            label,
            hold,
            node_bound: None,
            writes_to_host: false,
            attached: true,
            complete: false,
            per_replica: false,
        }
    }
}

/// How a Pod on a dead node keeps its replacement from a volume.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    /// It does not: the volume is shared, or needs no attachment.
    Free,
    Unknown,
    /// The volume serves one node at a time.
    Node,
    /// The claim serves one Pod at a time.
    Pod,
}

impl Facts {
    /// `fresh` holds claims that are newer than these facts.
    pub fn mounts(&self, workload: &Workload, fresh: &Table<Claim>) -> Vec<Mount> {
        let namespace = &workload.meta.namespace;
        let claim = |name: &str| fresh.get(namespace, name).or_else(|| self.claims.get(namespace, name));
        let mut mounts = Vec::new();
        for (index, template) in workload.claim_templates.iter().enumerate() {
            let name = &template.metadata.name;
            let wanted = Claim::from(template);
            let first = claim(&format!("{name}-{}-0", workload.meta.name)).unwrap_or(&wanted);
            let pointer = format!("/spec/volumeClaimTemplates/{index}");
            let mount = self.claim_mount(pointer, name, Some(first), workload.pod().writes_to(name));
            mounts.push(Mount { per_replica: true, ..mount });
        }
        for (index, volume) in workload.pod().volumes.iter().enumerate() {
            let pointer = || workload.pod_field(format_args!("volumes/{index}"));
            // A claim template replaces the template's volume of the same name.
            if workload.claim_templates.iter().any(|template| template.metadata.name == volume.name) {
                continue;
            }
            if let Some(source) = &volume.persistent_volume_claim {
                mounts.push(self.claim_mount(
                    pointer(),
                    &source.claim_name,
                    claim(&source.claim_name),
                    workload.pod().writes_to(&volume.name),
                ));
            } else if volume.is_inline_block_disk() {
                let label = format!("disk {}", quoted(&volume.name));
                mounts.push(Mount { complete: true, ..Mount::new(pointer(), label, Hold::Node) });
            }
        }
        mounts
    }

    fn claim_mount(&self, pointer: String, name: &str, claim: Option<&Claim>, writes: bool) -> Mount {
        let unknown = Mount::new(pointer, format!("claim {}", quoted(name)), Hold::Unknown);
        let Some(claim) = claim else { return unknown };
        let attaches = |driver: &str| self.drivers.get("", driver).is_none_or(|driver| driver.attaches);
        let volume = claim.volume.as_deref().and_then(|name| self.volumes.get("", name));
        // local-path can serve a shared file system, and only then takes a shared claim.
        let shared = claim.access == Some(Access::ManyNodes);
        let (access, attached, node_bound) = match (volume, self.class_of(claim)) {
            (Some(volume), _) => (
                volume.access.or(claim.access),
                !volume.never_attached && volume.driver.as_deref().is_none_or(attaches),
                volume.node_bound.then_some(true),
            ),
            (None, Some(class)) => {
                (claim.access, attaches(&class.provisioner), (class.node_bound && !shared).then_some(true))
            }
            (None, None) => {
                let k3s_default = claim.class.as_deref() == Some("local-path");
                (claim.access, true, (k3s_default && !shared).then_some(false))
            }
        };
        let hold = match access {
            _ if claim.access == Some(Access::OnePod) => Hold::Pod,
            None => Hold::Unknown,
            Some(Access::ManyNodes) => Hold::Free,
            Some(_) if attached || node_bound.is_some() => Hold::Node,
            Some(_) => Hold::Free,
        };
        let writes_to_host = writes && volume.is_some_and(|volume| volume.host_folder);
        Mount { hold, node_bound, attached, writes_to_host, complete: volume.is_some(), ..unknown }
    }

    fn class_of(&self, claim: &Claim) -> Option<&Class> {
        match &claim.class {
            Some(name) => self.classes.get("", name),
            None => {
                let defaults = self.classes.within("").filter(|(_, class)| class.default_since.is_some());
                defaults
                    .max_by_key(|&(name, class)| (&class.default_since, Reverse(name)))
                    .map(|(_, class)| class)
            }
        }
    }
}
