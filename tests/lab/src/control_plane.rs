//! Starts etcd, the API server, the controller manager and the scheduler.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use crate::client::Client;
use crate::credentials::Credentials;
use crate::network::Network;
use crate::process::{Process, Scratch, isolated};
use crate::{LabBuilder, PATIENCE, eventually, programs};

/// The API server logs every request but the heartbeats, with the annotations that webhooks add.
const AUDIT_POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, resources: [{group: coordination.k8s.io}]}
- {level: None, users: [admin, 'system:apiserver'], verbs: [get, list, watch]}
- {level: Metadata}
";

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

    /// Runs a part of the control plane in the lab's folder, so that its flags can use short paths.
    fn start(&self, program: &str, flags: &str, extra: &[String]) -> Result<Process> {
        let mut command = self.command(program);
        command.current_dir(&self.scratch.path).args(flags.split_whitespace()).args(extra);
        if cfg!(target_arch = "aarch64") {
            // etcd 3.4 refuses to start there otherwise.
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        Process::start(command, self.path(&format!("{program}.log")))
    }
}

// Fields drop in order: the programs stop before their folder goes.
pub(crate) struct ControlPlane {
    /// The leaders come first.
    controllers: Mutex<Vec<Process>>,
    api_server: Mutex<Process>,
    _etcd: Process,
    pub admin: Client,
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
        let [storage, peer, mut address] = environment.network.free_addresses()?;
        if options.host.is_some() {
            // Pods expect the Service `kubernetes` on this port.
            address.set_port(443);
        }
        let credentials =
            Credentials::create(&environment.scratch.path, environment.network.host, &options.kubelets)?;
        let etcd = start_etcd(&environment, storage, peer)?;
        let api_server = start_api_server(&environment, storage, address, &options.api_server_flags)?;
        let plane = Self {
            controllers: Mutex::default(),
            api_server: Mutex::new(api_server),
            _etcd: etcd,
            admin: Client::tls(address, "kubernetes", credentials.ca.as_bytes(), Some(&credentials.admin))?,
            address,
            credentials,
            environment,
        };
        plane.write_kubeconfig("admin", &plane.credentials.admin, "default")?;
        for (name, token) in &plane.credentials.kubelets {
            plane.write_kubeconfig(&format!("kubelet.{name}"), token, "default")?;
        }
        plane.wait_for_api_server()?;
        if options.controllers {
            plane.start_controllers(options)?;
        }
        if options.standbys {
            for lease in ["kube-controller-manager", "kube-scheduler"] {
                let path = format!("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{lease}");
                eventually("the first is elected", PATIENCE, || plane.admin.get(&path)?.text());
            }
            plane.start_controllers(options)?;
        }
        Ok(plane)
    }

    pub fn api_server(&self) -> MutexGuard<'_, Process> {
        self.api_server.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_for_api_server(&self) -> Result<()> {
        self.api_server().wait_until(|| {
            self.admin.get("/readyz")?.text()?;
            for namespace in ["default", "kube-system", "kube-node-lease"] {
                self.admin.get(&format!("/api/v1/namespaces/{namespace}"))?.text()?;
            }
            Ok(())
        })
    }

    pub fn controllers(&self) -> MutexGuard<'_, Vec<Process>> {
        self.controllers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_controllers(&self) -> bool {
        !self.controllers().is_empty()
    }

    pub fn write_kubeconfig(&self, name: &str, token: &str, namespace: &str) -> Result<PathBuf> {
        let path = self.environment.path(&format!("{name}.kubeconfig"));
        // A program of another thread may be reading the previous one.
        let draft = tempfile::NamedTempFile::new_in(&self.environment.scratch.path)?;
        fs::write(&draft, self.credentials.kubeconfig(self.address, token, namespace))?;
        draft.persist(&path)?;
        Ok(path)
    }

    fn start_controllers(&self, options: &LabBuilder) -> Result<()> {
        self.write_kubeconfig("controller-manager", &self.credentials.controller_manager, "default")?;
        self.write_kubeconfig("scheduler", &self.credentials.scheduler, "default")?;
        let elect = options.standbys;
        let flags = format!("--kubeconfig=scheduler.kubeconfig --leader-elect={elect} --secure-port=0");
        let scheduler = self.environment.start("kube-scheduler", &flags, &[])?;
        let flags = format!(
            "--kubeconfig=controller-manager.kubeconfig --leader-elect={elect} --secure-port=0
             --use-service-account-credentials --service-account-private-key-file=service-accounts.key
             --root-ca-file=ca.crt --flex-volume-plugin-dir=flex-volumes
             --kube-api-qps=200 --kube-api-burst=400"
        );
        let mut manager =
            self.environment.start("kube-controller-manager", &flags, &options.controller_manager_flags)?;
        manager.wait_until(|| {
            self.admin.get("/api/v1/namespaces/default/serviceaccounts/default")?.text().map(drop)
        })?;
        self.controllers().extend([manager, scheduler]);
        Ok(())
    }
}

fn start_etcd(environment: &Environment, clients: SocketAddr, peer: SocketAddr) -> Result<Process> {
    let flags = format!(
        "--name=lab --data-dir=etcd --unsafe-no-fsync
         --listen-client-urls=http://{clients} --advertise-client-urls=http://{clients}
         --listen-peer-urls=http://{peer} --initial-advertise-peer-urls=http://{peer}
         --initial-cluster=lab=http://{peer}"
    );
    let mut etcd = environment.start("etcd", &flags, &[])?;
    etcd.wait_until(|| Ok(TcpStream::connect(clients).map(drop)?))?;
    Ok(etcd)
}

fn start_api_server(
    environment: &Environment,
    etcd: SocketAddr,
    address: SocketAddr,
    extra: &[String],
) -> Result<Process> {
    fs::write(environment.path("audit-policy.yaml"), AUDIT_POLICY)?;
    let (host, port, services) = (address.ip(), address.port(), environment.network.service_range());
    // A loopback address cannot be an endpoint, hence no reconciler. ClusterIPs on loopback let a local
    // program stand behind a Service.
    let flags = format!(
        "--etcd-servers=http://{etcd} --bind-address={host} --secure-port={port}
         --advertise-address={host} --endpoint-reconciler-type=none --service-cluster-ip-range={services}
         --tls-cert-file=apiserver.crt --tls-private-key-file=apiserver.key
         --token-auth-file=tokens.csv --authorization-mode=Node,RBAC --allow-privileged
         --service-account-issuer=https://kubernetes.default.svc
         --service-account-key-file=service-accounts.pub
         --service-account-signing-key-file=service-accounts.key
         --audit-policy-file=audit-policy.yaml --audit-log-path=audit.log"
    );
    environment.start("kube-apiserver", &flags, extra)
}
