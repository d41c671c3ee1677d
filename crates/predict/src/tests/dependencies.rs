//! Tests what workloads need of each other. Results come in the order of the workloads' names.

use outlive_model::testing::seeded;
use proptest::prelude::*;

use super::*;

/// The app `web` mounts a shared volume of this source.
fn mounting(builder: ClusterBuilder, node: usize, source: &str) -> ClusterBuilder {
    builder
        .app("web", &[node], 30, "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")
        .with(
            "v1",
            "PersistentVolumeClaim",
            "metadata: {name: data, namespace: web}, spec: {accessModes: [ReadWriteMany], volumeName: pv}",
        )
        .with(
            "v1",
            "PersistentVolume",
            &format!("metadata: {{name: pv}}, spec: {{accessModes: [ReadWriteMany], {source}}}"),
        )
}

fn down(mut builder: ClusterBuilder, now: &str) -> Forecast {
    builder.0[0]["status"]["conditions"] =
        json!([{"type": "Ready", "status": "Unknown", "lastTransitionTime": "2030-01-01T00:00:50Z"}]);
    ongoing::why(&ClusterIndex::new(&builder.cluster()), Timers::of_version(""), now.parse().unwrap(), "")
}

#[test]
fn a_webhook_that_dies_too_brings_the_back_off_and_one_that_survives_brings_nothing() {
    let behind = |nodes| {
        plain_nodes(3)
            .app("gate", nodes, 300, "")
            .app("web", &[0], 30, "")
            .fail_closed_webhook("gate", "web")
            .lose(1)
    };
    assert_eq!(behind(&[0]), ["355±0", "412±0"]);
    assert_eq!(behind(&[0, 1]), ["355±0", "85±0"]);
    assert_eq!(behind(&[]), ["unknown"], "it has no Pod to begin with");
}

#[test]
fn a_webhook_that_may_not_cover_a_pod_makes_it_unknown_and_never_stranded() {
    let mut builder = plain_nodes(3).app("gate", &[0], 30, "").fail_closed_webhook("gate", "gate");
    assert_eq!(builder.lose(1), ["stranded"]);
    builder.0.last_mut().unwrap()["webhooks"][0]["matchConditions"] = json!([{"expression": "true"}]);
    assert_eq!(builder.lose(1), ["unknown"]);
}

#[test]
fn a_replacement_that_is_made_late_loses_the_last_capacity() {
    let builder = plain_nodes(2).app("gate", &[0], 300, "").app("early", &[0], 30, &cpu("600m")).app(
        "late",
        &[0],
        60,
        &cpu("600m"),
    );
    assert_eq!(builder.fail_closed_webhook("gate", "early").lose(1), ["stranded", "355±0", "115±0"]);
}

#[test]
fn declared_needs_stall_a_chain_on_live_nodes_and_a_cycle_is_shown() {
    let builder = || plain_nodes(3).app("a", &[0], 30, "").app("b", &[1], 30, "").app("c", &[2], 30, "");
    let chain = || needs(needs(builder(), "b", "a/a"), "c", "b/b, c/none");
    let chain_without_the_typo = needs(chain(), "c", "b/b");
    assert_eq!(chain_without_the_typo.lose(1), ["85±0"; 3]);
    assert_eq!(chain().lose(1), ["85±0", "85±0", "unknown"]);
    assert!(down(chain(), "2030-01-01T00:01:00Z").warnings.concat().contains("there is no Service c/none"));
    let cluster = needs(chain_without_the_typo, "a", "b/b").cluster();
    let forecast = what_if(&ClusterIndex::new(&cluster), &[0], Timers::of_version(""), "");
    assert!(forecast.rows().all(|row| row.worst_pod.outcome == Outcome::Stranded));
    assert_eq!(
        forecast.workloads[0].worst_pod.main_cause().unwrap().to_string(),
        "it waits in a cycle: a/a → Service b/b → b/b → Service a/a → a/a"
    );
}

#[test]
fn a_file_server_is_found_by_any_of_its_names() {
    for source in [
        "nfs: {server: nfs.nfs.svc.cluster.local}",
        "nfs: {server: nfs.nfs}",
        "csi: {driver: nfs.csi.k8s.io, volumeAttributes: {server: nfs.nfs.svc}}",
        "csi: {driver: smb.csi.k8s.io, volumeAttributes: {source: //nfs.nfs.svc/share}}",
    ] {
        assert_eq!(
            mounting(plain_nodes(3).app("nfs", &[0], 60, ""), 1, source).lose(1),
            ["115±0"; 2],
            "{source}"
        );
    }
    assert_eq!(mounting(plain_nodes(3), 1, "nfs: {server: n0}").lose(1), ["stranded"]);
    assert_eq!(mounting(plain_nodes(3), 0, "nfs: {server: nas.example}").lose(1), ["85±0"]);
    assert_eq!(
        plain_nodes(3).app("web", &[1], 30, "volumes: [{name: v, nfs: {server: n0}}]").lose(1),
        ["stranded"]
    );
}

