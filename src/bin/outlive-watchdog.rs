//! The binary `outlive-watchdog` holds only the watchdog's agent, because the agent locks its memory on every node.
//!
//! It uses the system's allocator. The agent allocates little, so mimalloc's speed would gain nothing.

use std::process::ExitCode;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    outlive::watchdog_main()
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    eprintln!("error: outlive-watchdog runs only on Linux");
    ExitCode::from(2)
}
