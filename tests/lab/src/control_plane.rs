//! Starts a control plane of one server or of several.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::client::Client;
use crate::credentials::Credentials;
use crate::network::Network;
use crate::process::{Scratch, isolated};
use crate::server::{Server, ServerLayout};
use crate::{LabBuilder, PATIENCE, eventually, programs};

/// A control plane runs these programs, on this network and in this folder.
pub(crate) struct Environment {
    pub programs: PathBuf,
    pub network: Network,
    pub scratch: Scratch,
}

impl Environment {
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path.join(name)
    }

    pub fn command(&self, program: &str) -> Command {
        isolated(&self.programs.join(program), &self.scratch.path)
    }

    pub fn write_kubeconfig(&self, name: &str, contents: &str) -> Result<PathBuf> {
        let path = self.path(&format!("{name}.kubeconfig"));
        // A program of another thread may be reading the previous one.
        let draft = tempfile::NamedTempFile::new_in(&self.scratch.path)?;
        fs::write(&draft, contents)?;
        draft.persist(&path)?;
        Ok(path)
    }
}

// Fields drop in order: the programs stop before their folder goes.
pub(crate) struct ControlPlane {
    pub servers: Vec<Server>,
    /// This client talks to the first server.
    pub admin: Client,
    /// The first server has this address.
    pub address: SocketAddr,
    credentials: Credentials,
    pub environment: Environment,
}

impl ControlPlane {
    pub fn start(options: &LabBuilder) -> Result<Self> {
        let network = match options.host {
            Some(host) => Network::at(host),
            None => Network::reserve()?,
        };
        let environment = Environment { programs: programs::find()?, network, scratch: Scratch::new()? };
        let layouts = ServerLayout::all(&environment, options)?;
        let hosts: Vec<_> = layouts.iter().map(|layout| layout.api.ip()).collect();
        let credentials = Credentials::create(&environment.scratch.path, &hosts, &options.kubelets)?;
        // No API server gets ready before a majority of the members runs.
        let members: Vec<_> =
            layouts.iter().map(|layout| layout.start_etcd(&environment, &layouts)).collect::<Result<_>>()?;
        let mut servers = Vec::new();
        for (&layout, etcd) in layouts.iter().zip(members) {
            servers.push(Server::start(&environment, &credentials, options, layout, etcd)?);
        }
        let admin = servers[0].admin.clone();
        let plane = Self { servers, admin, address: layouts[0].api, credentials, environment };
        plane.write_kubeconfig("admin", &plane.credentials.admin, "default")?;
        for (name, token) in &plane.credentials.kubelets {
            plane.write_kubeconfig(&format!("kubelet.{name}"), token, "default")?;
        }
        if options.controllers {
            plane.start_controllers(options)?;
        }
        Ok(plane)
    }

    /// The lab's own clients and kubeconfigs use this server.
    pub fn first_server(&self) -> &Server {
        &self.servers[0]
    }

    /// This server's controllers start first, and so they win the elections.
    pub fn leading_server(&self) -> &Server {
        &self.servers[self.servers.len() - 1]
    }

    pub fn other_servers(&self) -> &[Server] {
        &self.servers[..self.servers.len() - 1]
    }

    pub fn has_controllers(&self) -> bool {
        !self.first_server().controllers().is_empty()
    }

    pub fn write_kubeconfig(&self, name: &str, token: &str, namespace: &str) -> Result<PathBuf> {
        self.environment.write_kubeconfig(name, &self.credentials.kubeconfig(self.address, token, namespace))
    }

    fn start_controllers(&self, options: &LabBuilder) -> Result<()> {
        let start = |server: &Server| server.start_controllers(&self.environment, &self.credentials, options);
        start(self.leading_server())?;
        if options.elects_leaders() {
            for lease in ["kube-controller-manager", "kube-scheduler"] {
                let path = format!("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{lease}");
                eventually("the first is elected", PATIENCE, || self.admin.get(&path)?.text());
            }
        }
        if options.standbys {
            start(self.first_server())?;
        }
        self.other_servers().iter().try_for_each(start)
    }
}
