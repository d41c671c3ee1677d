//! Measures the memory of the watchdog's agent, through a restart of the API server. It must not open a real device.

use std::thread::sleep;
use std::time::Duration;

use outlive_lab::Lab;

use crate::measure::{bound, peak};

const AGENT: &str = env!("CARGO_BIN_EXE_outlive-watchdog");
const HALF: Duration = Duration::from_secs(30);

pub fn run() {
    let lab = Lab::builder().nodes(&["a"]).start();
    lab.install_fencer("version: 1");
    lab.publish_the_api_server();
    let agent = lab.spawn(AGENT, "--device 213 --node-name a", &lab.kubeconfig_of_agent("a"));
    sleep(HALF);
    lab.restart_api_server();
    sleep(HALF);
    assert!(agent.logs().contains("there is no /dev/watchdog213"), "{}", agent.logs());
    bound("the memory of the watchdog's agent", "MiB", &peak(agent.id()), 12.0);
}
