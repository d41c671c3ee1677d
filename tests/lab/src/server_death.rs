//! Freezes the leading one of three servers, and plays the network through which the other machines reach it.

use std::fs;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::relay::pump;
use crate::server::Server;
use crate::wait::must;
use crate::{Client, Lab, PATIENCE, eventually};

/// A kubelet or a kube-proxy holds one HTTP/2 connection, and needs up to this long to give up a dead one.
pub const TIME_TO_LEAVE_A_DEAD_SERVER: Duration = Duration::from_secs(50);

/// This holds the time at which the leading server froze.
pub(crate) type FrozenSince = Arc<OnceLock<Instant>>;

impl Lab {
    /// Returns a kubeconfig with the permissions of `kubeconfig`, for a Pod that uses the Service `kubernetes`.
    ///
    /// This Pod has bad luck. All its connections go to the leading server until that freezes. New connections then go
    /// to each server in turn, also to the frozen one for [`TIME_TO_LEAVE_A_DEAD_SERVER`].
    #[track_caller]
    pub fn through_the_service(&self, kubeconfig: &Path) -> PathBuf {
        let listener =
            must(TcpListener::bind((self.plane.address.ip(), 0)).context("the Service cannot listen"));
        let address = must(listener.local_addr().context("the Service has no address"));
        let leader = self.plane.leading_server().layout.api;
        let survivors: Vec<_> = self.plane.other_servers().iter().map(|server| server.layout.api).collect();
        let all = [&[leader], &survivors[..]].concat();
        let frozen_since = self.frozen_since.clone();
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let endpoints = match frozen_since.get() {
                    None => &all[..1],
                    Some(since) if since.elapsed() < TIME_TO_LEAVE_A_DEAD_SERVER => &all[..],
                    Some(_) => &survivors[..],
                };
                let endpoint = endpoints[turn % endpoints.len()];
                thread::spawn(move || forward(client, endpoint));
            }
        });
        must(self.redirect(kubeconfig, address))
    }

    /// Returns the administrator's kubeconfig for the leading server alone.
    #[track_caller]
    pub fn kubeconfig_of_the_leading_server(&self) -> PathBuf {
        must(self.redirect(&self.kubeconfig(), self.plane.leading_server().layout.api))
    }

    fn redirect(&self, kubeconfig: &Path, address: SocketAddr) -> Result<PathBuf> {
        let path = self.unique_path("redirected.kubeconfig");
        let direct = fs::read_to_string(kubeconfig)?;
        fs::write(&path, direct.replace(&self.plane.address.to_string(), &address.to_string()))?;
        Ok(path)
    }

    /// Has the server whose controllers lead take the lead of etcd too.
    #[track_caller]
    pub fn gather_the_leaders(&self) {
        let leading = self.plane.leading_server();
        eventually("the leading server leads etcd", PATIENCE, || {
            let wanted = etcd_status(leading)?["header"]["member_id"].take();
            for server in self.plane.other_servers() {
                if leads_etcd(server)? {
                    let transfer = json!({"targetID": wanted});
                    Client::plain(server.layout.etcd)?
                        .post("/v3/maintenance/transfer-leadership", &transfer)?
                        .text()?;
                }
            }
            ensure!(leads_etcd(leading)?, "another member leads");
            Ok(())
        });
    }

    /// Freezes every program of the leading server, so that connections to it go dead and are not closed. The test
    /// silences that server's node itself. See [`crate::LabBuilder::three_servers`].
    ///
    /// The kubelets of `its_agents` were connected to it. They do nothing for [`TIME_TO_LEAVE_A_DEAD_SERVER`].
    #[track_caller]
    pub fn freeze_the_leading_server(&self, its_agents: &[&str]) {
        assert!(!self.plane.other_servers().is_empty(), "the lab has only one server");
        let leading = self.plane.leading_server();
        assert!(must(leads_etcd(leading)), "the leading server does not lead etcd; call gather_the_leaders");
        for agent in its_agents {
            must(self.nodes.silence_for(agent, TIME_TO_LEAVE_A_DEAD_SERVER));
        }
        self.frozen_since.get_or_init(Instant::now);
        leading.freeze();
    }
}

fn forward(client: TcpStream, endpoint: SocketAddr) -> std::io::Result<()> {
    let server = TcpStream::connect(endpoint)?;
    let (from, to) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || pump(from, to, || true));
    pump(client, server, || true);
    Ok(())
}

fn etcd_status(server: &Server) -> Result<Value> {
    Client::plain(server.layout.etcd)?.post("/v3/maintenance/status", &json!({}))?.json()
}

fn leads_etcd(server: &Server) -> Result<bool> {
    let status = etcd_status(server)?;
    Ok(status["leader"].is_string() && status["leader"] == status["header"]["member_id"])
}
