//! Warns where Home Assistant runs on the node that it would fence.

use anyhow::Result;
use outlive_kube::Query;
use outlive_model::ObjectKind;
use outlive_model::cluster::Cluster;
use outlive_recover::fence::config::FenceConfig;
use outlive_recover::fence::config::device::PowerDevice;
use outlive_recover::fence::status::home_assistant;

use crate::fencer::api::FencerStore;

const KINDS: [ObjectKind; 6] = [
    ObjectKind::Node,
    ObjectKind::Pod,
    ObjectKind::Service,
    ObjectKind::Ingress,
    ObjectKind::HTTPRoute,
    ObjectKind::IngressRoute,
];

/// The command reads with its user's permissions, so the fencer's ServiceAccount needs none for this.
pub async fn warnings(store: &FencerStore<'_>) -> Vec<String> {
    find(store).await.unwrap_or_else(|error| {
        vec![format!("outlive could not check where Home Assistant runs, if it is used: {error}")]
    })
}

async fn find(store: &FencerStore<'_>) -> Result<Vec<String>> {
    let text = store.last_good_config().await?;
    let Some(config) = text.and_then(|text| FenceConfig::parse(&text).ok()) else { return Ok(Vec::new()) };
    let mut devices = config.nodes.values().flat_map(|machine| &machine.power);
    if !devices.any(|device| matches!(device, PowerDevice::HomeAssistant(_))) {
        return Ok(Vec::new());
    }
    let mut cluster = Cluster::default();
    for kind in KINDS {
        if let Err(error) = store.api.list(&Query::all(kind), |json: &str| cluster.add(kind, json)).await
            // The API server checks permissions first, so it also forbids a kind that the cluster does not have.
            && !(error.has_code(404) || (error.has_code(403) && !store.api.serves(kind).await))
        {
            return Err(error.into());
        }
    }
    Ok(home_assistant::warnings(&config, &cluster, store.namespace))
}
