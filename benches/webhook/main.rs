//! Measures outlive beside OPA, conftest and kubectl in one run on loopback. See `docs/performance.md`.

mod agent;
mod api_server;
mod contestants;
mod fencer;
mod files;
mod floor;
mod growth;
mod large_cluster;
mod load;
mod measure;
mod monitor;
mod objects;
mod reviews;

use std::process::ExitCode;

const OUTLIVE: &str = env!("CARGO_BIN_EXE_outlive");

/// Each entry is a part's name, the programs that it needs, and the function that runs it.
type BenchmarkPart = (&'static str, &'static [&'static str], fn());

const PARTS: [BenchmarkPart; 9] = [
    ("reviews", &["opa", "h2load", "curl"], reviews::run),
    ("latency", &["opa"], api_server::run),
    ("files", &["conftest"], files::run),
    ("growth", &[], growth::run),
    ("cluster", &[], large_cluster::run),
    ("small-site", &[], large_cluster::run_small),
    ("fencer", &[], fencer::run),
    ("agent", &[], agent::run),
    (ON_REQUEST, &[], large_cluster::run_tenfold),
];
/// This part takes 20 minutes and 10 GB of memory, so it runs only when it is named.
const ON_REQUEST: &str = "tenfold-cluster";

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [command, address, tls_dir] = &args[..]
        && command == "floor"
    {
        floor::serve(address, tls_dir);
        return ExitCode::SUCCESS;
    }
    let names = PARTS.map(|(name, ..)| name);
    if let Some(unknown) = args.iter().find(|arg| !names.contains(&arg.as_str())) {
        eprintln!("error: the benchmark has no part {unknown:?}; its parts are {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    let is_wanted =
        |name: &str| if args.is_empty() { name != ON_REQUEST } else { args.iter().any(|arg| arg == name) };
    let parts = || PARTS.iter().filter(|(name, ..)| is_wanted(name));
    if let Some(missing) =
        parts().flat_map(|(_, needs, _)| *needs).find(|name| outlive_lab::on_path(name).is_none())
    {
        eprintln!("error: {missing} is not on the PATH; docs/performance.md says how to install it");
        return ExitCode::FAILURE;
    }
    println!("| Work | outlive | Beside | Ratio | Target |\n|---|---|---|---|---|");
    parts().for_each(|(.., run)| run());
    ExitCode::SUCCESS
}
