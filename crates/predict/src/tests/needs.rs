//! Tests Leases, and what a new Pod needs in order to start. Results come in the order of the workloads' names.

use super::*;

const ATTACHER: &str = "containers: [{image: 'sig-storage/csi-attacher:v4'}]";
const ATTACHER_LEASE: &str = "external-attacher-leader-fs-acme-io";

fn lose_n0(builder: &ClusterBuilder) -> Forecast {
    what_if(&ClusterIndex::new(&builder.cluster()), &[0], Timers::of_version(""), "")
}

fn lease(builder: ClusterBuilder, namespace: &str, name: &str, holder: &str, seconds: i64) -> ClusterBuilder {
    let spec = format!("holderIdentity: {holder}, leaseDurationSeconds: {seconds}");
    let rest = format!("metadata: {{namespace: {namespace}, name: {name}}}, spec: {{{spec}}}");
    builder.with("coordination.k8s.io/v1", "Lease", &rest)
}

/// The app `web` mounts a shared volume of this driver. By itself, it is back 85 s after its node's loss.
fn mounting(builder: ClusterBuilder, node: usize, csi: &str) -> ClusterBuilder {
    let claim =
        "metadata: {name: data, namespace: web}, spec: {accessModes: [ReadWriteMany], volumeName: pv}";
    let volume = format!("metadata: {{name: pv}}, spec: {{accessModes: [ReadWriteMany], csi: {{{csi}}}}}");
    builder
        .app("web", &[node], 30, "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")
        .with("v1", "PersistentVolumeClaim", claim)
        .with("v1", "PersistentVolume", &volume)
}

fn attached_by(attacher_nodes: &[usize]) -> ClusterBuilder {
    mounting(plain_nodes(3).app("acme", attacher_nodes, 300, ATTACHER), 0, "driver: fs.acme.io")
}

fn says_a_standby_waits(builder: &ClusterBuilder) -> bool {
    let forecast = lose_n0(builder);
    let mut causes = forecast.rows().flat_map(|row| &row.worst_pod.causes);
    causes.any(|cause| matches!(cause, Cause::StandbyWaitsForLease { .. }))
}

#[test]
fn a_standby_attacher_waits_for_the_lease_only_if_its_holder_dies() {
    let held_by = |holder| lease(attached_by(&[0, 1]), "acme", ATTACHER_LEASE, holder, 120).lose(1);
    // With a retry period of 30 s, the standby has the Lease after 90 to 210 s.
    assert_eq!(held_by("acme-0"), ["355±0", "150±60"]);
    assert_eq!(held_by("n0"), ["355±0", "150±60"], "a holder on the host's network has its node's name");
    assert_eq!(held_by("acme-1"), ["355±0", "85±0"]);
    assert_eq!(held_by("acme-gone"), ["355±0", "85±0"]);
}

#[test]
fn the_replacement_of_a_sole_attacher_watches_the_lease_for_its_whole_duration() {
    assert_eq!(lease(attached_by(&[0]), "acme", ATTACHER_LEASE, "acme-0", 120).lose(1), ["355±0", "505±60"]);
}

#[test]
fn an_attacher_without_a_lease_is_tied_to_its_driver_by_name() {
    assert_eq!(attached_by(&[0]).lose(1), ["355±0", "355±0"]);
    assert_eq!(attached_by(&[1]).app("other", &[0], 300, ATTACHER).lose(1), ["355±0", "85±0"]);
    let unnamed = plain_nodes(3).app("one", &[0], 300, ATTACHER).app("two", &[1], 300, ATTACHER);
    assert_eq!(mounting(unnamed, 0, "driver: fs.acme.io").lose(1), ["355±0", "unknown"]);
}

#[test]
fn a_standby_waits_only_for_a_lease_that_a_dead_pod_of_its_workload_holds() {
    let waits = |name, holder| {
        says_a_standby_waits(&lease(
            plain_nodes(3).app("op", &[0, 1], 30, ""),
            "kube-system",
            name,
            holder,
            60,
        ))
    };
    assert!(waits("lock", "op-0"));
    assert!(waits("lock", "op-0_0b5e6c1d"));
    assert!(!waits("lock", "op-1_0b5e6c1d"), "the holder lives");
    assert!(!waits("lock", "op-07"), "the holder is long gone");
    assert!(!waits("kube-controller-manager", "n0_0b5e6c1d"), "k3s itself holds it");
    assert!(!waits("member-op-0", "op-0"), "each member has a Lease of its own");
}

