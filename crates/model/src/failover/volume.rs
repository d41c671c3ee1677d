//! Follows a workload's volumes through claim, volume, class and driver.

use std::cmp::Reverse;

use super::{Certainty, Mount, VolumeLock, VolumeWait};
use crate::facts::driver_names::{is_named_as_a_share, is_named_as_node_bound};
use crate::facts::storage::{AccessMode, Claim, PersistentVolume, StorageClass};
use crate::facts::{Facts, Table};
use crate::object::selector::is_node_topology;
use crate::text::quoted;
use crate::vendors;
use crate::workload::Workload;

/// How a Pod uses a claim.
struct ClaimUsage<'a> {
    namespace: &'a str,
    name: &'a str,
    writes: bool,
    /// The Pod is deleted as soon as it is evicted, so ReadWriteOncePod does not keep a second Pod away.
    vanishes: bool,
}

impl ClaimUsage<'_> {
    /// Returns whether the Pod expects to be the only writer, and only an attachment can guarantee that.
    fn relies_on_attachment(&self, claim: &Claim) -> bool {
        match claim.access {
            Some(AccessMode::OneNode) => self.writes,
            Some(AccessMode::OnePod) => self.writes && self.vanishes,
            Some(AccessMode::ManyNodes) | None => false,
        }
    }
}

/// The properties of a claim's volume that decide its [`VolumeLock`]. For an unbound claim they come from its class.
struct VolumeProperties {
    access: Option<AccessMode>,
    is_in_tree: bool,
    is_host_path: bool,
    disk_file_system: bool,
    raw_block: bool,
}

impl Facts {
    /// `fresh` holds claims that are newer than these facts.
    pub fn mounts(&self, workload: &Workload, fresh: &Table<Claim>) -> Vec<Mount> {
        let namespace = &workload.meta.namespace;
        let claim = |name: &str| fresh.get(namespace, name).or_else(|| self.claims.get(namespace, name));
        let vanishes = workload.pod_spec().vanishes_on_eviction();
        let mut mounts = Vec::new();
        for (index, template) in workload.claim_templates.iter().enumerate() {
            let name = &template.metadata.name;
            let wanted = Claim::from(template);
            let first = claim(&format!("{name}-{}-0", workload.meta.name)).unwrap_or(&wanted);
            let pointer = format!("/spec/volumeClaimTemplates/{index}");
            let usage = ClaimUsage { namespace, name, writes: workload.pod_spec().writes_to(name), vanishes };
            let mount = self.claim_mount(pointer, &usage, Some(first));
            mounts.push(Mount { per_replica: true, ..mount });
        }
        for (index, volume) in workload.pod_spec().volumes.iter().enumerate() {
            let pointer = || workload.pod_field(format_args!("volumes/{index}"));
            // A claim template replaces the template's volume of the same name.
            if workload.claim_templates.iter().any(|template| template.metadata.name == volume.name) {
                continue;
            }
            if let Some(source) = &volume.persistent_volume_claim {
                let writes = !source.read_only && workload.pod_spec().writes_to(&volume.name);
                let usage = ClaimUsage { namespace, name: &source.claim_name, writes, vanishes };
                mounts.push(self.claim_mount(pointer(), &usage, claim(&source.claim_name)));
            } else if volume.is_inline_block_disk() {
                let label = format!("disk {}", quoted(&volume.name));
                // Kubernetes lets any number of nodes attach an inline disk. A cloud refuses that, but a LUN does not.
                let is_lun = volume.fc.is_some() || volume.iscsi.is_some();
                let lock = if is_lun { VolumeLock::Unfenced } else { VolumeLock::Node };
                mounts.push(Mount { is_resolved: true, ..Mount::new(pointer(), label, lock) });
            }
        }
        for mount in &mut mounts {
            mount.wait = VolumeWait::of(mount, vanishes);
        }
        mounts
    }

