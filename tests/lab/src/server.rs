//! Starts the programs of one server: its etcd member, its API server, its controller manager and its scheduler.
//! As in k3s, each program talks only to the API server or the etcd member of its own server.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use crate::control_plane::Environment;
use crate::credentials::Credentials;
use crate::{Client, LabBuilder, Process, Signal};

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

/// k3s gives its etcd these timers. They make an election take five times as long as etcd's own.
const K3S_ETCD_TIMERS: &str = "--heartbeat-interval=500 --election-timeout=5000";

/// The layout says where a server listens, and what its files are called.
#[derive(Clone, Copy)]
pub(crate) struct ServerLayout {
    index: u8,
    pub etcd: SocketAddr,
    peer: SocketAddr,
    pub api: SocketAddr,
}

impl ServerLayout {
    /// All servers use the same ports, each at an address of its own, as the Service `kubernetes` requires.
    pub fn all(environment: &Environment, options: &LabBuilder) -> Result<Vec<Self>> {
        let [etcd, peer, mut api] = environment.network.free_addresses()?;
        if options.host.is_some() {
            // Pods expect the Service `kubernetes` on this port.
            api.set_port(443);
        }
        let layout = |index: u8| {
            let host = Ipv4Addr::from_bits(environment.network.host.to_bits() + u32::from(index));
            let [etcd, peer, api] = [etcd, peer, api].map(|address| SocketAddr::from((host, address.port())));
            Self { index, etcd, peer, api }
        };
        Ok((0..=options.further_servers).map(layout).collect())
    }

    /// The first server's files have plain names, such as `etcd.log`. The second server has `etcd-2.log`.
    pub fn name(&self, stem: &str) -> String {
        if self.index == 0 { stem.into() } else { format!("{stem}-{}", self.index + 1) }
    }

    /// Runs a program in the lab's folder, so that its flags can use short paths.
    fn start(
        &self,
        environment: &Environment,
        program: &str,
        flags: &str,
        extra: &[String],
    ) -> Result<Process> {
        let mut command = environment.command(program);
        command.current_dir(&environment.scratch.path).args(flags.split_whitespace()).args(extra);
        // Fewer garbage collections save about a sixth of the API server's CPU time at its start.
        command.env("GOGC", "400");
        if cfg!(target_arch = "aarch64") {
            // etcd 3.4 refuses to start there otherwise.
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        Process::start(command, environment.path(&format!("{}.log", self.name(program))))
    }

    pub fn start_etcd(&self, environment: &Environment, members: &[Self]) -> Result<Process> {
        let Self { etcd: clients, peer, .. } = *self;
        let name = self.name("etcd");
        let member = |member: &Self| format!("{}=http://{}", member.name("etcd"), member.peer);
        let cluster = members.iter().map(member).collect::<Vec<_>>().join(",");
        let timers = if members.len() > 1 { K3S_ETCD_TIMERS } else { "" };
        let flags = format!(
            "--name={name} --data-dir={name} --unsafe-no-fsync
             --listen-client-urls=http://{clients} --advertise-client-urls=http://{clients}
             --listen-peer-urls=http://{peer} --initial-advertise-peer-urls=http://{peer}
             --initial-cluster={cluster} {timers}"
        );
        let mut etcd = self.start(environment, "etcd", &flags, &[])?;
        etcd.wait_until(|| Ok(TcpStream::connect(clients).map(drop)?))?;
        Ok(etcd)
    }

    fn start_api_server(&self, environment: &Environment, extra: &[String]) -> Result<Process> {
        fs::write(environment.path("audit-policy.yaml"), AUDIT_POLICY)?;
        let (host, port, services) = (self.api.ip(), self.api.port(), environment.network.service_range());
        let (etcd, audit) = (self.etcd, self.name("audit"));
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
             --audit-policy-file=audit-policy.yaml --audit-log-path={audit}.log"
        );
        self.start(environment, "kube-apiserver", &flags, extra)
    }
}

// Fields drop in order, so each program stops before the one that it talks to.
pub(crate) struct Server {
    /// The leaders come first.
    controllers: Mutex<Vec<Process>>,
    api_server: Mutex<Process>,
    etcd: Mutex<Process>,
    pub admin: Client,
    pub layout: ServerLayout,
}

impl Server {
    /// Starts the API server on a running etcd member, and returns once it is ready.
    pub fn start(
        environment: &Environment,
        credentials: &Credentials,
        options: &LabBuilder,
        layout: ServerLayout,
        etcd: Process,
    ) -> Result<Self> {
        let server = Self {
            controllers: Mutex::default(),
            api_server: Mutex::new(layout.start_api_server(environment, &options.api_server_flags)?),
            etcd: Mutex::new(etcd),
            admin: Client::tls(
                layout.api,
                "kubernetes",
                credentials.ca.as_bytes(),
                Some(&credentials.admin),
            )?,
            layout,
        };
        server.wait_for_api_server()?;
        Ok(server)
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

    pub fn start_controllers(
        &self,
        environment: &Environment,
        credentials: &Credentials,
        options: &LabBuilder,
    ) -> Result<()> {
        let elect = options.elects_leaders();
        let common_flags = |name: &str, token: &str| {
            let kubeconfig = credentials.kubeconfig(self.layout.api, token, "default");
            let path = environment.write_kubeconfig(&self.layout.name(name), &kubeconfig)?;
            let file = path.file_name().unwrap_or_default().display();
            anyhow::Ok(format!("--kubeconfig={file} --leader-elect={elect} --secure-port=0"))
        };
        let flags = common_flags("scheduler", &credentials.scheduler)?;
        let scheduler = self.layout.start(environment, "kube-scheduler", &flags, &[])?;
        let flags = format!(
            "{} --use-service-account-credentials --service-account-private-key-file=service-accounts.key
             --root-ca-file=ca.crt --flex-volume-plugin-dir=flex-volumes
             --kube-api-qps=200 --kube-api-burst=400",
            common_flags("controller-manager", &credentials.controller_manager)?
        );
        let extra = &options.controller_manager_flags;
        let mut manager = self.layout.start(environment, "kube-controller-manager", &flags, extra)?;
        manager.wait_until(|| {
            self.admin.get("/api/v1/namespaces/default/serviceaccounts/default")?.text().map(drop)
        })?;
        self.controllers().extend([manager, scheduler]);
        Ok(())
    }

    /// Stops every program where it is. Their connections stay open, and carry nothing more.
    #[track_caller]
    pub fn freeze(&self) {
        self.etcd.lock().unwrap_or_else(PoisonError::into_inner).signal(Signal::STOP);
        self.api_server().signal(Signal::STOP);
        self.controllers().iter_mut().for_each(|controller| controller.signal(Signal::STOP));
    }
}