#[test]
fn the_standbys_of_a_webhook_and_of_an_ingress_controller_keep_serving() {
    let elected = |name: &str| {
        lease(plain_nodes(3).app(name, &[0, 1], 30, ""), name, "lock", &format!("{name}-0_x"), 60)
    };
    assert!(says_a_standby_waits(&elected("gate")));
    assert!(!says_a_standby_waits(&elected("gate").fail_closed_webhook("gate", "web")));
    assert!(!says_a_standby_waits(&elected("traefik")));
}

#[test]
fn a_webhook_on_bindings_delays_a_replacement_without_a_long_back_off() {
    let behind = |covers: &str| {
        let mut builder = plain_nodes(3)
            .app("gate", &[0], 300, "")
            .app("web", &[0], 30, "")
            .fail_closed_webhook("gate", "web");
        let webhook = &mut builder.0.last_mut().unwrap()["webhooks"][0];
        webhook["rules"][0]["resources"] = json!(["pods/binding"]);
        webhook["objectSelector"] = json!({});
        webhook["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": covers}});
        builder.lose(1)
    };
    // The webhook gets 5 s to start, and the scheduler tries again within 10 s.
    assert_eq!(behind("web"), ["355±0", "362±8"]);
    assert_eq!(behind("gate"), ["stranded", "85±0"]);
}

/// Each of the apps `a0`, `a1`, … needs the next. The last needs `a0` if the ring is closed, and it alone dies.
fn ring(apps: usize, is_closed: bool) -> ClusterBuilder {
    let mut builder = plain_nodes(3);
    for app in 0..apps {
        let (is_last, next) = (app + 1 == apps, (app + 1) % apps);
        builder = builder.app(&format!("a{app}"), &[usize::from(!is_last)], 30, "");
        if is_closed || !is_last {
            builder = needs(builder, &format!("a{app}"), &format!("a{next}/a{next}"));
        }
    }
    builder
}

#[test]
fn a_long_chain_recovers_with_its_root_and_a_long_cycle_is_shown_in_part() {
    assert_eq!(ring(25, false).lose(1), ["85±0"; 25]);
    assert_eq!(ring(25, true).lose(1), ["stranded"; 25]);
    let path = lose_n0(&ring(25, true)).workloads[0].worst_pod.main_cause().unwrap().to_string();
    assert!(path.ends_with("a8/a8 → Service a9/a9 → 15 more → a24/a24"), "{path}");
}

fn with_dns(builder: ClusterBuilder, node: usize) -> ClusterBuilder {
    let mut builder = builder.app("dns", &[node], 300, "");
    builder.object("Pod", "dns-0")["metadata"]["labels"]["k8s-app"] = "kube-dns".into();
    builder
}

fn waiting_for(builder: ClusterBuilder, node: usize, init_container: &str) -> ClusterBuilder {
    builder.app("web", &[node], 30, &format!("initContainers: [{{{init_container}}}]"))
}

#[test]
fn a_new_pod_waits_for_the_service_that_its_init_container_names() {
    let web = |node, init| waiting_for(plain_nodes(3).app("db", &[0], 60, ""), node, init).lose(1);
    assert_eq!(web(0, "command: [sh, -c, 'until nc -z db.db 5432; do sleep 2; done']"), ["115±0"; 2]);
    assert_eq!(web(0, "env: [{name: DB_URL, value: 'postgres://db.db.svc/shop'}]"), ["115±0"; 2]);
    assert_eq!(web(1, "args: [db.db]"), ["115±0"], "a running Pod has passed its init container");
    assert_eq!(web(0, "args: [db]"), ["115±0", "85±0"], "a short name stays in its namespace");
    assert_eq!(web(0, "args: [web]"), ["115±0", "85±0"], "a Pod does not wait for itself");
    assert_eq!(web(0, "args: [db.db], restartPolicy: Always"), ["115±0", "85±0"], "nor for a sidecar");
}

#[test]
fn an_init_container_that_names_a_live_service_still_needs_dns() {
    let builder = with_dns(plain_nodes(3).app("db", &[1], 60, ""), 0);
    assert_eq!(waiting_for(builder, 0, "args: [db.db]").lose(1), ["355±0"; 2]);
}