#[test]
fn longhorns_own_objects_say_where_the_replicas_are() {
    let builder = |pod_on, copies: &[usize]| {
        let source =
            "csi: {driver: driver.longhorn.io, volumeHandle: h, volumeAttributes: {numberOfReplicas: '1'}}";
        copies.iter().fold(mounting(plain_nodes(4), pod_on, source), |builder, node| {
            builder.with(
                "longhorn.io/v1beta2",
                "Replica",
                &format!("spec: {{volumeName: h, nodeID: n{node}, healthyAt: x}}"),
            )
        })
    };
    assert_eq!([builder(0, &[]).lose(1), builder(0, &[1]).lose(1)].concat(), ["unknown", "85±0"]);
    assert_eq!(
        [builder(3, &[0]).lose(1), builder(3, &[0, 1]).lose(1), builder(3, &[0, 1]).lose(2)].concat(),
        ["stranded"; 2]
    );
}

#[test]
fn a_registry_in_the_cluster_holds_up_a_pull_but_no_running_pod() {
    let pulling = |node, image: &str| {
        let mut builder = plain_nodes(3).app("registry", &[0], 300, "").app(
            "web",
            &[node],
            30,
            &format!("containers: [{{image: '{image}'}}]"),
        );
        builder.object("Service", "registry")["spec"]["ports"] = json!([{"nodePort": 30500}]);
        builder.lose(1)
    };
    assert_eq!(pulling(0, "registry.registry.svc:5000/web:1"), ["355±0", "495±140"]);
    assert_eq!(pulling(0, "localhost:30500/web:1"), ["355±0", "495±140"]);
    assert_eq!(pulling(0, "registry.example/web:1"), ["355±0", "85±0"]);
    assert_eq!(pulling(1, "localhost:30500/web:1"), ["355±0"]);
}

#[test]
fn a_namespace_selector_is_followed_where_the_namespaces_were_read() {
    let beside = |team: &str| {
        let term = "topologyKey: host, labelSelector: {matchLabels: {app: web}}, namespaceSelector: {matchLabels: {team: a}}";
        let has_anti_affinity_to = format!(
            "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{{term}}}]}}}}"
        );
        let builder = ClusterBuilder::of(2, |number| json!({"host": number.to_string()}))
            .app("web", &[0], 30, "")
            .app("guard", &[1], 30, &has_anti_affinity_to);
        builder.with("v1", "Namespace", &format!("metadata: {{name: web, labels: {{team: {team}}}}}")).lose(1)
    };
    assert_eq!([beside("a"), beside("b")].concat(), ["stranded", "85±0"]);
}

#[test]
fn the_eviction_queue_grows_with_the_pods_that_go_together() {
    let together = |pods| {
        let mut builder = plain_nodes(3).app("web", &vec![0; pods], 30, "");
        builder.0[0]["status"]["allocatable"]["pods"] = "200".into();
        builder.lose(1).remove(0)
    };
    assert_eq!([together(10), together(150)], ["85±0", "101±7"]);
}

#[test]
fn why_reports_a_cycle_after_the_old_pods_are_gone() {
    let mut builder = plain_nodes(2)
        .app("gate", &[0], 30, "")
        .app("web", &[0], 30, "")
        .fail_closed_webhook("gate", "gate")
        .fail_closed_webhook("gate", "web");
    builder.0.retain(|object| object["kind"] != "Pod");
    let forecast = down(builder, "2030-01-01T01:00:00Z");
    let rows: Vec<_> = forecast
        .rows()
        .map(|row| (&*row.name, row.worst_pod.outcome, row.worst_pod.causes[0].code()))
        .collect();
    assert_eq!(
        rows,
        [("gate", Outcome::Stranded, "circle"), ("web", Outcome::Stranded, "waits-for-webhook")]
    );
    assert_eq!(forecast.platform[0].role, PlatformRole::Webhook);
}

#[test]
fn why_counts_the_back_off_after_the_webhook_has_returned() {
    let mut builder =
        plain_nodes(2).app("gate", &[1], 300, "").app("web", &[0], 30, "").fail_closed_webhook("gate", "web");
    builder.object("Pod", "gate-0")["metadata"]["creationTimestamp"] = "2030-01-01T00:05:55Z".into();
    assert_eq!(down(builder, "2030-01-01T00:06:00Z").workloads[0].remaining_seconds, Some(52));
}

