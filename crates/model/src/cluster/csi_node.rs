//! Reads a CSINode, which lists the CSI drivers that run on one node.

use crate::object::meta::Meta;
use crate::object::{List, fields};

fields! {
    pub struct CsiNode {
        pub metadata: Meta,
        pub spec: CsiNodeSpecJson,
    }

    pub struct CsiNodeSpecJson {
        pub drivers: List<CsiNodeDriver>,
    }

    pub struct CsiNodeDriver {
        pub name: String,
        pub allocatable: AttachLimitJson,
    }

    pub struct AttachLimitJson {
        pub count: Option<i64>,
    }
}

impl CsiNode {
    pub fn driver(&self, name: &str) -> Option<&CsiNodeDriver> {
        self.spec.drivers.iter().find(|driver| driver.name == name)
    }
}
