//! Measures outlive beside OPA, conftest and kubectl in one run on loopback. See `docs/performance.md`.

mod api_server;
mod files;
mod floor;
mod large_cluster;
mod measure;
mod objects;
mod reviews;

const OUTLIVE: &str = env!("CARGO_BIN_EXE_outlive");

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [command, address, tls_dir] = &args[..]
        && command == "floor"
    {
        return floor::serve(address, tls_dir);
    }
    let wanted = |part: &str| args.is_empty() || args.iter().any(|arg| arg == part);
    println!("| Work | outlive | Beside | Ratio | Target |\n|---|---|---|---|---|");
    for (part, run) in
        [("reviews", reviews::run as fn()), ("files", files::run), ("cluster", large_cluster::run)]
    {
        if wanted(part) {
            run();
        }
    }
}
