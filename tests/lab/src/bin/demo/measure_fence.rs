//! Times a node's death under the fencer, with its defaults and Kubernetes' own.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use outlive_lab::{
    FENCE_NAMESPACE, Lab, PATIENCE, SimulatedNode, eventually, fence_config, is_serving, workspace_binary,
};

use crate::site::{self, NODES, PLANT, VICTIM};

/// Each has one Pod on the victim. The last is a bare Pod, which stays there.
const APPS: [&str; 9] = [
    "web",
    "db",
    "queue",
    "csi-attacher",
    "csi-provisioner",
    "csi-resizer",
    "csi-snapshotter",
    "zigbee",
    "sensor",
];
const STATEFUL: [&str; 2] = ["db", "queue"];
/// This many Pods must move.
const PODS: usize = 30;
const WEB_PODS: usize = PODS - (APPS.len() - 2);
/// The rounds fall on different parts of the controllers' periods.
const DELAYS: [u64; 3] = [0, 7, 14];
const WATCH: Duration = Duration::from_secs(420);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Death {
    /// The node's plug reads Off.
    PlugOff,
    /// The node's plug reads On, and measures no draw.
    DeadSupply,
    /// The node's power supply dies, and the leaders and the fencer's API server die with it.
    Server,
    Hang,
}

pub fn run() {
    let outlive = workspace_binary("outlive");
    println!("Seconds from the last heartbeat until the last replacement is Ready, in each round:");
    for death in [Death::PlugOff, Death::DeadSupply, Death::Server, Death::Hang] {
        let delays = if death == Death::Hang { &DELAYS[..1] } else { &DELAYS };
        let rounds: Vec<_> =
            delays.iter().map(|&delay| round(&outlive, death, Duration::from_secs(delay))).collect();
        let [stateless, stateful] =
            [0, 1].map(|shape| Vec::from_iter(rounds.iter().map(|round| round[shape])));
        println!("{death:?}: stateless {stateless:.1?}, StatefulSet and RWO volume {stateful:.1?}");
    }
}

fn round(outlive: &Path, death: Death, delay: Duration) -> [f64; 2] {
    let lab = start(death);
    let plugs = NODES.map(|node| lab.plug(node));
    lab.install_fencer(&fence_config("mode: enforce", &Vec::from_iter(NODES.into_iter().zip(&plugs))));
    lab.publish_the_api_server();
    let relay = lab.relay(&lab.kubeconfig_for(FENCE_NAMESPACE, "outlive-fence"));
    let [mut on_the_victim, _survivor] = [NODES[0], NODES[1]].map(|node| {
        lab.fencer(outlive, &format!("--node-name {node} --kubeconfig '{}'", relay.kubeconfig.display()))
    });
    eventually("every node is covered", PATIENCE, || {
        lab.run(outlive, "fence status", &lab.kubeconfig()).success()
    });
    thread::sleep(delay);

    if death == Death::PlugOff {
        plugs[0].set(false);
    } else {
        lab.silence(VICTIM);
    }
    if matches!(death, Death::DeadSupply | Death::Server) {
        plugs[0].set_watts(0.0);
    }
    // The last heartbeat came up to a second ago.
    let last_heartbeat = Instant::now() - outlive_lab::HEARTBEAT;
    on_the_victim.process.stop();
    if death == Death::Server {
        relay.toggle();
        lab.stop_the_leaders();
    }
    let mut times = [None; 2];
    while times.contains(&None) {
        assert!(last_heartbeat.elapsed() < WATCH, "{death:?}: not back within {WATCH:?}");
        thread::sleep(Duration::from_millis(500));
        let apps = site::ready_elsewhere(&lab);
        let stateful = apps.iter().filter(|app| STATEFUL.contains(&app.as_str())).count();
        let are_back = [apps.len() - stateful == PODS - STATEFUL.len(), stateful == STATEFUL.len()];
        for (time, is_back) in times.iter_mut().zip(are_back) {
            if is_back {
                time.get_or_insert(last_heartbeat.elapsed().as_secs_f64());
            }
        }
    }
    if let Some(starvation) = lab.overload_warning() {
        println!("{starvation}");
    }
    times.map(Option::unwrap_or_default)
}

fn start(death: Death) -> Lab {
    let mut builder = Lab::builder()
        .controller_manager_flag("--kube-api-qps=20")
        .controller_manager_flag("--kube-api-burst=30");
    if death == Death::Server {
        let server = |name| SimulatedNode::new(name).label("node-role.kubernetes.io/control-plane", "");
        builder = NODES.into_iter().map(server).fold(builder.standbys(), |builder, node| builder.node(node));
    } else {
        builder = builder.nodes(&NODES);
    }
    let lab = builder.start();
    lab.namespace(PLANT, &[]);
    site::deploy(&lab, &["outage.yaml", "home-lab.yaml", "sensor.yaml"], &APPS);
    lab.steer_to(VICTIM, || {
        lab.kubectl(&format!("scale -n {PLANT} deployment/web --replicas {WEB_PODS}")).ok();
        eventually("every Pod runs", PATIENCE, || {
            lab.pods().iter().filter(|pod| is_serving(pod)).count() == PODS + 1
        });
    });
    lab
}
