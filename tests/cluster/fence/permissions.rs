//! What the fencer's ServiceAccount may do, and how a missing permission is reported.

use outlive_lab::{FENCE_NAMESPACE, Lab, PATIENCE, eventually};

use super::assert_says;
use crate::cluster::OUTLIVE;

#[test]
fn the_fencers_pods_spread_its_service_account_can_do_little_and_a_missing_permission_shows_before_the_outage()
 {
    let lab = Lab::builder().nodes(&["a", "b"]).start();
    let status = || lab.run(OUTLIVE, "fence status", &lab.kubeconfig());
    assert_says(&status(), "manifests/fence.yaml");
    assert_eq!(lab.kubectl("apply -f manifests/fence.yaml").ok().stderr, "");
    eventually("a replica is on each node", PATIENCE, || {
        let mut nodes: Vec<_> = lab.pods().iter().map(|pod| pod["spec"]["nodeName"].to_string()).collect();
        nodes.sort();
        nodes == [r#""a""#, r#""b""#]
    });
    for request in [
        "deletecollection pods -n default",
        "create pods --subresource eviction -n default",
        "delete nodes",
        "delete volumeattachments",
        "get secrets -n default",
        "list secrets -n outlive-fence",
        "patch configmaps/outlive-fence -n outlive-fence",
    ] {
        let asked = lab.kubectl(&format!(
            "auth can-i {request} --as system:serviceaccount:{FENCE_NAMESPACE}:outlive-fence"
        ));
        assert_eq!(asked.stdout.trim(), "no", "{request}");
    }

    let plug = lab.plug("a");
    lab.configure_fencer(&outlive_lab::fence_config(
        "mode: enforce",
        &[("a", &plug), ("typo", &lab.plug("b"))],
    ));
    lab.kubectl(r#"patch clusterrole outlive-fence --type json -p '[{"op": "remove", "path": "/rules/2"}]'"#)
        .ok();
    let _replica = lab.fencer(OUTLIVE, "");
    eventually("the plug's meter counts", PATIENCE, || !status().stdout.contains("no meter"));
    let broken = status();
    assert_eq!(broken.status, Some(1));
    insta::assert_snapshot!("fence-status", broken.stdout);
}
