//! Finds what a Pod has on its node and would not find on another: data in a hostPath, or a device.

use super::Mount;
use crate::facts::HostResource;
use crate::text::quoted;
use crate::vendors;
use crate::workload::Workload;

#[derive(Debug, Clone, PartialEq)]
pub struct HostDependency {
    pub resource: HostResource,
    pub pointer: String,
    /// Messages name the resource by this text, such as `"/srv/db"` or `claim "data"`.
    pub label: String,
}

/// Every node has these devices, even where a device plugin hands them out.
const COMMON_RESOURCES: [&str; 3] = ["/fuse", "/tun", "/net_tun"];

impl HostDependency {
    pub fn all(workload: &Workload, mounts: &[Mount]) -> Vec<HostDependency> {
        let mut dependencies = host_paths(workload);
        for mount in mounts {
            if let Some(resource) = mount.host_resource {
                dependencies.push(HostDependency {
                    resource,
                    pointer: mount.pointer.clone(),
                    label: mount.label.clone(),
                });
            }
        }
        dependencies.extend(requested_devices(workload));
        dependencies
    }
}

fn host_paths(workload: &Workload) -> Vec<HostDependency> {
    let pod = workload.pod_spec();
    let mut dependencies = Vec::new();
    for (index, volume) in pod.volumes.iter().enumerate() {
        if let Some(host) = &volume.host_path
            && let Some(resource) = HostResource::of(host)
            && pod.mounts(&volume.name)
            && resource.matters(pod.writes_to(&volume.name))
        {
            let pointer = workload.pod_field(format_args!("volumes/{index}/hostPath"));
            dependencies.push(HostDependency { resource, pointer, label: quoted(&host.path) });
        }
    }
    dependencies
}

/// The scheduler finds a node with a device of the same type, but that is not the same device.
fn requested_devices(workload: &Workload) -> Vec<HostDependency> {
    let pod = workload.pod_spec();
    let mut dependencies = Vec::new();
    for (field, containers) in [("containers", &pod.containers), ("initContainers", &pod.init_containers)] {
        for (index, container) in containers.iter().enumerate() {
            for name in &container.resources.limits.0 {
                let is_on_every_node = COMMON_RESOURCES.iter().any(|common| name.ends_with(common));
                if !is_on_every_node && !vendors::is_interchangeable_device(name) {
                    let pointer = workload.pod_field(format_args!("{field}/{index}/resources/limits"));
                    dependencies.push(HostDependency {
                        resource: HostResource::Device,
                        pointer,
                        label: quoted(name),
                    });
                }
            }
        }
    }
    if !pod.resource_claims.is_empty() {
        let pointer = workload.pod_field("resourceClaims");
        dependencies.push(HostDependency {
            resource: HostResource::Device,
            pointer,
            label: "its resource claim".into(),
        });
    }
    dependencies
}
