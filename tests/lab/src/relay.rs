//! Relays connections to the API server, and can drop all their traffic, as a server that has lost power does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::Lab;
use crate::server::Server;
use crate::wait::must;

/// A connection from before a cut stays open, and never carries anything again.
pub struct Relay {
    /// This kubeconfig leads through the relay.
    pub kubeconfig: PathBuf,
    /// This count is odd while the link is cut.
    toggles: Arc<AtomicUsize>,
}

impl Lab {
    /// Lists every API server behind the Service `kubernetes`. A loopback address passes there only as a name.
    #[track_caller]
    pub fn publish_the_api_server(&self) {
        let endpoint = |server: &Server| json!({"addresses": [server.layout.api.ip().to_string()]});
        let endpoints: Vec<_> = self.plane.servers.iter().map(endpoint).collect();
        let slice = json!({
            "metadata": {"name": "kubernetes"}, "addressType": "FQDN",
            "endpoints": endpoints, "ports": [{"port": self.plane.address.port()}],
        });
        let slices = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
        must(self.api().post(slices, &slice).and_then(|reply| reply.text()));
    }

    /// Starts a relay whose kubeconfig has the permissions of `kubeconfig`.
    pub fn relay(&self, kubeconfig: &Path) -> Relay {
        let target = self.plane.address;
        let listener = TcpListener::bind((target.ip(), 0)).unwrap();
        let relay = Relay { kubeconfig: self.unique_path("relayed.kubeconfig"), toggles: Arc::default() };
        let direct = std::fs::read_to_string(kubeconfig).unwrap();
        let relayed = direct.replace(&target.to_string(), &listener.local_addr().unwrap().to_string());
        std::fs::write(&relay.kubeconfig, relayed).unwrap();
        let toggles = relay.toggles.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(target) else { continue };
                let toggles_at_start = toggles.load(Ordering::Relaxed);
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let from = from.try_clone().unwrap();
                    let to = to.try_clone().unwrap();
                    let toggles = toggles.clone();
                    std::thread::spawn(move || {
                        pump(from, to, || {
                            toggles_at_start.is_multiple_of(2)
                                && toggles.load(Ordering::Relaxed) == toggles_at_start
                        })
                    });
                }
            }
        });
        relay
    }
}

impl Relay {
    /// Cuts the link, or restores it.
    pub fn toggle(&self) {
        self.toggles.fetch_add(1, Ordering::Relaxed);
    }
}

pub(crate) fn pump(mut from: TcpStream, mut to: TcpStream, carries: impl Fn() -> bool) {
    let mut buffer = [0; 16 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if carries() && to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    if carries() {
        let _ = to.shutdown(Shutdown::Both);
    }
}
