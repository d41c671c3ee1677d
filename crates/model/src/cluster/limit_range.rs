//! Reads a LimitRange, which gives a namespace's containers default resources.

use crate::object::meta::Meta;
use crate::object::quantity::Quantities;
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
    }
}
