//! A way to the API server that can go dark, as that of a server which has lost power does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::Lab;
use crate::wait::must;

/// Relays connections to the lab's API server. Those from before a cut stay open, and carry nothing.
pub struct Relay {
    /// It leads through the relay.
    pub kubeconfig: PathBuf,
    /// Odd while the link is cut.
    era: Arc<AtomicUsize>,
}

impl Lab {
    /// Lists the API server behind the Service `kubernetes`. A loopback address passes there only as a name.
    #[track_caller]
    pub fn publish_the_api_server(&self) {
        let address = self.plane.address;
        let slice = json!({
            "metadata": {"name": "kubernetes"}, "addressType": "FQDN",
            "endpoints": [{"addresses": [address.ip().to_string()]}], "ports": [{"port": address.port()}],
        });
        let slices = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
        must(self.api().post(slices, &slice).and_then(|reply| reply.text()));
    }

    /// With the rights of `kubeconfig`.
    pub fn relay(&self, kubeconfig: &Path) -> Relay {
        let target = self.plane.address;
        let listener = TcpListener::bind((target.ip(), 0)).unwrap();
        let relay = Relay { kubeconfig: self.unique_path("relayed.kubeconfig"), era: Arc::default() };
        let direct = std::fs::read_to_string(kubeconfig).unwrap();
        let relayed = direct.replace(&target.to_string(), &listener.local_addr().unwrap().to_string());
        std::fs::write(&relay.kubeconfig, relayed).unwrap();
        let era = relay.era.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (Ok(server), born) = (TcpStream::connect(target), era.load(Ordering::Relaxed)) else {
                    continue;
                };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let from = from.try_clone().unwrap();
                    let to = to.try_clone().unwrap();
                    let era = era.clone();
                    std::thread::spawn(move || {
                        pump(from, to, || born % 2 == 0 && era.load(Ordering::Relaxed) == born)
                    });
                }
            }
        });
        relay
    }
}

impl Relay {
    /// Cuts the link, or mends it.
    pub fn toggle(&self) {
        self.era.fetch_add(1, Ordering::Relaxed);
    }
}

fn pump(mut from: TcpStream, mut to: TcpStream, carries: impl Fn() -> bool) {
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
