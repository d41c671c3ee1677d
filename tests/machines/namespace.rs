//! Runs a test in a network namespace of its own, which has no route out and ends with the test.

use std::process::Command;

use outlive_lab::{on_path, run_to_its_end};
use parking_lot::Mutex;

use crate::images::Images;

/// This variable is set in the copy of the test that runs inside.
const INSIDE: &str = "OUTLIVE_MACHINES_INSIDE";
const PROGRAMS: [&str; 10] = [
    "qemu-system-x86_64",
    "unshare",
    "ip",
    "mkfs.ext4",
    "debugfs",
    "apt-get",
    "dpkg",
    "micromamba",
    "chroot",
    "strip",
];

/// Two guests take both cores of a small machine.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Starts this test again by its `name`, and there runs `test`, whose guests have these `images`.
pub fn run_inside(name: &str, images: Images, test: fn()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    if let Some(missing) = what_is_missing() {
        // A panic would print a source location and a backtrace, which are of no use here.
        eprintln!("error: the machine tests need {missing}; see docs/machines.md");
        std::panic::resume_unwind(Box::new(()));
    }
    let _lock = ONE_AT_A_TIME.lock();
    // These steps need the network, so they run before the test enters its namespace.
    crate::guest::Guest::cached();
    outlive_lab::install_programs();
    images.prepare();

    let mut again = Command::new("unshare");
    again.arg("--net").arg(std::env::current_exe().unwrap());
    again.args(["--exact", name, "--ignored", "--nocapture", "--quiet"]).env(INSIDE, "1");
    assert!(run_to_its_end(&mut again).success(), "{name} failed, as told above");
}

fn what_is_missing() -> Option<String> {
    if !rustix::process::geteuid().is_root() {
        return Some("root, for their network namespace".into());
    }
    if !cfg!(target_arch = "x86_64") {
        return Some("an x86-64 host".into());
    }
    let program = PROGRAMS.into_iter().find(|program| on_path(program).is_none())?;
    Some(format!("{program} on the PATH"))
}
