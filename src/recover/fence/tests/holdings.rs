use crate::recover::fence::holdings::Holdings;
use crate::recover::fence::state::Controller;
use crate::testing::cluster;

const CONTROLLERS: &str = "
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web, namespace: shop}, spec: {replicas: 1}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}, spec: {replicas: 1}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: last, namespace: shop}, spec: {backoffLimit: 0}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: first, namespace: shop}, spec: {backoffLimit: 6}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: indexed, namespace: shop}, spec: {backoffLimitPerIndex: 1}}
";
const HOST_PATH: &str = "volumes: [{name: v, hostPath: {path: /srv/data}}]";

/// `owner` is such as `apps/v1 ReplicaSet web`, or empty.
fn pod(node: &str, owner: &str, spec: &str, phase: &str) -> String {
    let owners = match owner.split(' ').collect::<Vec<_>>()[..] {
        [version, kind, name] => {
            format!("{{apiVersion: {version}, kind: {kind}, name: {name}, controller: true}}")
        }
        _ => String::new(),
    };
    format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: p, namespace: shop, ownerReferences: [{owners}]}},
          status: {{phase: {phase}, conditions: [{{type: Ready, status: 'True'}}]}},
          spec: {{nodeName: {node}, containers: [{{name: c, volumeMounts: [{{name: v, mountPath: /v}}]}}], {spec}}}}}\n"
    )
}

#[test]
fn only_what_a_release_would_really_lose_holds_it() {
    const WEB: &str = "apps/v1 ReplicaSet web";
    let pinned = format!("{HOST_PATH}, nodeSelector: {{kubernetes.io/hostname: a}}");
    for (owner, spec, phase, waits, loss) in [
        (WEB, "", "Running", false, None),
        (WEB, "volumes: [{name: v, emptyDir: {}}]", "Running", false, None),
        (WEB, HOST_PATH, "Running", false, Some(true)),
        (WEB, &pinned, "Running", false, None),
        ("apps/v1 StatefulSet db", "", "Running", true, None),
        ("apps/v1 StatefulSet db", HOST_PATH, "Running", true, Some(false)),
        ("apps/v1 StatefulSet db", "tolerations: [{operator: Exists}]", "Running", false, None),
        ("apps/v1 DaemonSet agent", HOST_PATH, "Running", false, None),
        ("example.com/v1 Database db", HOST_PATH, "Running", false, Some(false)),
        ("batch/v1 Job last", "", "Running", false, Some(true)),
        ("batch/v1 Job first", "", "Running", false, None),
        ("", "", "Running", false, Some(true)),
        ("", "", "Succeeded", false, None),
    ] {
        let holdings =
            Holdings::of(&cluster(&(CONTROLLERS.to_owned() + &pod("a", owner, spec, phase))), "a", &[]);
        let found = holdings.losses.first().map(|(_, loss)| loss.comes_with_eviction);
        assert_eq!((!holdings.waiting.is_empty(), found), (waits, loss), "{owner} {spec} {phase}");
    }
}

#[test]
fn a_workload_is_back_only_with_a_ready_pod_on_another_node() {
    let db = Controller { namespace: "shop".into(), kind: "StatefulSet".into(), name: "db".into() };
    let is_back = |node, owner| {
        let cluster = cluster(&(CONTROLLERS.to_owned() + &pod(node, owner, "", "Running")));
        Holdings::of(&cluster, "a", std::slice::from_ref(&db)).not_back.is_empty()
    };
    assert!(is_back("b", "apps/v1 StatefulSet db"));
    assert!(!is_back("a", "apps/v1 StatefulSet db"));
    assert!(!is_back("b", "apps/v1 ReplicaSet web"));
}

#[test]
fn an_index_of_a_job_has_a_last_try_of_its_own() {
    let is_lost = |failures: u32| {
        let annotated =
            format!("name: p, annotations: {{batch.kubernetes.io/job-index-failure-count: '{failures}'}}");
        let pod = pod("a", "batch/v1 Job indexed", "", "Running").replace("name: p", &annotated);
        Holdings::of(&cluster(&(CONTROLLERS.to_owned() + &pod)), "a", &[]).worst_loss().is_some()
    };
    assert_eq!([is_lost(0), is_lost(1)], [false, true]);
}