#[test]
fn why_warns_when_the_control_plane_cannot_lose_another_node() {
    let warns = |servers: usize| {
        let builder = ClusterBuilder::of(servers, |_| json!({"node-role.kubernetes.io/control-plane": ""}));
        down(builder, "2030-01-01T00:06:00Z").warnings.concat().contains("stops if it loses one more")
    };
    assert_eq!([warns(3), warns(5)], [true, false]);
}

const APPS: usize = 6;

proptest! {
    #![proptest_config(seeded(300))]

    /// The second opinion knows nothing of times or cycles: it lets apps come back until none can.
    #[test]
    fn an_app_recovers_exactly_when_all_that_it_needs_does_and_never_sooner(
        apps in proptest::collection::vec((0..2_usize, prop_oneof![Just(30), Just(300)], proptest::bool::weighted(0.15)), APPS),
        edges in proptest::collection::vec((0..APPS, 0..APPS, any::<bool>()), 0..8),
    ) {
        let mut builder = plain_nodes(3);
        for (app, &(node, seconds, is_pinned)) in apps.iter().enumerate() {
            let pin = if is_pinned { "nodeSelector: {kubernetes.io/hostname: nowhere}" } else { "" };
            builder = builder.app(&format!("a{app}"), &[node], seconds, pin);
            let declared = edges.iter().filter(|&&(from, _, is_a_webhook)| from == app && !is_a_webhook);
            let list: Vec<_> = declared.map(|(_, to, _)| format!("a{to}/a{to}")).collect();
            builder = needs(builder, &format!("a{app}"), &list.join(","));
        }
        for (from, to, _) in edges.iter().filter(|edge| edge.2) {
            builder = builder.fail_closed_webhook(&format!("a{to}"), &format!("a{from}"));
        }
        let dies = |app: usize| apps[app].0 == 0;
        let counted: Vec<_> = edges.iter().filter(|&&(from, _, is_a_webhook)| dies(from) || !is_a_webhook).collect();
        let mut is_down: Vec<_> = (0..APPS).map(dies).collect();
        for _ in 0..APPS {
            counted.iter().for_each(|&&(from, to, _)| is_down[from] |= is_down[to]);
        }
        let mut runs: Vec<_> = is_down.iter().map(|down| !down).collect();
        for app in (0..APPS).cycle().take(APPS * APPS) {
            runs[app] |= !(dies(app) && apps[app].2) && counted.iter().all(|edge| edge.0 != app || runs[edge.1]);
        }

        let forecast = what_if(&ClusterIndex::new(&builder.cluster()), &[0], Timers::of_version(""), "");
        let forecast = |app: usize| forecast.rows().find(|row| row.name == format!("a{app}")).map(|row| &row.worst_pod);
        for app in 0..APPS {
            let expected = if runs[app] { Outcome::Recovers } else { Outcome::Stranded };
            prop_assert_eq!(forecast(app).map(|forecast| forecast.outcome), is_down[app].then_some(expected), "a{}", app);
        }
        for &&(from, to, _) in counted.iter().filter(|edge| runs[edge.0] && is_down[edge.1]) {
            prop_assert!(forecast(from).unwrap().seconds >= forecast(to).unwrap().seconds, "a{from} is back before a{to}");
        }
    }
}

#[test]
fn longhorns_setting_frees_its_own_volume_after_the_grace_period() {
    let lose = |driver: &str, value: &str| {
        let mut builder = mounting(plain_nodes(3), 0, &format!("csi: {{driver: {driver}}}"));
        builder.object("PersistentVolumeClaim", "data")["spec"]["accessModes"] = json!(["ReadWriteOnce"]);
        builder.object("PersistentVolume", "pv")["spec"]["accessModes"] = json!(["ReadWriteOnce"]);
        let setting = format!("metadata: {{name: node-down-pod-deletion-policy}}, value: {value}");
        builder.with("longhorn.io/v1beta2", "Setting", &setting).lose(1).remove(0)
    };
    // The grace period ends at 115 s, Longhorn deletes the Pod 10 to 110 s later, and moves the volume in 4 to 14 s.
    assert_eq!(lose("driver.longhorn.io", "delete-deployment-pod"), "184±55");
    assert_eq!(lose("driver.longhorn.io", "do-nothing"), "stuck");
    assert_eq!(lose("driver.longhorn.io", "delete-statefulset-pod"), "stuck");
    assert_eq!(lose("disk.example", "delete-deployment-pod"), "stuck");
}
