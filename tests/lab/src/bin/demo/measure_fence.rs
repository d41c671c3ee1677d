//! Times a node's death under the fencer, with its defaults and Kubernetes' own.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use outlive_lab::{
    FENCE_NAMESPACE, Lab, Node, PATIENCE, eventually, fence_config, is_serving, workspace_binary,
};

use crate::site::{self, NODES, PLANT, VICTIM};

/// With `db` and `queue`, the victim has 30 Pods.
const STATELESS_PODS: usize = 28;
/// Kubernetes removes a released node's Pods every 20 s, so the rounds fall on different parts of that.
const DELAYS: [u64; 3] = [0, 7, 14];
const WATCH: Duration = Duration::from_secs(180);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Death {
    PowerCut,
    Hang,
    /// A power cut that takes the leaders and the fencer's API server along.
    Server,
}

pub fn run() {
    let outlive = workspace_binary("outlive");
    println!(
        "Seconds from the last heartbeat until the last replacement is Ready, in {} rounds:",
        DELAYS.len()
    );
    for death in [Death::PowerCut, Death::Hang, Death::Server] {
        let rounds = DELAYS.map(|delay| round(&outlive, death, Duration::from_secs(delay)));
        let [stateless, stateful] = [0, 1].map(|shape| rounds.map(|round| round[shape]));
        println!("{death:?}: stateless {stateless:.0?}, StatefulSet and RWO volume {stateful:.0?}");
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
    thread::sleep(delay + Duration::from_secs(2));

    if death == Death::Hang {
        lab.silence(VICTIM);
    } else {
        plugs[0].set(false);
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
        let stateless = apps.iter().filter(|app| *app == "web").count();
        for (time, is_back) in
            times.iter_mut().zip([stateless == STATELESS_PODS, apps.len() - stateless == 2])
        {
            if is_back {
                time.get_or_insert(last_heartbeat.elapsed().as_secs_f64());
            }
        }
    }
    if let Some(starvation) = lab.starvation() {
        println!("{starvation}");
    }
    times.map(Option::unwrap_or_default)
}

fn start(death: Death) -> Lab {
    let mut builder = Lab::builder()
        .controller_manager_flag("--kube-api-qps=20")
        .controller_manager_flag("--kube-api-burst=30");
    if death == Death::Server {
        let server = |name| Node::new(name).label("node-role.kubernetes.io/control-plane", "");
        builder = NODES.into_iter().map(server).fold(builder.standbys(), |builder, node| builder.node(node));
    } else {
        builder = builder.nodes(&NODES);
    }
    let lab = builder.start();
    lab.namespace(PLANT, &[]);
    site::deploy(&lab, &["outage.yaml"], &["web", "db", "queue"]);
    lab.steer_to(VICTIM, || {
        lab.kubectl(&format!("scale -n {PLANT} deployment/web --replicas {STATELESS_PODS}")).ok();
        eventually("30 Pods run", PATIENCE, || {
            lab.pods().iter().filter(|pod| is_serving(pod)).count() == STATELESS_PODS + 2
        });
    });
    lab
}
