//! Starts a control plane on the host, two machines, a simulated third node, and the disks that they share.

use std::net::Ipv4Addr;
use std::path::Path;
use std::time::{Duration, Instant};

use outlive_lab::{
    CommandOutput, Lab, LabBuilder, SimulatedNode, WATCHDOG_NAMESPACE, eventually, has_taint, is_serving,
};
use serde_json::Value;

use crate::disk::{Disk, DiskRecord, check_whole};
use crate::guest::Guest;
use crate::images::{self, Images};
use crate::machine::{BRIDGE, VirtualMachine};
use crate::shell::ip;
use crate::writers::Writers;

pub const VICTIM: &str = "edge-1";
pub const SURVIVOR: &str = "edge-2";
pub const PLANT: &str = "plant";
/// An emulated CPU is slow.
pub const PATIENCE: Duration = Duration::from_secs(240);
/// The host's address is also the ClusterIP of the Service `kubernetes`, so Pods reach the API server without kube-proxy.
pub const HOST: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 1);
const POLL: Duration = Duration::from_millis(500);

// Fields drop in order: the machines stop before the lab's folder goes.
pub struct Site {
    pub writers: Writers,
    pub victim: VirtualMachine,
    pub survivor: VirtualMachine,
    pub disks: Vec<Disk>,
    pub lab: Lab,
}

impl Site {
    /// Returns once both machines are Ready. They have outlive's image, and share a blank disk for each name.
    pub fn start(builder: LabBuilder, disks: &[&'static str]) -> Site {
        Site::start_with(builder, Images::Outlive, |folder| {
            disks.iter().zip(1..).map(|(name, number)| Disk::blank(folder, name, number)).collect()
        })
    }

    /// Returns once both machines are Ready. `disks` makes the shared disks in the lab's folder.
    pub fn start_with(builder: LabBuilder, images: Images, disks: impl FnOnce(&Path) -> Vec<Disk>) -> Site {
        ip("link set lo up");
        ip(&format!("link add {BRIDGE} address 52:54:00:00:01:00 type bridge"));
        ip(&format!("address add {HOST}/16 dev {BRIDGE}"));
        ip(&format!("link set {BRIDGE} up"));
        std::fs::write("/proc/sys/net/ipv4/ip_forward", "1").unwrap();
        // The simulated node runs no container, so no Pod may go there.
        let witness = SimulatedNode::new("witness").taint("simulated", "", "NoSchedule");
        let lab = builder.real_kubelets(HOST, &[VICTIM, SURVIVOR]).node(witness).start();

        let guest = Guest::cached();
        let root = images::root_with_images(&lab, &guest, images);
        let disks = disks(lab.folder());
        let kubelet_weight = match images {
            // The kubelet and containerd can fill an emulated CPU, and the webhook would then miss its 3 s.
            Images::Outlive => 10,
            // This is systemd's default. With less, large programs that start would delay the kubelet's heartbeats.
            Images::RealSite => 100,
        };
        let machines = [(VICTIM, 1), (SURVIVOR, 2)].map(|(name, number)| {
            VirtualMachine::start(&lab, name, number, &guest, &root, &disks, kubelet_weight)
        });
        wait("both machines take Pods", || {
            machines.iter().for_each(VirtualMachine::assert_running);
            machines.iter().all(|machine| takes_pods(&node(&lab, machine.name)))
        });
        let writers = Writers::watch(&machines);
        let [victim, survivor] = machines;
        Site { writers, victim, survivor, disks, lab }
    }

    /// Applies these files of `tests/machines/workloads`, and returns once each is Ready on the victim.
    pub fn deploy(&self, apps: &[&str]) {
        for disk in &self.disks {
            self.lab.apply(PLANT, &disk.objects().to_string()).ok();
        }
        self.lab.steer_to(VICTIM, || {
            // Every Pod is made before any starts, since a guest that starts Pods is slow to answer as a webhook.
            self.lab.kubectl(&format!("cordon {VICTIM}")).ok();
            for app in apps {
                self.lab.kubectl(&format!("apply -n {PLANT} -f tests/machines/workloads/{app}.yaml")).ok();
                let is_made = |pod: &Value| {
                    pod["metadata"]["labels"]["app"] == *app && pod["metadata"]["ownerReferences"].is_array()
                };
                eventually(&format!("{app} has a Pod"), PATIENCE, || self.lab.pods().iter().any(is_made));
            }
            self.lab.kubectl(&format!("uncordon {VICTIM}")).ok();
            wait("the workloads run on the victim", || {
                apps.iter().all(|app| self.pods_of(app, VICTIM).iter().any(is_serving))
            });
        });
        for disk in &self.disks {
            self.await_records(disk);
        }
    }

    /// Waits until the disk has some records, and returns them.
    pub fn await_records(&self, disk: &Disk) -> Vec<DiskRecord> {
        let mut records = Vec::new();
        wait("records are written", || {
            records = disk.records();
            records.len() >= 3
        });
        records
    }

    /// Returns just after the node's next heartbeat.
    pub fn await_heartbeat(&self, node: &str) -> Instant {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node}");
        let renewed = || self.lab.api().get(&path).unwrap().json().unwrap()["spec"]["renewTime"].take();
        let before = renewed();
        wait("the next heartbeat", || renewed() != before);
        Instant::now()
    }

