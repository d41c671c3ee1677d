//! Knows every API server of the cluster, and chooses one that answers. The Service `kubernetes` alone is not enough,
//! because it may lead to the dead node.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use arc_swap::ArcSwap;
use futures::future::select_ok;
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointPort};
use outlive_model::api_path::ObjectPath;
use parking_lot::Mutex;
use serde::Deserialize;

use crate::Api;

const ENDPOINT_SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";

/// Makes a client for `HOST:PORT`, with the credentials of the first client.
type ConnectToServer = Box<dyn Fn(&str) -> Result<Api> + Send + Sync>;

pub struct ApiServers {
    first: Api,
    connect: ConnectToServer,
    /// A server that has left the Service stays in this map, because it may be the only one that comes back.
    others: Mutex<BTreeMap<String, Api>>,
    current: ArcSwap<Api>,
}

#[derive(Deserialize)]
struct EndpointSliceJson {
    endpoints: Option<Vec<Endpoint>>,
    ports: Option<Vec<EndpointPort>>,
}

impl ApiServers {
    pub fn new(first: Api, connect: ConnectToServer) -> ApiServers {
        ApiServers { current: ArcSwap::from_pointee(first.clone()), first, connect, others: Mutex::default() }
    }

    pub fn current(&self) -> Arc<Api> {
        self.current.load_full()
    }

    pub fn has_several(&self) -> bool {
        self.others.lock().len() > 1
    }

    /// Learns the addresses behind the Service. A managed cluster may show none.
    pub async fn discover(&self) -> Result<()> {
        let slice = self.current().get(&ObjectPath::new(ENDPOINT_SLICES, "kubernetes")).await?;
        let Some(EndpointSliceJson { endpoints: Some(endpoints), ports: Some(ports) }) = slice else {
            return Ok(());
        };
        let Some(port) = ports.first().and_then(|port| port.port) else { return Ok(()) };
        for host in endpoints.iter().flat_map(|endpoint| &endpoint.addresses) {
            let address =
                if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
            if !self.others.lock().contains_key(&address) {
                let api = (self.connect)(&address)?;
                tracing::info!(address, "found an API server");
                self.others.lock().insert(address, api);
            }
        }
        Ok(())
    }

    /// Checks all servers at once, and makes the first that passes the current one. Returns whether any server passed.
    pub async fn fail_over<F: Future<Output = Result<()>>>(&self, check: impl Fn(Api) -> F) -> bool {
        let mut all: Vec<_> = self.others.lock().values().cloned().collect();
        all.push(self.first.clone());
        let mut tries = Vec::new();
        for api in all {
            let checked = check(api.clone());
            tries.push(Box::pin(async move { checked.await.map(|()| api) }));
        }
        let Ok((api, _)) = select_ok(tries).await else { return false };
        if api.server() != self.current().server() {
            tracing::info!(server = api.server(), "another API server answers");
        }
        self.current.store(api.into());
        true
    }
}
