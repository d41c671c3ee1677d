//! Whether a ResourceQuota has room for a replacement while the old Pod still counts.

use super::pod::Pod;
use crate::model::object::meta::Meta;
use crate::model::object::quantity::Quantities;
use crate::model::object::{List, Present, fields};

fields! {
    pub struct Quota {
        pub metadata: Meta,
        pub spec: Spec,
        pub status: Status,
    }

    pub struct Spec {
        pub scopes: List<String>,
        pub scope_selector: Present,
    }

    pub struct Status {
        pub hard: Quantities,
        pub used: Quantities,
    }
}

/// How long an evicted Pod keeps its share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Full {
    UntilItsGracePeriodEnds,
    /// The quota has scopes, which are not modelled.
    Perhaps,
    /// The quota counts objects.
    UntilItIsGone,
}

impl Quota {
    /// Takes the replacement's share, or says why it cannot.
    pub fn take(&mut self, pod: &Pod) -> Option<Full> {
        let share = |name: &str| match name.split_once('.') {
            _ if name == "count/pods" => 1000,
            Some(("requests", resource)) => pod.requests.get(resource),
            Some(("limits", resource)) => pod.limits.get(resource),
            _ => pod.requests.get(name),
        };
        let Status { hard, used } = &mut self.status;
        let exceeded = hard
            .iter()
            .filter(|&(name, hard)| share(name) > 0 && used.get(name).saturating_add(share(name)) > hard);
        let full = exceeded
            .map(
                |(name, _)| {
                    if name == "count/pods" { Full::UntilItIsGone } else { Full::UntilItsGracePeriodEnds }
                },
            )
            .max();
        if full.is_none() {
            hard.iter().for_each(|(name, _)| used.set(name, used.get(name).saturating_add(share(name))));
        }
        full.map(|full| {
            if self.spec.scopes.is_empty() && !self.spec.scope_selector.0 { full } else { Full::Perhaps }
        })
    }
}
