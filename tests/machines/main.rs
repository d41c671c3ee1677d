//! Tests outlive under real kubelets, in QEMU guests whose plug can be pulled. See `docs/machines.md`.
//!
//! These need root and QEMU, so they are ignored by default: `cargo test --test machines -- --ignored --nocapture`

mod disk;
mod fence;
mod guest;
mod images;
mod machine;
mod namespace;
mod packages;
mod partition;
mod power_cut;
mod real_site;
mod shell;
mod site;
mod watchdog;
mod writers;

use images::Images;

#[test]
#[ignore = "needs root and QEMU"]
fn power_cut() {
    namespace::run_inside("power_cut", Images::Outlive, power_cut::run);
}

#[test]
#[ignore = "needs root and QEMU"]
fn releasing_a_running_node_gives_two_writers() {
    namespace::run_inside("releasing_a_running_node_gives_two_writers", Images::Outlive, partition::run);
}

#[test]
#[ignore = "needs root and QEMU"]
fn the_fencer_ends_a_power_cut_and_a_partition() {
    namespace::run_inside("the_fencer_ends_a_power_cut_and_a_partition", Images::Outlive, fence::run);
}

#[test]
#[ignore = "needs root and QEMU"]
fn watchdog() {
    namespace::run_inside("watchdog", Images::Outlive, watchdog::run);
}

#[test]
#[ignore = "needs root and QEMU"]
fn real_site() {
    namespace::run_inside("real_site", Images::RealSite, real_site::run);
}
