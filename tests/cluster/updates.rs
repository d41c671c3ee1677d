//! An update is denied only for a finding that it brings.

use serde_json::json;

use crate::cluster::{AdmissionOutput, shared};
use crate::objects::{WithField, deployment, pod};

const STRICT: &str = "version: 1\nrules: {pinned-to-node: deny, never-evicted: deny}";

#[test]
fn a_workload_from_before_the_opt_in_can_be_changed_but_not_made_worse() {
    let namespace = shared().namespace_under(STRICT);
    let camera = deployment("camera").with("spec/template/spec/nodeName", "edge-1");
    namespace.apply(&camera).assert_denied("pinned-to-node");
    namespace.relabel("audit");
    namespace.apply(&camera).assert_silent();
    namespace.apply(&pod("old")).assert_silent();
    namespace.relabel("enforce");

    namespace.kubectl("set image deployment/camera app=app:2").assert_warned("pinned-to-node");
    namespace.kubectl("label pod old team=a").assert_silent();
    let worse = camera.with("spec/template/spec/tolerations", json!([{"operator": "Exists"}]));
    namespace.apply(&worse).assert_denied("never-evicted");
    namespace.kubectl("delete deployment/camera pod/old --wait=false").assert_silent();
}

#[test]
fn an_update_that_brings_a_finding_is_denied() {
    let namespace = shared().namespace_under(STRICT);
    namespace.apply(&deployment("web")).assert_silent();
    let pinned = deployment("web").with("spec/template/spec/nodeName", "edge-1");
    namespace.apply(&pinned).assert_denied("pinned-to-node");
}
