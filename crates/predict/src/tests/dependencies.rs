//! What workloads need of each other. Results come in the order of the workloads' names.

use outlive_model::testing::seeded;
use proptest::prelude::*;

use super::*;

/// The app `web` mounts a shared volume of this source.
fn mounting(site: ClusterBuilder, node: usize, source: &str) -> ClusterBuilder {
    site.app("web", &[node], 30, "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")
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

fn down(mut site: ClusterBuilder, now: &str) -> Forecast {
    site.0[0]["status"]["conditions"] =
        json!([{"type": "Ready", "status": "Unknown", "lastTransitionTime": "2030-01-01T00:00:50Z"}]);
    ongoing::why(&ClusterIndex::new(&site.cluster()), Timers::of_version(""), now.parse().unwrap(), "")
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
    let mut site = plain_nodes(3).app("gate", &[0], 30, "").fail_closed_webhook("gate", "gate");
    assert_eq!(site.lose(1), ["stranded"]);
    site.0.last_mut().unwrap()["webhooks"][0]["matchConditions"] = json!([{"expression": "true"}]);
    assert_eq!(site.lose(1), ["unknown"]);
}

#[test]
fn a_replacement_that_is_made_late_loses_the_last_room() {
    let site = plain_nodes(2).app("gate", &[0], 300, "").app("early", &[0], 30, &cpu("600m")).app(
        "late",
        &[0],
        60,
        &cpu("600m"),
    );
    assert_eq!(site.fail_closed_webhook("gate", "early").lose(1), ["stranded", "355±0", "115±0"]);
}

#[test]
fn declared_needs_stall_a_chain_on_live_nodes_and_a_circle_is_shown() {
    let site = || plain_nodes(3).app("a", &[0], 30, "").app("b", &[1], 30, "").app("c", &[2], 30, "");
    let chain = || needs(needs(site(), "b", "a/a"), "c", "b/b, c/none");
    let chain_without_the_typo = needs(chain(), "c", "b/b");
    assert_eq!(chain_without_the_typo.lose(1), ["85±0"; 3]);
    assert_eq!(chain().lose(1), ["85±0", "85±0", "unknown"]);
    assert!(down(chain(), "2030-01-01T00:01:00Z").warnings.concat().contains("there is no Service c/none"));
    let cluster = needs(chain_without_the_typo, "a", "b/b").cluster();
    let forecast = what_if(&ClusterIndex::new(&cluster), &[0], Timers::of_version(""), "");
    assert!(forecast.rows().all(|row| row.worst_pod.outcome == Outcome::Stranded));
    assert_eq!(
        forecast.workloads[0].worst_pod.main_cause().unwrap().to_string(),
        "it waits in a circle: a/a → Service b/b → b/b → Service a/a → a/a"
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
fn longhorns_own_objects_say_where_the_copies_are() {
    let site = |pod_on, copies: &[usize]| {
        let source =
            "csi: {driver: driver.longhorn.io, volumeHandle: h, volumeAttributes: {numberOfReplicas: '1'}}";
        copies.iter().fold(mounting(plain_nodes(4), pod_on, source), |site, node| {
            site.with(
                "longhorn.io/v1beta2",
                "Replica",
                &format!("spec: {{volumeName: h, nodeID: n{node}, healthyAt: x}}"),
            )
        })
    };
    assert_eq!([site(0, &[]).lose(1), site(0, &[1]).lose(1)].concat(), ["unknown", "85±0"]);
    assert_eq!(
        [site(3, &[0]).lose(1), site(3, &[0, 1]).lose(1), site(3, &[0, 1]).lose(2)].concat(),
        ["stranded"; 2]
    );
}

#[test]
fn a_registry_in_the_cluster_holds_up_a_pull_but_no_running_pod() {
    let pulling = |node, image: &str| {
        let mut site = plain_nodes(3).app("registry", &[0], 300, "").app(
            "web",
            &[node],
            30,
            &format!("containers: [{{image: '{image}'}}]"),
        );
        site.object("Service", "registry")["spec"]["ports"] = json!([{"nodePort": 30500}]);
        site.lose(1)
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
        let repels = format!(
            "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{{term}}}]}}}}"
        );
        let site = ClusterBuilder::of(2, |number| json!({"host": number.to_string()}))
            .app("web", &[0], 30, "")
            .app("guard", &[1], 30, &repels);
        site.with("v1", "Namespace", &format!("metadata: {{name: web, labels: {{team: {team}}}}}")).lose(1)
    };
    assert_eq!([beside("a"), beside("b")].concat(), ["stranded", "85±0"]);
}

#[test]
fn the_eviction_queue_grows_with_the_pods_that_go_together() {
    let together = |pods| {
        let mut site = plain_nodes(3).app("web", &vec![0; pods], 30, "");
        site.0[0]["status"]["allocatable"]["pods"] = "200".into();
        site.lose(1).remove(0)
    };
    assert_eq!([together(10), together(150)], ["85±0", "101±7"]);
}

#[test]
fn why_reports_a_circle_after_the_old_pods_are_gone() {
    let mut site = plain_nodes(2)
        .app("gate", &[0], 30, "")
        .app("web", &[0], 30, "")
        .fail_closed_webhook("gate", "gate")
        .fail_closed_webhook("gate", "web");
    site.0.retain(|object| object["kind"] != "Pod");
    let forecast = down(site, "2030-01-01T01:00:00Z");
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
    let mut site =
        plain_nodes(2).app("gate", &[1], 300, "").app("web", &[0], 30, "").fail_closed_webhook("gate", "web");
    site.object("Pod", "gate-0")["metadata"]["creationTimestamp"] = "2030-01-01T00:05:55Z".into();
    assert_eq!(down(site, "2030-01-01T00:06:00Z").workloads[0].remaining_seconds, Some(52));
}

#[test]
fn why_warns_when_the_control_plane_cannot_lose_another_node() {
    let warns = |servers: usize| {
        let site = ClusterBuilder::of(servers, |_| json!({"node-role.kubernetes.io/control-plane": ""}));
        down(site, "2030-01-01T00:06:00Z").warnings.concat().contains("stops if it loses one more")
    };
    assert_eq!([warns(3), warns(5)], [true, false]);
}

const APPS: usize = 6;

proptest! {
    #![proptest_config(seeded(300))]

    /// The second opinion knows nothing of times or circles: it lets apps come back until none can.
    #[test]
    fn an_app_recovers_exactly_when_all_that_it_needs_does_and_never_sooner(
        apps in proptest::collection::vec((0..2_usize, prop_oneof![Just(30), Just(300)], proptest::bool::weighted(0.15)), APPS),
        edges in proptest::collection::vec((0..APPS, 0..APPS, any::<bool>()), 0..8),
    ) {
        let mut site = plain_nodes(3);
        for (app, &(node, seconds, is_pinned)) in apps.iter().enumerate() {
            let pin = if is_pinned { "nodeSelector: {kubernetes.io/hostname: nowhere}" } else { "" };
            site = site.app(&format!("a{app}"), &[node], seconds, pin);
            let declared = edges.iter().filter(|&&(from, _, is_a_gate)| from == app && !is_a_gate);
            let list: Vec<_> = declared.map(|(_, to, _)| format!("a{to}/a{to}")).collect();
            site = needs(site, &format!("a{app}"), &list.join(","));
        }
        for (from, to, _) in edges.iter().filter(|edge| edge.2) {
            site = site.fail_closed_webhook(&format!("a{to}"), &format!("a{from}"));
        }
        let dies = |app: usize| apps[app].0 == 0;
        let counted: Vec<_> = edges.iter().filter(|&&(from, _, is_a_gate)| dies(from) || !is_a_gate).collect();
        let mut is_down: Vec<_> = (0..APPS).map(dies).collect();
        for _ in 0..APPS {
            counted.iter().for_each(|&&(from, to, _)| is_down[from] |= is_down[to]);
        }
        let mut runs: Vec<_> = is_down.iter().map(|down| !down).collect();
        for app in (0..APPS).cycle().take(APPS * APPS) {
            runs[app] |= !(dies(app) && apps[app].2) && counted.iter().all(|edge| edge.0 != app || runs[edge.1]);
        }

        let forecast = what_if(&ClusterIndex::new(&site.cluster()), &[0], Timers::of_version(""), "");
        let fate = |app: usize| forecast.rows().find(|row| row.name == format!("a{app}")).map(|row| &row.worst_pod);
        for app in 0..APPS {
            let expected = if runs[app] { Outcome::Recovers } else { Outcome::Stranded };
            prop_assert_eq!(fate(app).map(|fate| fate.outcome), is_down[app].then_some(expected), "a{}", app);
        }
        for &&(from, to, _) in counted.iter().filter(|edge| runs[edge.0] && is_down[edge.1]) {
            prop_assert!(fate(from).unwrap().seconds >= fate(to).unwrap().seconds, "a{from} is back before a{to}");
        }
    }
}

#[test]
fn longhorns_setting_frees_its_own_volume_after_the_grace_period() {
    let lose = |driver: &str, value: &str| {
        let mut site = mounting(plain_nodes(3), 0, &format!("csi: {{driver: {driver}}}"));
        site.object("PersistentVolumeClaim", "data")["spec"]["accessModes"] = json!(["ReadWriteOnce"]);
        site.object("PersistentVolume", "pv")["spec"]["accessModes"] = json!(["ReadWriteOnce"]);
        let setting = format!("metadata: {{name: node-down-pod-deletion-policy}}, value: {value}");
        site.with("longhorn.io/v1beta2", "Setting", &setting).lose(1).remove(0)
    };
    assert_eq!(lose("driver.longhorn.io", "delete-deployment-pod"), "125±10");
    assert_eq!(lose("driver.longhorn.io", "do-nothing"), "stuck");
    assert_eq!(lose("driver.longhorn.io", "delete-statefulset-pod"), "stuck");
    assert_eq!(lose("disk.example", "delete-deployment-pod"), "stuck");
}
