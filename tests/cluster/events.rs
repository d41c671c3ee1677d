//! An Event that could not be written does not count as written.

use outlive_lab::{PATIENCE, eventually};

use crate::cluster::TestCluster;
use crate::objects::pod;

#[test]
fn an_event_that_was_refused_is_written_when_its_cause_comes_again() {
    let cluster = TestCluster::start();
    let namespace = cluster.namespace("audit");
    let create_and_delete = || {
        namespace.apply(&pod("sensor")).ok();
        namespace.kubectl("delete pod sensor").ok();
    };
    let may_write = || {
        let account = "system:serviceaccount:outlive-system:outlive";
        namespace.kubectl(&format!("auth can-i create events --as {account}")).success()
    };
    let mut role = cluster.lab.get("clusterrole outlive");
    role["rules"].as_array_mut().unwrap().retain(|rule| rule["resources"][0] != "events");
    cluster.lab.kubectl_stdin("replace -f -", &role.to_string()).ok();
    eventually("the permission is gone", PATIENCE, || !may_write());
    create_and_delete();
    eventually("the Event is refused", PATIENCE, || {
        !cluster.log_lines(&["cannot write an Event"]).is_empty()
    });

    cluster.lab.kubectl("apply -f manifests/install.yaml").ok();
    eventually("the permission is back", PATIENCE, may_write);
    create_and_delete();
    eventually("the Event is written", PATIENCE, || {
        namespace.list("events").iter().any(|event| event["reason"] == "WouldDeny")
    });
}
