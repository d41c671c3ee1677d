//! Runs a real Kubernetes control plane on loopback, for outlive's tests and demo.
//!
//! ```no_run
//! let lab = outlive_lab::Lab::start();
//! let _webhook = lab.install("target/debug/outlive");
//! lab.namespace("shop", &[("outlive.dev/mode", "enforce")]);
//! let denial = lab.kubectl("run sensor -n shop --image app:1").failed();
//! assert!(denial.stderr.contains("bare-pod"));
//! ```
//!
//! Every call blocks, so make none from async code. A call that cannot do its job panics and says why.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `OUTLIVE_LAB_BIN` | a folder that holds the programs; without it they are installed in `~/.cache/outlive-lab` |
//! | `OUTLIVE_LAB_KUBERNETES` | the version to install, such as `1.30.3` |

mod builder;
mod chromium;
mod client;
mod containers;
mod control_plane;
mod credentials;
mod fencer;
mod install;
mod lab;
mod metrics;
mod monitor;
mod network;
mod nodes;
mod outage;
mod plug;
mod process;
mod programs;
mod relay;
mod server;
mod server_death;
mod terminal;
mod tool;
mod usage;
mod wait;
mod webhook;

pub use builder::LabBuilder;
pub use chromium::{Chromium, Screen};
pub use client::{Client, Reply};
pub use containers::Containers;
pub use fencer::{FENCE_NAMESPACE, Fencer, WATCHDOG_NAMESPACE, fence_config};
pub use install::{NAMESPACE, cargo, repository, workspace_binary};
pub use lab::Lab;
pub use metrics::Metrics;
pub use monitor::Monitor;
pub use nodes::{CSI_DRIVER, HEARTBEAT, SimulatedNode};
pub use outage::{has_taint, is_serving};
pub use plug::Plug;
pub use process::{Process, run_to_its_end};
pub use programs::{cache_folder, install_programs, kubernetes_version};
pub use relay::Relay;
pub use rustix::process::Signal;
pub use server_death::TIME_TO_LEAVE_A_DEAD_SERVER;
pub use terminal::Terminal;
pub use tool::{CommandOutput, on_path};
pub use usage::{cpu_time, peak_mib};
pub use wait::{PATIENCE, eventually};
pub use webhook::Webhook;