    fn claim_mount(&self, pointer: String, usage: &ClaimUsage, claim: Option<&Claim>) -> Mount {
        let mut mount = Mount::new(pointer, format!("claim {}", quoted(usage.name)), VolumeLock::Unknown);
        let Some(claim) = claim else {
            let mut classes = self.classes.within("");
            mount.may_become_unsafe = self.has_unfenced_class()
                || (usage.writes && classes.any(|(_, class)| self.may_give_a_share(class)))
                || self.has_unsafe_volume_for(usage, None, usage.writes);
            return mount;
        };
        mount.exclusive = claim.access != Some(AccessMode::ManyNodes);
        let properties = match self.volume_of(claim) {
            Some(volume) => self.fill_from_volume(&mut mount, usage, claim, volume),
            None => self.fill_from_class(&mut mount, usage, claim),
        };
        mount.lock = volume_lock(&mount, usage, claim, &properties);
        let lets_a_second_node_in =
            mount.lock == VolumeLock::Free || (mount.lock == VolumeLock::Pod && !mount.attached);
        mount.is_unguarded_share = usage.relies_on_attachment(claim)
            && lets_a_second_node_in
            && mount.node_bound.is_none()
            && !properties.is_host_path;
        mount
    }

    fn fill_from_volume(
        &self,
        mount: &mut Mount,
        usage: &ClaimUsage,
        claim: &Claim,
        volume: &PersistentVolume,
    ) -> VolumeProperties {
        mount.is_resolved = true;
        mount.attached = self.needs_attaching(volume);
        if volume.node_bound {
            mount.node_bound = Some(Certainty::Known);
        }
        if let Some(affinity) = &volume.affinity {
            mount.node = affinity.only_node(is_node_topology).map(String::from);
        }
        mount.host_resource = volume.host_resource.filter(|resource| resource.matters(usage.writes));
        mount.replica_count = match self.nodes_with_a_replica(volume) {
            Some(nodes) => Some(nodes.len()),
            None => volume.copies,
        };
        mount.vendor = volume.vendor;
        VolumeProperties {
            access: volume.access.or(claim.access),
            is_in_tree: volume.driver.is_none(),
            is_host_path: volume.is_host_path,
            disk_file_system: volume.disk_file_system,
            raw_block: claim.raw_block || volume.raw_block,
        }
    }

    /// Describes a claim whose volume is not known by its class, or else by the name of its class.
    fn fill_from_class(&self, mount: &mut Mount, usage: &ClaimUsage, claim: &Claim) -> VolumeProperties {
        let relies_on_attachment = usage.relies_on_attachment(claim);
        mount.may_become_unsafe =
            self.has_unsafe_volume_for(usage, claim.class.as_deref(), relies_on_attachment);
        let mut disk_file_system = false;
        // local-path accepts a claim for many nodes only if it serves a shared file system, which binds to no node.
        let may_be_node_bound = mount.exclusive;
        if let Some(class) = self.class_of(claim) {
            mount.may_become_unsafe |= relies_on_attachment && self.may_give_a_share(class);
            disk_file_system = class.disk_file_system;
            mount.replica_count = class.copies;
            mount.has_a_known_provisioner = &*class.provisioner != "kubernetes.io/no-provisioner";
            mount.vendor = class.vendor;
            mount.attached = self.attaches_volumes_of(class);
            if may_be_node_bound && class.node_bound {
                mount.node_bound = Some(Certainty::Known);
            }
        } else if let Some(name) = &claim.class {
            mount.may_become_unsafe |= relies_on_attachment && is_named_as_a_share(name);
            mount.vendor = vendors::of_class_name(name);
            if may_be_node_bound && is_named_as_node_bound(name) {
                mount.node_bound = Some(Certainty::Guessed);
            }
        }
        VolumeProperties {
            access: claim.access,
            is_in_tree: false,
            is_host_path: false,
            disk_file_system,
            raw_block: claim.raw_block,
        }
    }

