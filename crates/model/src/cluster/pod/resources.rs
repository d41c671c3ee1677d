//! Adds up a Pod's requests and limits, and keeps each container's for the LimitRanges and the quotas.

use super::json::{ContainerSchedulingJson, PodSchedulingSpecJson, ResourceAmountsJson};
use crate::object::quantity::Quantities;

/// A quota on one of these resources requires every container to set it.
pub const COMPUTE_RESOURCES: [&str; 2] = ["cpu", "memory"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum ContainerRole {
    Init,
    Sidecar,
    Main,
}

/// This is one container's request and limit for one resource.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Amounts {
    request: i64,
    limit: i64,
}

/// No amount is negative. An `Option` would double the size of what every container keeps.
const UNSET: i64 = -1;

impl Amounts {
    /// A request that is not set equals the limit.
    pub fn new(request: Option<i64>, limit: Option<i64>) -> Amounts {
        Amounts { request: request.or(limit).unwrap_or(UNSET), limit: limit.unwrap_or(UNSET) }
    }

    pub fn request(self) -> Option<i64> {
        if self.request == UNSET { None } else { Some(self.request) }
    }

    pub fn limit(self) -> Option<i64> {
        if self.limit == UNSET { None } else { Some(self.limit) }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ContainerAmounts {
    role: ContainerRole,
    /// These are in the order of [`COMPUTE_RESOURCES`].
    pub amounts: [Amounts; 2],
}

fn containers(
    spec: &PodSchedulingSpecJson,
) -> impl Iterator<Item = (ContainerRole, &ContainerSchedulingJson)> {
    let init = spec.init_containers.iter().map(|each| {
        (if each.restart_policy == "Always" { ContainerRole::Sidecar } else { ContainerRole::Init }, each)
    });
    init.chain(spec.containers.iter().map(|each| (ContainerRole::Main, each)))
}

pub(super) fn of_each_container(spec: &PodSchedulingSpecJson) -> Box<[ContainerAmounts]> {
    let amounts = |(role, container): (_, &ContainerSchedulingJson)| {
        let ResourceAmountsJson { requests, limits } = &container.resources;
        let amounts = COMPUTE_RESOURCES.map(|name| Amounts::new(requests.find(name), limits.find(name)));
        ContainerAmounts { role, amounts }
    };
    containers(spec).map(amounts).collect()
}

/// Returns the requests or the limits of the whole Pod.
pub(super) fn effective(
    spec: &PodSchedulingSpecJson,
    part: fn(&ResourceAmountsJson) -> &Quantities,
) -> Quantities {
    let mut all = Quantities::default();
    for (name, _) in containers(spec).flat_map(|(_, each)| part(&each.resources).iter()) {
        all.set(name, peak(containers(spec).map(|(role, each)| (role, part(&each.resources).get(name)))));
    }
    all.merge(part(&spec.resources), |_, for_the_pod| for_the_pod);
    all.merge(&spec.overhead, i64::saturating_add);
    all
}

/// Returns the containers' total of one request or limit. `resource` is a position in [`COMPUTE_RESOURCES`].
pub fn total(containers: &[ContainerAmounts], resource: usize, part: fn(Amounts) -> Option<i64>) -> i64 {
    peak(containers.iter().map(|each| (each.role, part(each.amounts[resource]).unwrap_or(0))))
}

/// Adds up the containers and sidecars. If an init container and the sidecars before it need more, that amount counts.
fn peak(containers: impl Iterator<Item = (ContainerRole, i64)>) -> i64 {
    let (mut running, mut peak) = (0_i64, 0);
    for (role, amount) in containers {
        let with_this_one = running.saturating_add(amount);
        peak = peak.max(with_this_one);
        if role != ContainerRole::Init {
            running = with_this_one;
        }
    }
    peak
}
