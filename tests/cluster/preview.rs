//! Setting a namespace's label answers with the findings that its workloads would get.

use crate::cluster::{MODE, POLICY, shared};
use crate::objects::{deployment, pod, workload};

#[test]
fn setting_or_raising_the_mode_previews_and_lowering_it_does_not() {
    let namespace = shared().labelled(&[]);
    for object in [pod("a"), pod("b"), pod("c"), pod("d"), deployment("fine"), workload("StatefulSet", "db")]
    {
        namespace.apply(&object).ok();
    }
    let label = |labels: &str| {
        namespace.kubectl(&format!("label namespace {} --overwrite {labels}", namespace.name)).ok().warnings()
    };
    let preview = label(&format!("{MODE}=enforce --dry-run=server"));
    assert!(preview[0].starts_with("outlive: 5 of 6 existing workloads would get a finding"), "{preview:?}");
    assert_eq!(
        preview[1..],
        [
            "outlive: bare-pod (deny): Pod/a, Pod/b, Pod/c and 1 more",
            "outlive: statefulset-stuck (warn): StatefulSet/db"
        ]
    );
    assert_eq!(label(&format!("{MODE}=audit")), preview);
    assert_eq!(label(&format!("{MODE}=warn")), preview);
    assert_eq!([label("team=a"), label(&format!("{MODE}=audit"))].concat(), [""; 0]);
}

#[test]
fn labelling_a_clean_namespace_gives_no_warning() {
    let namespace = shared().labelled(&[]);
    namespace.apply(&deployment("fine")).ok();
    let label = format!("label namespace {} {MODE}=enforce", namespace.name);
    assert_eq!(namespace.kubectl(&label).ok().stderr, "");
}

#[test]
fn a_misspelt_mode_or_policy_is_pointed_out() {
    let namespace = shared().labelled(&[]);
    let output =
        namespace.kubectl(&format!("label namespace {} {MODE}=enfroce {POLICY}=defualt", namespace.name));
    let warnings = output.ok().warnings();
    assert!(
        warnings[0].ends_with("did you mean \"enforce\"?")
            && warnings[1].ends_with("did you mean \"default\"?"),
        "{output}"
    );
}
