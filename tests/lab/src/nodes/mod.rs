//! Simulates nodes: their kubelets, and the attacher of their disks.
//!
//! No container runs and no Pod gets an address. So outlive's own Pods are only objects here, and its
//! Service still leads to the local program that listens on the ClusterIP.

mod attacher;
mod kubelet;
mod node;
mod volumes;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, PoisonError, RwLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
pub use attacher::CSI_DRIVER;
pub use node::SimulatedNode;
use serde_json::Value;

use crate::wait::must;
use crate::{Client, PATIENCE, eventually};

/// A simulated node renews its Lease this often.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// A heartbeat takes milliseconds. One that is this late shows a machine too busy to keep time.
const TOO_LATE: Duration = Duration::from_secs(2);
const SYNC_PERIOD: Duration = Duration::from_millis(300);
/// The kubelets may take this long to start a whole node's Pods before they count as late.
const LONGEST_SYNC: Duration = Duration::from_secs(2);

/// This says whether each node has power. A kubelet holds the lock while it acts, so none acts after a power cut.
type PowerByNode = BTreeMap<String, RwLock<bool>>;

#[derive(Default)]
pub(crate) struct NodeSimulation {
    power: Arc<PowerByNode>,
    loops: Vec<(Sender<()>, JoinHandle<()>)>,
    /// No heartbeat and no Pod's start has come later than this, in milliseconds.
    worst_lag: Arc<AtomicU64>,
}

impl NodeSimulation {
    pub fn start(api: &Client, nodes: &[SimulatedNode]) -> Result<Self> {
        if nodes.is_empty() {
            return Ok(Self::default());
        }
        attacher::register(api)?;
        nodes.iter().try_for_each(|node| node.register(api))?;
        let power = nodes.iter().map(|node| (node.name.clone(), RwLock::new(true))).collect();
        let mut simulation = Self { power: Arc::new(power), loops: Vec::new(), worst_lag: Arc::default() };
        let worst_lag = simulation.worst_lag.clone();
        let mut last_beat = Instant::now();
        simulation.repeat(HEARTBEAT, api, move |api, power| {
            each_powered(power, |node| kubelet::renew_lease(api, node));
            let lag = last_beat.elapsed().saturating_sub(HEARTBEAT);
            worst_lag.fetch_max(lag.as_millis() as u64, Ordering::Relaxed);
            last_beat = Instant::now();
            Ok(())
        });
        simulation.repeat(SYNC_PERIOD, api, |api, _| attacher::attach(api));
        let worst_lag = simulation.worst_lag.clone();
        simulation.repeat(SYNC_PERIOD, api, move |api, power| {
            let started = Instant::now();
            let cluster = kubelet::ClusterListing::read(api)?;
            each_powered(power, |node| kubelet::sync(api, node, &cluster));
            let lag = started.elapsed().saturating_sub(LONGEST_SYNC);
            worst_lag.fetch_max(lag.as_millis() as u64, Ordering::Relaxed);
            Ok(())
        });
        eventually("the node controller lifts the not-ready taints", PATIENCE, || {
            let starting = |taint: &Value| taint["key"] == "node.kubernetes.io/not-ready";
            let open = |node: &Value| !items(&node["spec"]["taints"]).iter().any(starting);
            api.list("/api/v1/nodes").is_ok_and(|nodes| nodes.iter().all(open))
        });
        Ok(simulation)
    }

    pub fn set_powered(&self, node: &str, powered: bool) -> Result<()> {
        set_powered(&self.power, node, powered)
    }

    pub fn is_powered(&self, node: &str) -> bool {
        self.power.get(node).is_some_and(|switch| *switch.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// The node comes back by itself, in the same boot.
    pub fn silence_for(&self, node: &str, time: Duration) -> Result<()> {
        self.set_powered(node, false)?;
        let (power, node) = (self.power.clone(), node.to_owned());
        std::thread::spawn(move || {
            std::thread::sleep(time);
            must(set_powered(&power, &node, true));
        });
        Ok(())
    }

    /// Switches the node as a plug does: each time that it comes on, it is in a new boot.
    pub fn power_cable(&self, api: &Client, node: &str) -> Result<impl FnMut(bool) + Send + use<>> {
        let (api, power, node) = (api.clone(), self.power.clone(), node.to_owned());
        kubelet::report_a_new_boot(&api, &node)?;
        Ok(move |on| {
            if on {
                must(kubelet::report_a_new_boot(&api, &node));
            }
            must(set_powered(&power, &node, on));
        })
    }

    pub fn overload_warning(&self) -> Option<String> {
        let lag = Duration::from_millis(self.worst_lag.load(Ordering::Relaxed));
        if lag < TOO_LATE {
            return None;
        }
        Some(format!("the lab is starved: a kubelet came {lag:.1?} late; try a quieter machine"))
    }

    /// A step that fails, as it does on a conflict or while the API server restarts, is simply repeated.
    fn repeat(
        &mut self,
        period: Duration,
        api: &Client,
        mut step: impl FnMut(&Client, &PowerByNode) -> Result<()> + Send + 'static,
    ) {
        let (api, power) = (api.clone(), self.power.clone());
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            while stopped.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                let _ = step(&api, &power);
            }
        });
        self.loops.push((stop, thread));
    }
}

impl Drop for NodeSimulation {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Some(overload_warning) = self.overload_warning()
        {
            eprintln!("{overload_warning}");
        }
        for (stop, thread) in self.loops.drain(..) {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn set_powered(power: &PowerByNode, node: &str, powered: bool) -> Result<()> {
    let switch = power.get(node).with_context(|| format!("the lab has no node {node}"))?;
    *switch.write().unwrap_or_else(PoisonError::into_inner) = powered;
    Ok(())
}

/// One node's failure must not hold up the others.
fn each_powered(power: &PowerByNode, act: impl Fn(&str) -> Result<()>) {
    for (node, switch) in power {
        let powered = switch.read().unwrap_or_else(PoisonError::into_inner);
        if *powered {
            let _ = act(node);
        }
    }
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
