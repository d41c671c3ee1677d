//! Sets up the small cluster in which the drill and the measurement lose a node.

use outlive_lab::{Lab, LabBuilder, PATIENCE, eventually, is_serving};

pub const VICTIM: &str = "edge-1";
pub const NODES: [&str; 3] = [VICTIM, "edge-2", "edge-3"];
pub const PLANT: &str = "plant";

pub fn cluster() -> LabBuilder {
    Lab::builder().nodes(&NODES)
}

/// Applies files of `tests/lab/demo`, and returns once each of `apps` has its one Pod ready on the victim.
pub fn deploy(lab: &Lab, files: &[&str], apps: &[&str]) {
    lab.steer_to(VICTIM, || {
        for file in files {
            lab.kubectl(&format!("apply -n {PLANT} -f tests/lab/demo/{file}")).ok();
        }
        await_on_the_victim(lab, apps);
    });
}

pub fn await_on_the_victim(lab: &Lab, apps: &[&str]) {
    eventually("every workload runs on the victim", PATIENCE, || {
        let pods = lab.pods();
        apps.iter().all(|app| {
            let own: Vec<_> = pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == *app).collect();
            matches!(own[..], [pod] if is_serving(pod) && pod["spec"]["nodeName"] == VICTIM)
        })
    });
}

/// Returns the `app` labels of the Pods that are ready on a surviving node.
pub fn ready_elsewhere(lab: &Lab) -> Vec<String> {
    let pods = lab.pods();
    let moved = pods.iter().filter(|pod| is_serving(pod) && pod["spec"]["nodeName"] != VICTIM);
    moved.filter_map(|pod| pod["metadata"]["labels"]["app"].as_str().map(str::to_owned)).collect()
}
