//! Decides what a LimitRange adds to a new Pod's CPU and memory, and whether it refuses them.

use super::Cluster;
use super::pod::Pod;
use super::pod::resources::{Amounts, COMPUTE_RESOURCES};
use crate::object::meta::Meta;
use crate::object::quantity::{ONE, Quantities};
use crate::object::{List, fields};

fields! {
    pub struct LimitRange {
        pub metadata: Meta,
        pub spec: LimitRangeSpecJson,
    }

    pub struct LimitRangeSpecJson {
        pub limits: List<LimitRangeItem>,
    }

    pub struct LimitRangeItem {
        pub r#type: String,
        pub default: Quantities,
        pub default_request: Quantities,
        pub min: Quantities,
        pub max: Quantities,
        pub max_limit_request_ratio: Quantities,
    }
}

impl LimitRange {
    fn items(&self, r#type: &str) -> impl Iterator<Item = &LimitRangeItem> {
        self.spec.limits.iter().filter(move |item| item.r#type == r#type)
    }

    /// Says why the LimitRange refuses a Pod that already has its defaults.
    pub fn refusal(&self, pod: &Pod) -> Option<String> {
        for (resource, name) in COMPUTE_RESOURCES.into_iter().enumerate() {
            for item in self.items("Container") {
                if let Some(fault) =
                    pod.containers.iter().find_map(|each| item.fault(name, each.amounts[resource]))
                {
                    return Some(format!("a container's {name} {fault}"));
                }
            }
            let of_the_pod = Amounts::new(pod.requests.find(name), pod.limits.find(name));
            if let Some(fault) = self.items("Pod").find_map(|item| item.fault(name, of_the_pod)) {
                return Some(format!("the Pod's {name} {fault}"));
            }
        }
        None
    }
}

impl LimitRangeItem {
    fn with_defaults(&self, name: &str, own: Amounts) -> Amounts {
        let limit = self.default.find(name).or(self.max.find(name));
        let request = self.default_request.find(name).or(limit).or(self.min.find(name));
        Amounts::new(own.request().or(request), own.limit().or(limit))
    }

    fn fault(&self, name: &str, amounts: Amounts) -> Option<&'static str> {
        let (request, limit) = (amounts.request(), amounts.limit());
        let exceeds = |ratio: i64| match request.zip(limit) {
            Some((request, limit)) if request > 0 && limit > 0 => {
                i128::from(limit) * i128::from(ONE) > i128::from(request) * i128::from(ratio)
            }
            _ => true,
        };
        if self.min.find(name).is_some_and(|min| request.is_none_or(|request| request < min)) {
            Some("request is missing or below the minimum")
        } else if self.max.find(name).is_some_and(|max| limit.is_none_or(|limit| limit > max)) {
            Some("limit is missing or above the maximum")
        } else if self.r#type == "Container" && limit.is_some() && request > limit {
            Some("request is above the default limit")
        } else if self.max_limit_request_ratio.find(name).is_some_and(exceeds) {
            Some("limit is missing, or too many times its request")
        } else {
            None
        }
    }
}

impl Cluster {
    /// Returns the Pod with its namespace's default requests and limits, if it lacks any of them.
    pub fn with_default_resources(&self, pod: &Pod) -> Option<Pod> {
        if !self.limit_ranges.has_namespace(pod.namespace()) {
            return None;
        }
        let mut containers = pod.containers.clone();
        for item in self.limit_ranges.within(pod.namespace()).flat_map(|(_, range)| range.items("Container"))
        {
            for container in &mut containers {
                for (amounts, name) in container.amounts.iter_mut().zip(COMPUTE_RESOURCES) {
                    *amounts = item.with_defaults(name, *amounts);
                }
            }
        }
        if containers == pod.containers {
            return None;
        }
        let mut new = Pod { containers, ..pod.clone() };
        new.add_up_containers(&pod.containers);
        Some(new)
    }
}
