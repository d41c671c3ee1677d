//! Shows outlive judging workloads on a real control plane.

mod admission;
mod rewrite;
mod stage;

use std::time::Duration;

use clap::Parser;
use outlive_lab::{Lab, workspace_binary};

use crate::stage::Stage;

/// Shows outlive judging workloads on a real Kubernetes control plane with simulated nodes.
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Options {
    /// Leave the cluster up until Ctrl-C, and print its kubeconfig
    #[arg(long)]
    keep: bool,
}

fn main() {
    let options = Options::parse();
    // The lab reports failure by panicking, with a message that is meant to be read.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("error: {}", panic.payload_as_str().unwrap_or("unknown"))
    }));

    println!("Building outlive and outlive-certs");
    let outlive = workspace_binary("outlive");
    workspace_binary("outlive-certs");

    println!("Starting etcd, the API server, the controllers and three simulated nodes on loopback");
    let lab = Lab::builder().nodes(&["edge-1", "edge-2", "edge-3"]).start();

    println!("Applying manifests/install.yaml and running both programs under their ServiceAccounts");
    let _webhook = lab.install(&outlive);

    let mut stage = Stage::new(lab, outlive);
    stage.play(admission::SCENES);
    stage.play(rewrite::SCENES);

    if options.keep {
        keep(&stage);
    }
    println!("\nThe cluster is now removed. To try it yourself: cargo demo --keep");
}

fn keep(stage: &Stage) -> ! {
    println!("\nThe cluster stays up until Ctrl-C. In another terminal:\n");
    println!("  export KUBECONFIG={}", stage.lab.kubeconfig().display());
    println!("  export PATH={}:$PATH", stage.lab.programs().display());
    println!("  kubectl get pods -A");
    loop {
        std::thread::sleep(Duration::MAX);
    }
}
