//! outlive recognises a Deployment that an earlier version made, and makes new Deployments in the same way.

use serde_json::Value;

use super::{namespace, running, settled, shared};
use crate::cluster::AdmissionOutput;
use crate::compatibility::released;
use crate::objects::WithField;

#[test]
fn a_stored_deployment_is_recognised_and_the_same_pod_does_not_roll_it_out() {
    let namespace = namespace(shared(), "enforce");
    namespace.send("create", &released("/rewrite/deployment")).ok();
    let pod_before = running(&namespace, 1).remove(0);
    let before = settled(&namespace).remove(0);

    let warning = namespace.apply(&released("/rewrite/pod")).assert_warned("bare-pod");
    assert!(warning.contains("will stay as it is"), "{warning}");
    let after = settled(&namespace).remove(0);
    assert_eq!(after["spec"], before["spec"]);
    assert_eq!(after["metadata"]["generation"], before["metadata"]["generation"]);
    assert_eq!(running(&namespace, 1)[0]["metadata"]["uid"], pod_before["metadata"]["uid"]);

    let changed = released::<Value>("/rewrite/pod").with("metadata/annotations/team", "office");
    namespace.apply(&changed).ok();
    let updated = settled(&namespace).remove(0);
    assert_eq!(updated["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(updated["spec"]["template"]["metadata"]["annotations"]["team"], "office");
}

#[test]
fn a_pod_and_its_deployment_still_get_the_same_labels_and_annotations() {
    let namespace = namespace(shared(), "enforce");
    let mark: String = released("/rewrite/mark");
    let marked = namespace.apply(&released("/rewrite/pod")).json();
    assert_eq!(marked["metadata"]["labels"][&mark], "create");
    assert!(marked["metadata"]["annotations"][&mark].is_string());
    assert_eq!(marked["spec"]["schedulingGates"][0]["name"], mark);

    let made = settled(&namespace).remove(0);
    let old: Value = released("/rewrite/deployment");
    assert_eq!(made["spec"]["selector"], old["spec"]["selector"]);
    assert_eq!(made["spec"]["template"]["metadata"]["labels"], old["spec"]["template"]["metadata"]["labels"]);
    for key in old["metadata"]["annotations"].as_object().unwrap().keys() {
        assert!(made["metadata"]["annotations"][key].is_string(), "{key} is missing from {made}");
    }
}
