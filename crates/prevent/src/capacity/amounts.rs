//! Counts the three resources that every Pod needs: CPU in millicores, memory in bytes, and a place for the Pod.

use std::array;

use outlive_model::object::quantity::{ONE, Quantities};
use outlive_model::text::count;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Resource {
    Cpu,
    Memory,
    Pods,
}

const MIB: f64 = 1024.0 * 1024.0;
const GIB: f64 = 1024.0 * MIB;

impl Resource {
    pub const ALL: [Resource; 3] = [Resource::Cpu, Resource::Memory, Resource::Pods];

    /// Returns Kubernetes' name for the resource.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Returns an amount with its unit, such as `1.5 GiB`.
    pub fn format(self, amount: i64) -> String {
        let exact = amount as f64;
        match self {
            Resource::Cpu => format!("{} CPU", exact / ONE as f64),
            Resource::Memory if exact >= GIB => format!("{} GiB", (exact / GIB * 10.0).round() / 10.0),
            Resource::Memory => format!("{} MiB", (exact / MIB).ceil()),
            Resource::Pods => count(usize::try_from(amount).unwrap_or(0), "Pod"),
        }
    }
}

/// No amount is negative.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ResourceVector([i64; 3]);

impl From<&Quantities> for ResourceVector {
    fn from(all: &Quantities) -> Self {
        ResourceVector(
            [all.get("cpu"), all.get("memory") / ONE, all.get("pods") / ONE].map(|each| each.max(0)),
        )
    }
}

impl ResourceVector {
    pub fn of(self, resource: Resource) -> i64 {
        self.0[resource as usize]
    }

    /// Returns the amount of this resource, and nothing of the others.
    pub fn only(self, resource: Resource) -> Self {
        ResourceVector(Resource::ALL.map(|each| if each == resource { self.of(each) } else { 0 }))
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, i64::saturating_add)
    }

    /// The result stops at zero.
    pub fn minus(self, other: Self) -> Self {
        self.combine(other, |own, other| (own - other).max(0))
    }

    pub fn times(self, count: i64) -> Self {
        ResourceVector(self.0.map(|amount| amount.saturating_mul(count)))
    }

    pub fn larger_of_each(self, other: Self) -> Self {
        self.combine(other, i64::max)
    }

    pub fn covers(self, other: Self) -> bool {
        self.0.into_iter().zip(other.0).all(|(own, other)| own >= other)
    }

    /// Returns how many Pods of this size fit into the room.
    pub fn times_it_fits(self, room: Self) -> i64 {
        if !room.covers(self) {
            return 0;
        }
        room.0
            .into_iter()
            .zip(self.0)
            .filter_map(|(room, own)| room.checked_div(own))
            .min()
            .unwrap_or(i64::MAX)
    }

    fn combine(self, other: Self, combine: impl Fn(i64, i64) -> i64) -> Self {
        ResourceVector(array::from_fn(|at| combine(self.0[at], other.0[at])))
    }
}
