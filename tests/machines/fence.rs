//! The fencer runs as Pods from `manifests/fence.yaml`. One machine loses power, and then the other its network.

use outlive_lab::{FENCE_NAMESPACE, Lab, fence_config};
use serde_json::json;

use crate::site::{HOST, PLANT, SURVIVOR, Site, VICTIM, takes_pods, wait};

/// Each app has a disk of the same name.
const APPS: [&str; 2] = ["queue", "db"];
/// Both times are shorter than their defaults. The short `forceAfter` holds only because neither machine is a server,
/// and neither runs a bare Pod or a program that renews a Lease.
const SETTINGS: &str = "mode: enforce\nforceAfter: 45\nreturnAfter: 5";

pub fn run() {
    let site = Site::start(Lab::builder(), &APPS);
    let plugs = [site.victim.plug(HOST), site.survivor.plug(HOST)];
    let config = fence_config(SETTINGS, &[(VICTIM, &plugs[0]), (SURVIVOR, &plugs[1])]);
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "outlive-fence"}, "data": {"config.yaml": config}});
    // The configuration comes first, or the kubelets would take a minute to hand it on.
    site.lab.namespace(FENCE_NAMESPACE, &[]);
    site.lab.apply(FENCE_NAMESPACE, &map.to_string()).ok();
    site.lab.kubectl("apply -f manifests/fence.yaml").ok();
    await_the_fencer(&site);
    site.lab.namespace(PLANT, &[]);
    site.deploy(&APPS);

    let last_heartbeat = site.await_heartbeat(VICTIM);
    plugs[0].set(false);
    site.await_failover("Power cut", last_heartbeat, SURVIVOR, &site.records());
    plugs[0].set(true);
    wait("the fencer takes the machine back", || takes_pods(&site.node(VICTIM)));
    await_the_fencer(&site);

    let last_heartbeat = site.await_heartbeat(SURVIVOR);
    site.survivor.cut_network();
    wait("the fencer switches the machine off", || !plugs[1].is_on());
    let at_the_end = site.records();
    site.survivor.restore_network();
    site.await_failover("Partition", last_heartbeat, VICTIM, &at_the_end);
    wait("the fencer brings the machine back", || takes_pods(&site.node(SURVIVOR)));

    assert_eq!(plugs.each_ref().map(|plug| plug.commands()), [vec![], vec![false, true]]);
    for (disk, earlier) in site.disks.iter().zip(&at_the_end) {
        site.await_more_records(disk, earlier, VICTIM);
        assert_eq!(
            site.writers.writers_in_order(disk.name),
            [VICTIM, SURVIVOR, VICTIM],
            "who wrote to {}",
            disk.name
        );
        assert!(!site.writers.two_wrote_at_once(disk.name));
    }
    println!("{}", site.outlive("fence status --history").stdout);
}

fn await_the_fencer(site: &Site) {
    wait("each machine can be switched off from the other", || {
        let status = site.fence_status();
        (0..2).all(|node| {
            status["nodes"][node]["fenceable"] == true
                && matches!(
                    status["nodes"][node]["notForceable"]["code"].as_str(),
                    None | Some("nothing-to-free")
                )
        })
    });
}
