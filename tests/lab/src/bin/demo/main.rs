//! Shows outlive checking workloads on a real control plane.

mod admission;
mod drill;
mod measure;
mod measure_fence;
mod rewrite;
mod site;
mod stage;
mod tune;

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Parser;
use outlive_lab::workspace_binary;

use crate::measure::Side;
use crate::site::NODES;
use crate::stage::Stage;

/// Shows outlive checking workloads on a real Kubernetes control plane with simulated nodes.
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct DemoFlags {
    /// Leave the cluster up until Ctrl-C, and print how to reach it and how to cut a node's power
    #[arg(long)]
    keep: bool,

    /// Lose a node instead: first with `why` and `release`, and then in `outlive drill`, under the fencer
    #[arg(long)]
    drill: bool,

    /// Tune a site whose Pods are all older than outlive, and lose a node of it
    #[arg(long, conflicts_with = "drill")]
    tune: bool,

    /// Time a node's death at Kubernetes' default timers, without outlive and with the webhook (14 minutes), or
    /// with the fencer
    #[arg(long, value_name = "SIDE", num_args = 0..=1, default_missing_value = "both")]
    #[arg(conflicts_with_all = ["keep", "drill", "tune"])]
    measure: Option<Side>,

    /// Run the outlive and outlive-certs in this folder instead of building them
    #[arg(long, value_name = "FOLDER", conflicts_with = "measure")]
    binaries: Option<PathBuf>,
}

fn main() {
    let flags = DemoFlags::parse();
    // The lab reports failure by panicking, with a message that is meant to be read.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("error: {}", panic.payload_as_str().unwrap_or("unknown"))
    }));

    if let Some(side) = flags.measure {
        return measure::run(side);
    }

    let outlive = match &flags.binaries {
        Some(folder) => prebuilt(folder),
        None => {
            println!("Building outlive and outlive-certs");
            workspace_binary("outlive-certs");
            workspace_binary("outlive")
        }
    };

    println!("Starting etcd, the API server, the controllers and three simulated nodes on loopback");
    let lab = if flags.tune { tune::lab() } else { site::cluster().start() };

    println!("Applying manifests/install.yaml and running both programs under their ServiceAccounts");
    let _webhook = lab.install(&outlive);

    let mut stage = Stage::new(lab, outlive);
    if flags.drill {
        stage.play(drill::SCENES);
    } else if flags.tune {
        stage.play(tune::SCENES);
    } else {
        stage.play(admission::SCENES);
        stage.play(rewrite::SCENES);
    }

    if flags.keep {
        keep(&stage);
    }
    println!("\nThe cluster is now removed. To try it yourself: cargo demo --keep");
}

/// Returns the `outlive` in `folder`. Both programs must be there, or the lab would build the missing one.
fn prebuilt(folder: &Path) -> PathBuf {
    let folder = std::path::absolute(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    for name in ["outlive", "outlive-certs"] {
        assert!(folder.join(name).is_file(), "{} holds no {name}", folder.display());
    }
    println!("Using outlive and outlive-certs from {}", folder.display());
    folder.join("outlive")
}

fn keep(stage: &Stage) -> ! {
    println!("\nThe cluster stays up until Ctrl-C. In another terminal:\n");
    println!("  export KUBECONFIG={}", stage.lab.kubeconfig().display());
    let binaries = stage.outlive.parent().expect("outlive is in a folder");
    println!("  export PATH={}:{}:$PATH", binaries.display(), stage.lab.programs().display());
    println!("  kubectl get pods -A -o wide");
    println!("  outlive doctor");
    for (action, command) in [("cut a node's power", "Off"), ("give it back", "On")] {
        println!("\nTo {action}, switch its simulated plug:\n");
        for node in NODES {
            let url = stage.plug(node).url();
            println!("  curl --noproxy '*' '{url}/cm?cmnd=Power1%20{command}'    # {node}");
        }
    }
    println!("\n`outlive why` explains an outage, and `outlive drill NODE --by-hand` measures one.");
    loop {
        std::thread::sleep(Duration::MAX);
    }
}