    pub fn node(&self, name: &str) -> Value {
        node(&self.lab, name)
    }

    pub fn pods_of(&self, app: &str, node: &str) -> Vec<Value> {
        let query = format!("labelSelector=app%3D{app}&fieldSelector=spec.nodeName%3D{node}");
        self.lab.api().list(&format!("/api/v1/namespaces/{PLANT}/pods?{query}")).unwrap()
    }

    pub fn outlive(&self, args: &str) -> CommandOutput {
        self.lab.run(env!("CARGO_BIN_EXE_outlive"), args, &self.lab.kubeconfig())
    }

    /// Pauses first, since each call starts a program.
    pub fn fence_status(&self) -> Value {
        std::thread::sleep(Duration::from_secs(2));
        serde_json::from_str(&self.outlive("fence status -o json").stdout).unwrap_or_default()
    }

    pub fn records(&self) -> Vec<Vec<DiskRecord>> {
        self.disks.iter().map(Disk::records).collect()
    }

    /// Waits until each disk's workload runs on the other machine, and continues its records. Returns the seconds
    /// from the last heartbeat until the disks were attached.
    pub fn await_failover(
        &self,
        title: &str,
        last_heartbeat: Instant,
        other: &str,
        earlier: &[Vec<DiskRecord>],
    ) -> u64 {
        let replacements = || self.disks.iter().map(|disk| self.pods_of(disk.name, other));
        wait("the replacements are scheduled, and have their disks", || {
            let attached = self.node(other)["status"]["volumesAttached"].as_array().map_or(0, Vec::len);
            attached == self.disks.len() && replacements().all(|pods| !pods.is_empty())
        });
        let attached = last_heartbeat.elapsed().as_secs();
        wait("they are Ready", || replacements().all(|pods| pods.iter().any(is_serving)));
        println!(
            "{title}: disks attached {attached} s after the last heartbeat, Ready at {} s",
            last_heartbeat.elapsed().as_secs()
        );
        for (disk, earlier) in self.disks.iter().zip(earlier) {
            self.await_more_records(disk, earlier, other);
        }
        attached
    }

    /// Waits until the machine has added to the records that the disk had, with none of them lost.
    pub fn await_more_records(&self, disk: &Disk, earlier: &[DiskRecord], machine: &str) {
        eventually(
            &format!("{machine} goes on with the records of {}", disk.name),
            outlive_lab::PATIENCE,
            || {
                let now = disk.records();
                check_whole(earlier, &now)?;
                match now.last() {
                    Some(last) if last.machine == machine => Ok(()),
                    last => Err(format!("the last is {last:?}")),
                }
            },
        );
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for machine in [&self.victim, &self.survivor] {
                eprintln!("The console of {}:\n{}", machine.name, machine.end_of_console());
            }
            eprintln!("{}", self.lab.kubectl("get nodes,pods -A -o wide").stdout);
            let held = format!("get leases,serviceaccounts,roles,rolebindings -n {WATCHDOG_NAMESPACE}");
            let columns = "KIND:.kind,NAME:.metadata.name,FINALIZERS:.metadata.finalizers";
            eprintln!("{}", self.lab.kubectl(&format!("{held} -o custom-columns={columns}")).stdout);
            let warnings = "get events -A --field-selector type=Warning,reason!=MissingClusterDNS";
            eprintln!("{}", self.lab.kubectl(warnings).stdout);
        }
    }
}

fn node(lab: &Lab, name: &str) -> Value {
    lab.api().get(&format!("/api/v1/nodes/{name}")).unwrap().json().unwrap_or_default()
}

pub fn readiness(node: &Value) -> &str {
    let mut conditions = node["status"]["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|each| each["type"] == "Ready")
        .and_then(|ready| ready["status"].as_str())
        .unwrap_or_default()
}

pub fn takes_pods(node: &Value) -> bool {
    let taints = ["not-ready", "unreachable", "out-of-service"];
    readiness(node) == "True"
        && !taints.iter().any(|taint| has_taint(node, &format!("node.kubernetes.io/{taint}")))
}

/// Polls slowly, to leave the cores to the guests. Returns how long the wait took.
#[track_caller]
pub fn wait(what: &str, mut condition: impl FnMut() -> bool) -> Duration {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "waited {PATIENCE:?} until {what}");
        std::thread::sleep(POLL);
    }
    println!("{:>4} s until {what}", started.elapsed().as_secs());
    started.elapsed()
}
