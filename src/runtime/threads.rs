//! Sets the process up as a small server, and starts its threads.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};

/// More threads would cost memory on a large node, and gain nothing at the rate at which a control plane calls.
const MAX_THREADS: usize = 4;

pub fn start() -> std::io::Result<Runtime> {
    disable_huge_pages();
    // A soft limit of 1024 files would run out before the listener's own limit does.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    let threads = std::thread::available_parallelism().map_or(1, |count| count.get().min(MAX_THREADS));
    Builder::new_multi_thread().worker_threads(threads).enable_all().build()
}

/// Huge pages speed up a short command, but would make a small server's memory 50% larger.
pub fn disable_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}