    pub fn volume_of(&self, claim: &Claim) -> Option<&PersistentVolume> {
        self.volumes.get("", claim.volume.as_deref()?)
    }

    /// Returns `None` unless the vendor's own objects were read, and name a healthy replica.
    pub fn nodes_with_a_replica(&self, volume: &PersistentVolume) -> Option<&[String]> {
        Some(self.replica_nodes.get(&volume.vendor?)?.get(volume.handle()?)?)
    }

    pub fn needs_attaching(&self, volume: &PersistentVolume) -> bool {
        !volume.never_attached && volume.driver.as_deref().is_none_or(|driver| self.attaches(driver))
    }

    /// Without a CSIDriver object, Kubernetes attaches.
    fn attaches(&self, driver: &str) -> bool {
        self.drivers.get("", driver).is_none_or(|driver| driver.attaches)
    }

    fn attaches_volumes_of(&self, class: &StorageClass) -> bool {
        if class.has_an_external_provisioner() {
            return !is_named_as_a_share(&class.provisioner);
        }
        self.attaches(&class.provisioner)
    }

    /// Returns whether this class may provision a volume that every node can mount without an attachment.
    fn may_give_a_share(&self, class: &StorageClass) -> bool {
        if class.node_bound {
            return false;
        }
        match self.drivers.get("", &class.provisioner) {
            Some(driver) => !driver.attaches,
            None => class.has_an_external_provisioner() || is_named_as_a_share(&class.provisioner),
        }
    }

    fn has_unfenced_class(&self) -> bool {
        let mut classes = self.classes.within("");
        classes.any(|(_, class)| {
            class.disk_file_system && !class.node_bound && !self.attaches(&class.provisioner)
        })
    }

    /// Returns whether this claim could bind a hostPath or an unfenced volume. Without `class`, volumes of any class
    /// count. With `counts_shares`, any other volume that nothing attaches counts too.
    fn has_unsafe_volume_for(&self, usage: &ClaimUsage, class: Option<&str>, counts_shares: bool) -> bool {
        self.volumes.within("").any(|(_, volume)| {
            let is_free = match &volume.claimed_by {
                Some(claim) => claim.split_once('/') == Some((usage.namespace, usage.name)),
                None => class.is_none_or(|class| *volume.class == *class),
            };
            if !is_free || volume.node_bound {
                return false;
            }
            let takes_one_writer =
                volume.disk_file_system || volume.raw_block || (counts_shares && !volume.is_host_path);
            volume.host_resource.is_some_and(|resource| resource.matters(usage.writes))
                || (takes_one_writer && !self.needs_attaching(volume))
        })
    }

    fn class_of(&self, claim: &Claim) -> Option<&StorageClass> {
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

fn volume_lock(mount: &Mount, usage: &ClaimUsage, claim: &Claim, volume: &VolumeProperties) -> VolumeLock {
    let takes_one_writer = if mount.exclusive {
        volume.disk_file_system || volume.raw_block
    } else {
        // A shared raw device is meant for programs that lock it themselves.
        volume.disk_file_system && usage.writes
    };
    // A CSI driver that attaches a volume to many nodes puts a file server in between.
    let is_open_to_many = volume.is_in_tree && volume.access == Some(AccessMode::ManyNodes);
    let is_unfenced = takes_one_writer && (!mount.attached || is_open_to_many) && mount.node_bound.is_none();
    let is_for_one_pod = claim.access == Some(AccessMode::OnePod);
    if is_unfenced && (!is_for_one_pod || usage.vanishes) {
        return VolumeLock::Unfenced;
    }
    if is_for_one_pod {
        return VolumeLock::Pod;
    }
    match volume.access {
        None => VolumeLock::Unknown,
        Some(AccessMode::ManyNodes) => VolumeLock::Free,
        Some(AccessMode::OneNode | AccessMode::OnePod) => {
            if mount.attached || mount.node_bound.is_some() {
                VolumeLock::Node
            } else {
                VolumeLock::Free
            }
        }
    }
}
