//! Measures the monitor's memory, and its CPU while nothing changes.

use std::time::Duration;

use outlive_lab::{Lab, cpu_time};

use crate::OUTLIVE;
use crate::measure::{Samples, bound, peak};

/// This time spans several intervals, and several renewals of each watch.
const IDLE: Duration = Duration::from_secs(60);

/// `site` says what the lab holds.
pub fn measure(lab: &Lab, site: &str, pods: usize, most_mib: f64, most_percent: f64) {
    lab.install_monitor("monitor.yaml");
    let monitor = lab.monitor(OUTLIVE, "--interval 5");
    // A second forecast is made while the first is still shown.
    lab.kubectl("create namespace one-change").ok();
    std::thread::sleep(Duration::from_secs(15));
    assert!(monitor.metrics().sum("outlive_node_loss_workloads", &[]) >= pods as f64 / 2.0);
    assert!(monitor.page().contains("node-1"));
    let id = monitor.process.id();
    let before = cpu_time(id).unwrap();
    std::thread::sleep(IDLE);
    let share = 100.0 * (cpu_time(id).unwrap() - before).div_duration_f64(IDLE);
    bound(&format!("the monitor's memory {site}"), "MiB", &peak(id), most_mib);
    bound("its CPU when idle", "% of a core", &Samples(vec![share]), most_percent);
}
