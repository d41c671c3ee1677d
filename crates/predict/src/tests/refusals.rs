//! Tests what refuses a replacement, and that its healthy neighbours are not refused.

use outlive_model::testing::json as yaml;
use serde_json::{Value, json};

use crate::forecast::pod::PodForecast;
use crate::testing::{ClusterBuilder, cpu, plain_nodes};
use crate::{ClusterIndex, ReleaseSchedule, Timers, what_if};

/// Returns each workload's forecast in the order of their names, if `n0` dies and is released after a minute.
fn forecasts(builder: &ClusterBuilder) -> Vec<PodForecast> {
    let cluster = builder.cluster();
    let mut index = ClusterIndex::new(&cluster);
    index.releases = ReleaseSchedule::After(60);
    let mut rows = what_if(&index, &[0], Timers::of_version("v1.34.3"), "").workloads;
    rows.sort_by_key(|row| row.name.clone());
    rows.into_iter().map(|row| row.worst_pod).collect()
}

/// Returns `recovers`, or the outcome and the code of its cause, for each workload.
fn outcomes(builder: &ClusterBuilder) -> String {
    let describe = |forecast: &PodForecast| match forecast.outcome.name() {
        "recovers" => "recovers".into(),
        outcome => format!("{outcome} {}", forecast.main_cause().unwrap().code()),
    };
    forecasts(builder).iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn web(spec: &str) -> ClusterBuilder {
    plain_nodes(3).app("web", &[0], 30, spec)
}

fn with_resources(resources: &str) -> ClusterBuilder {
    web(&format!("containers: [{{resources: {{{resources}}}}}]"))
}

fn with_quota(builder: ClusterBuilder, spec: &str, hard: &str, used: &str) -> ClusterBuilder {
    let status = format!("status: {{hard: {{{hard}}}, used: {{{used}}}}}");
    builder.with(
        "v1",
        "ResourceQuota",
        &format!("metadata: {{name: q, namespace: web}}, spec: {{{spec}}}, {status}"),
    )
}

fn with_limit_range(builder: ClusterBuilder, item: &str) -> ClusterBuilder {
    builder.with(
        "v1",
        "LimitRange",
        &format!("metadata: {{name: l, namespace: web}}, spec: {{limits: [{{{item}}}]}}"),
    )
}

/// Adds the StatefulSet `db`, whose Pod runs on `n0`.
fn database(pod: &str, spec: &str, status: &str) -> ClusterBuilder {
    let owner = "ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]";
    let metadata =
        format!("name: db-0, namespace: db, labels: {{controller-revision-hash: old}}, {owner}, {pod}");
    let set = format!("metadata: {{name: db, namespace: db}}, spec: {{{spec}}}, status: {{{status}}}");
    let pod = format!("metadata: {{{metadata}}}, spec: {{nodeName: n0}}");
    plain_nodes(3).with("apps/v1", "StatefulSet", &set).with("v1", "Pod", &pod)
}

fn mounts(claim: &str) -> String {
    format!("volumes: [{{name: v, persistentVolumeClaim: {{claimName: {claim}}}}}]")
}

fn with_disk(builder: ClusterBuilder, name: &str, mode: &str) -> ClusterBuilder {
    let metadata = format!("metadata: {{name: {name}, namespace: default}}");
    let source = format!("csi: {{driver: disk.example, volumeHandle: {name}}}");
    builder
        .with(
            "v1",
            "PersistentVolumeClaim",
            &format!("{metadata}, spec: {{accessModes: [{mode}], volumeName: {name}}}"),
        )
        .with(
            "v1",
            "PersistentVolume",
            &format!("metadata: {{name: {name}}}, spec: {{accessModes: [{mode}], {source}}}"),
        )
}

/// Each node has the driver with this limit, or lacks the driver.
fn with_csi_nodes(mut builder: ClusterBuilder, limits: [Option<i64>; 3]) -> ClusterBuilder {
    for (node, limit) in limits.into_iter().enumerate() {
        let driver = limit.map(|count| format!("{{name: disk.example, allocatable: {{count: {count}}}}}"));
        let rest =
            format!("metadata: {{name: n{node}}}, spec: {{drivers: [{}]}}", driver.unwrap_or_default());
        builder = builder.with("storage.k8s.io/v1", "CSINode", &rest);
    }
    builder
}

#[test]
fn pod_security_refuses_by_level_and_by_version() {
    let hardened = "securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}, containers: \
                    [{securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]";
    let sysctl = "securityContext: {sysctls: [{name: net.ipv4.tcp_rmem}]}";
    let probe = "containers: [{livenessProbe: {tcpSocket: {host: other}}}]";
    for (level, version, spec, is_refused) in [
        ("restricted", "latest", hardened, false),
        ("restricted", "latest", &hardened.replace("ALL", "CHOWN"), true),
        ("restricted", "v1.21", &hardened.replace("ALL", "CHOWN"), false),
        ("restricted", "latest", &hardened.replace("Root: true", "Root: false"), true),
        ("restricted", "latest", &format!("{hardened}, initContainers: [{{}}]"), true),
        ("restricted", "latest", &format!("{hardened}, volumes: [{{nfs: {{server: nas}}}}]"), true),
        ("restricted", "latest", &format!("{hardened}, volumes: [{{downwardAPI: {{}}}}]"), false),
        ("baseline", "latest", "containers: [{securityContext: {capabilities: {add: [CHOWN]}}}]", false),
        ("baseline", "latest", "containers: [{securityContext: {capabilities: {add: [NET_RAW]}}}]", true),
        ("baseline", "latest", "hostPID: true", true),
        ("privileged", "latest", "hostPID: true", false),
        ("baseline", "v1.31", sysctl, true),
        ("baseline", "v1.32", sysctl, false),
        ("baseline", "v1.33", probe, false),
        ("baseline", "v1.34", probe, true),
    ] {
        let label = "pod-security.kubernetes.io/enforce";
        let namespace =
            format!("metadata: {{name: web, labels: {{{label}: {level}, {label}-version: {version}}}}}");
        let expected = if is_refused { "stranded pod-security-refuses" } else { "recovers" };
        assert_eq!(
            outcomes(&web(spec).with("v1", "Namespace", &namespace)),
            expected,
            "{level} {version} {spec}"
        );
    }
}

#[test]
fn a_quota_below_its_use_refuses_all_replacements_or_an_unknown_few() {
    let lose = |pods: &[usize], hard| {
        outcomes(&with_quota(plain_nodes(3).app("web", pods, 30, ""), "", hard, "pods: 2"))
    };
    assert_eq!(lose(&[0, 1], "pods: 2"), "recovers");
    assert_eq!(lose(&[0, 1], "pods: 1"), "stranded quota-too-small");
    assert_eq!(lose(&[0, 0], "pods: 1"), "unknown quota-too-small");
}

#[test]
fn a_quota_needs_amounts_of_the_pods_in_its_scope_unless_they_get_defaults() {
    let quota = |resources, spec| with_quota(with_resources(resources), spec, "limits.memory: 1Gi", "");
    assert_eq!(outcomes(&quota("", "")), "stranded quota-needs-amount");
    assert_eq!(outcomes(&quota("limits: {memory: 0}", "")), "recovers");
    assert_eq!(outcomes(&quota("", "scopes: [Terminating]")), "recovers");
    assert_eq!(outcomes(&quota("", "scopes: [CrossNamespacePodAffinity]")), "unknown quota-needs-amount");
    let default = |amount| {
        let item = format!("type: Container, default: {{memory: {amount}}}, defaultRequest: {{memory: 0}}");
        outcomes(&with_limit_range(quota("", ""), &item))
    };
    assert_eq!([default("1Mi"), default("2Gi")], ["recovers", "stranded quota-too-small"]);
}

#[test]
fn a_limit_range_refuses_amounts_and_its_defaults_need_room() {
    let refused = "stranded limit-range-refuses";
    for (resources, item, expected) in [
        ("requests: {cpu: 500m}", "type: Container, default: {cpu: 100m}", refused),
        ("requests: {cpu: 500m}", "type: Container, default: {cpu: 500m}", "recovers"),
        ("requests: {cpu: 50m}", "type: Container, min: {cpu: 100m}", refused),
        ("limits: {cpu: 900m}", "type: Container, max: {cpu: 500m}", refused),
        ("", "type: Container, max: {cpu: 500m}", "recovers"),
        ("", "type: Pod, max: {cpu: 500m}", refused),
        (
            "requests: {cpu: 100m}, limits: {cpu: 1}",
            "type: Container, maxLimitRequestRatio: {cpu: 2}",
            refused,
        ),
        ("", "type: Container, defaultRequest: {cpu: 2}", "stranded no-room"),
    ] {
        assert_eq!(
            outcomes(&with_limit_range(with_resources(resources), item)),
            expected,
            "{resources} {item}"
        );
    }
}

#[test]
fn only_the_failure_of_the_pods_own_replica_set_counts() {
    let failing = |name: &str, message: &str| {
        let condition =
            format!("{{type: ReplicaFailure, status: 'True', reason: FailedCreate, message: {message}}}");
        let rest =
            format!("metadata: {{name: {name}, namespace: web}}, status: {{conditions: [{condition}]}}");
        web("").with("apps/v1", "ReplicaSet", &rest)
    };
    assert_eq!(outcomes(&failing("web-h", "no PriorityClass")), "stranded creation-fails");
    assert_eq!(outcomes(&failing("web-h", "failed calling webhook")), "unknown creation-fails");
    let rollout = failing("web-new", "no PriorityClass").with(
        "apps/v1",
        "ReplicaSet",
        "metadata: {name: web-h, namespace: web}",
    );
    assert_eq!(outcomes(&rollout), "recovers");
    assert_eq!(
        outcomes(&with_quota(failing("web-h", "exceeded quota"), "", "pods: 1", "pods: 1")),
        "recovers"
    );
}

#[test]
fn a_sibling_counts_only_while_it_fails_with_the_same_template() {
    let sibling = |owner: &str, reason: &str, restarts: i64| {
        let mut builder = plain_nodes(3).app("web", &[0, 1], 30, "");
        let pod = builder.object("Pod", "web-1");
        pod["metadata"]["ownerReferences"][0]["name"] = owner.into();
        pod["status"] = json!({"containerStatuses": [{"restartCount": restarts, "state": {"waiting": {"reason": reason}}}]});
        outcomes(&builder)
    };
    assert_eq!(sibling("web-h", "CreateContainerConfigError", 0), "stranded sibling-cannot-start");
    assert_eq!(sibling("web-h", "ImagePullBackOff", 0), "unknown sibling-cannot-start");
    assert_eq!(sibling("web-h", "CrashLoopBackOff", 5), "unknown sibling-cannot-start");
    assert_eq!(sibling("web-h", "CrashLoopBackOff", 1), "recovers");
    assert_eq!(sibling("web-new", "CreateContainerConfigError", 0), "recovers");
}

#[test]
fn a_foreign_finalizer_holds_only_a_stateful_sets_name() {
    let held = database("finalizers: [a.example/b]", "", "");
    assert_eq!(outcomes(&held), "unknown held-by-finalizer");
    assert_eq!(held.lose(1), ["stuck"]);
    assert_eq!(outcomes(&database("finalizers: [foregroundDeletion]", "", "")), "recovers");
    let mut deployment = web("");
    deployment.object("Pod", "web-0")["metadata"]["finalizers"] = json!(["a.example/b"]);
    assert_eq!(outcomes(&deployment), "recovers");
}

#[test]
fn a_replacement_follows_the_template_unless_a_partition_holds_it_back() {
    let template = |spec: &str, rest: &str, status| {
        outcomes(&database("", &format!("template: {{spec: {{{spec}}}}}, {rest}"), status))
    };
    let (elsewhere, changed) = ("nodeSelector: {pool: new}", "updateRevision: new");
    assert_eq!(template(elsewhere, "", ""), "stranded no-room");
    assert_eq!(template(elsewhere, "", changed), "stranded no-room");
    assert_eq!(template("containers: [{resources: {limits: {cpu: 2}}}]", "", changed), "stranded no-room");
    assert_eq!(template(&cpu("500m"), "", changed), "recovers");
    assert_eq!(template(elsewhere, "updateStrategy: {rollingUpdate: {partition: 1}}", changed), "recovers");
}

#[test]
fn a_node_needs_the_driver_and_a_free_attachment() {
    let disks = || {
        let pods = plain_nodes(3).run("a", 0, 30, &mounts("a")).run("b", 1, 30, &mounts("b"));
        with_disk(with_disk(pods, "a", "ReadWriteOnce"), "b", "ReadWriteOnce")
    };
    let lose = |limits| outcomes(&with_csi_nodes(disks(), limits));
    assert_eq!(outcomes(&disks()), "recovers");
    assert_eq!(lose([None; 3]), "recovers", "no node reports any driver");
    assert_eq!(lose([Some(1), Some(2), Some(0)]), "recovers");
    assert_eq!(lose([Some(1), Some(1), Some(0)]), "stranded no-room");
    assert_eq!(lose([Some(1), Some(2), None]), "unknown driver-missing");
    assert_eq!(lose([Some(1), Some(1), None]), "stranded driver-missing");
}

#[test]
fn pods_that_share_a_disk_recover_only_if_they_must_stay_together() {
    let share = |nodes, mode| {
        let pods = plain_nodes(nodes).run("a", 0, 30, &mounts("d")).run("b", 0, 30, &mounts("d"));
        outcomes(&with_disk(pods, "d", mode))
    };
    assert_eq!(share(3, "ReadWriteOnce"), "unknown shared-claim, unknown shared-claim");
    assert_eq!(share(2, "ReadWriteOnce"), "recovers, recovers");
    assert_eq!(share(3, "ReadWriteMany"), "recovers, recovers");
}

#[test]
fn a_pod_with_no_node_waits_for_the_node_that_its_claim_selected() {
    let selected = |node: &str| {
        let annotations = format!("annotations: {{volume.kubernetes.io/selected-node: {node}}}");
        let claim = format!(
            "metadata: {{name: c, namespace: web, {annotations}}}, spec: {{accessModes: [ReadWriteOnce]}}"
        );
        let mut builder = web(&mounts("c")).with("v1", "PersistentVolumeClaim", &claim);
        builder.object("Pod", "web-0")["spec"]["nodeName"] = Value::Null;
        outcomes(&builder)
    };
    assert_eq!([selected("n0"), selected("n1")], ["unknown claim-selected-node", ""]);
}

#[test]
fn preemption_names_only_the_pods_that_must_go() {
    let builder = plain_nodes(2)
        .run("urgent", 0, 30, &format!("priority: 9, {}", cpu("500m")))
        .run("kept", 1, 30, &format!("priority: 5, {}", cpu("400m")))
        .run("victim", 1, 30, &cpu("400m"));
    let cause = forecasts(&builder)[0].main_cause().unwrap().to_string();
    assert!(cause.ends_with("probably ReplicaSet default/victim"), "{cause}");
}

#[test]
fn a_numeric_toleration_compares_the_taint_with_its_own_value() {
    let tolerates = |operator: &str| {
        let mut builder = plain_nodes(2).app("web", &[0], 30, "");
        builder.object("Node", "n1")["spec"] =
            yaml("{taints: [{key: sla, value: '950', effect: NoSchedule}]}");
        builder.object("Pod", "web-0")["spec"]["tolerations"] =
            json!([{"key": "sla", "operator": operator, "value": "900"}]);
        outcomes(&builder)
    };
    assert_eq!([tolerates("Gt"), tolerates("Lt")], ["recovers", "stranded no-room"]);
}

#[test]
fn a_scheduling_group_is_not_modelled() {
    assert_eq!(outcomes(&web("schedulingGroup: {podGroupName: web}")), "unknown not-modelled");
}

#[test]
fn a_spread_counts_the_dead_node_and_each_earlier_replacement() {
    let spread = |pods: &[usize], rest: &str| {
        let constraint =
            format!("{{topologyKey: host, labelSelector: {{matchLabels: {{app: web}}}}, {rest}}}");
        let nodes = ClusterBuilder::of(3, |number| json!({"host": number.to_string()}));
        outcomes(&nodes.app("web", pods, 30, &format!("topologySpreadConstraints: [{constraint}]")))
    };
    assert_eq!(spread(&[0, 1, 2], "maxSkew: 1"), "stranded no-room");
    assert_eq!(spread(&[0, 0, 0, 1, 2], "maxSkew: 1, nodeTaintsPolicy: Honor"), "recovers");
    assert_eq!(spread(&[0, 0, 1, 2], "maxSkew: 2"), "recovers");
    assert_eq!(spread(&[0, 0, 0, 1, 2], "maxSkew: 2"), "stranded no-room");
}
