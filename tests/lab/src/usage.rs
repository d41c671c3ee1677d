//! Reads what a running process has used, as Linux reports it.

use std::fs;
use std::time::Duration;

/// Returns the most memory that the process has had resident, in MiB, or `None` once it has exited.
pub fn peak_mib(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

/// Sums the user and system time of the living threads. The process's own total counts only in steps of 10 ms.
pub fn cpu_time(process: u32) -> Option<Duration> {
    let own = |thread: std::io::Result<fs::DirEntry>| {
        let figures = fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        figures.split(' ').next()?.parse().ok().map(Duration::from_nanos)
    };
    fs::read_dir(format!("/proc/{process}/task")).ok()?.map(own).sum()
}