#[test]
fn only_longhorn_attaches_nothing_until_dns_is_back_however_late_that_is() {
    let web_seconds = |builder: ClusterBuilder, driver: &str| {
        let forecast = lose_n0(&mounting(builder, 0, &format!("driver: {driver}")));
        forecast.rows().find(|row| row.name == "web").unwrap().worst_pod.seconds.unwrap()
    };
    let dns_on = |node| with_dns(plain_nodes(3), node);
    assert_eq!(web_seconds(dns_on(0), "fs.acme.io"), 85);
    assert!(web_seconds(dns_on(1), "driver.longhorn.io") < 120);
    assert!((356..400).contains(&web_seconds(dns_on(0), "driver.longhorn.io")));
    // The webhook is back at 655 s, and the ReplicaSet of DNS tries again 327 s after its first try at 355 s.
    let late_dns = dns_on(0).app("gate", &[0], 600, "").fail_closed_webhook("gate", "dns");
    assert!((683..730).contains(&web_seconds(late_dns, "driver.longhorn.io")));
}

#[test]
fn ceph_without_a_majority_of_mons_stops_a_client_on_a_live_node() {
    let mut builder = ClusterBuilder::of(5, |number| json!({"kubernetes.io/hostname": format!("n{number}")}));
    for node in 0..3 {
        let name = format!("mon-{node}");
        builder =
            builder.run(&name, node, 300, &format!("nodeSelector: {{kubernetes.io/hostname: n{node}}}"));
        builder.object("ReplicaSet", &name)["metadata"]["namespace"] = "default".into();
        let pod = builder.object("Pod", &format!("{name}-x"));
        pod["metadata"]["labels"] = json!({"app": "rook-ceph-mon"});
        pod["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    }
    let builder =
        mounting(builder, 4, "driver: default.rbd.csi.ceph.com, volumeAttributes: {clusterID: default}");
    assert_eq!(builder.lose(1), ["per-node"]);
    assert_eq!(builder.lose(2), ["stranded"; 3]);
    let cluster = builder.cluster();
    let forecast =
        crate::what_if(&crate::ClusterIndex::new(&cluster), &[0, 1], crate::Timers::of_version(""), "");
    let remedies = forecast.rows().map(|row| row.worst_pod.remedy.as_ref().unwrap().code());
    assert_eq!(Vec::from_iter(remedies), ["bring-back"; 3]);
}

/// Adds a Ready Pod that this object of an operator owns.
fn operated(builder: ClusterBuilder, name: &str, node: usize, owner: &str, labels: &str) -> ClusterBuilder {
    let owner = format!("ownerReferences: [{{{owner}, controller: true}}]");
    let metadata = format!("metadata: {{name: {name}, namespace: data, labels: {{{labels}}}, {owner}}}");
    let status = "status: {conditions: [{type: Ready, status: 'True'}]}";
    builder.with("v1", "Pod", &format!("{metadata}, spec: {{nodeName: n{node}}}, {status}"))
}

fn seconds_of(forecast: &Forecast, name: &str) -> i64 {
    forecast.rows().find(|row| row.name == name).unwrap().worst_pod.seconds.unwrap()
}

#[test]
fn a_new_share_manager_refuses_its_clients_for_its_grace_period() {
    let owner = "apiVersion: longhorn.io/v1beta2, kind: ShareManager, name: pv";
    let builder = operated(plain_nodes(3), "share-manager-pv", 0, owner, "");
    let forecast = lose_n0(&mounting(builder, 1, "driver: driver.longhorn.io"));
    assert_eq!(seconds_of(&forecast, "web") - seconds_of(&forecast, "pv"), 45, "the middle of 0 to 90 s");
}

#[test]
fn a_standby_is_promoted_only_once_the_operator_is_back() {
    let promoted_at = |operator_node| {
        let mut builder = plain_nodes(3).app("cloudnative-pg", &[operator_node], 300, "");
        builder.object("Pod", "cloudnative-pg-0")["metadata"]["labels"]["app.kubernetes.io/name"] =
            "cloudnative-pg".into();
        let owner = "apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: pg";
        for (node, role) in ["primary", "replica"].into_iter().enumerate() {
            let labels = format!("cnpg.io/cluster: pg, cnpg.io/instanceRole: {role}");
            builder = operated(builder, &format!("pg-{node}"), node, owner, &labels);
        }
        seconds_of(&lose_n0(&builder), "pg")
    };
    assert!(promoted_at(2) < 120);
    assert!(promoted_at(0) > 355);
}
