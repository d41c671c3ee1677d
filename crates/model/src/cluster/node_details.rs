//! Reads the parts of a Node that only the forecast needs. They are large, so the webhook and the fencer leave them
//! out.

use std::collections::HashSet;

use super::image::normalized_name;
use crate::object::{List, fields};

fields! {
    pub struct NodeDetailsJson {
        pub status: NodeDetailsStatusJson,
    }

    pub struct NodeDetailsStatusJson {
        pub images: List<NodeImageJson>,
        pub node_info: NodeOsJson,
    }

    pub struct NodeImageJson {
        pub names: List<String>,
    }

    pub struct NodeOsJson {
        pub os_image: String,
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct NodeDetails {
    /// These names are normalized. A kubelet lists only its 50 largest images.
    pub images: HashSet<Box<str>>,
    pub runs_talos: bool,
}

impl NodeDetails {
    pub fn from_json(json: &str) -> serde_json::Result<NodeDetails> {
        let NodeDetailsJson { status } = serde_json::from_str(json)?;
        Ok(NodeDetails {
            images: status
                .images
                .iter()
                .flat_map(|image| &*image.names)
                .map(|name| normalized_name(name))
                .collect(),
            runs_talos: status.node_info.os_image.starts_with("Talos"),
        })
    }
}
