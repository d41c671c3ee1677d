//! Tests what a client of a Service or a host meets.

use serde_json::json;

use crate::baseline::Baseline;
use crate::testing::{ClusterBuilder, needs, plain_nodes};
use crate::{AddressFailover, ClusterIndex, Forecast, Outcome, Timers, what_if};

const PINNED: &str = "nodeSelector: {disk: only-here}";

fn lose(builder: &ClusterBuilder, nodes: &[usize]) -> Forecast {
    what_if(&ClusterIndex::new(&builder.cluster()), nodes, Timers::of_version("v1.34.3"), "")
}

fn passes(forecast: &Forecast) -> bool {
    !forecast.outcomes().any(Outcome::needs_a_person)
}

fn outcome_of(forecast: &Forecast, host: &str) -> Option<Outcome> {
    forecast.services.iter().find(|row| row.hosts.contains(host)).map(|row| row.downtime.outcome)
}

fn accept(mut builder: ClusterBuilder, name: &str) -> ClusterBuilder {
    builder.object("Deployment", name)["metadata"]["annotations"] =
        json!({"outlive.dev/on-node-loss": "accept"});
    builder
}

/// Node `nN` has the address `192.0.2.1N`. The host `shop.example` leads through Traefik to a Pod on `n2`.
fn site(traefik_on: &[usize], published: &[&str]) -> ClusterBuilder {
    let route = "metadata: {name: web, namespace: web}, spec: {routes: [{match: 'Host(`shop.example`)', \
                 services: [{name: web}, {name: api@internal, kind: TraefikService}]}]}";
    let mut builder = plain_nodes(3).app("traefik", traefik_on, 30, "").app("web", &[2], 30, "").with(
        "traefik.io/v1alpha1",
        "IngressRoute",
        route,
    );
    for node in 0..3 {
        builder.object("Node", &format!("n{node}"))["status"]["addresses"] =
            json!([{"address": format!("192.0.2.1{node}")}]);
    }
    let ingress: Vec<_> = published.iter().map(|ip| json!({"ip": ip})).collect();
    builder.object("Service", "traefik")["status"] = json!({"loadBalancer": {"ingress": ingress}});
    builder
}

fn with_kube_vip(pods_on: &[usize], namespace: &str, lease: &str) -> ClusterBuilder {
    let lease = format!(
        "metadata: {{name: {lease}, namespace: {namespace}}}, spec: {{holderIdentity: n0, leaseDurationSeconds: 15}}"
    );
    site(&[1, 2], &["192.0.2.200"]).app("kube-vip", pods_on, 30, "").with(
        "coordination.k8s.io/v1",
        "Lease",
        &lease,
    )
}

#[test]
fn an_accepted_workload_keeps_its_outcome_and_counts_for_nothing() {
    let pinned = || plain_nodes(2).app("stick", &[0], 30, PINNED);
    assert!(!passes(&lose(&pinned(), &[0])));
    let forecast = lose(&accept(pinned(), "stick"), &[0]);
    assert_eq!(forecast.workloads[0].worst_pod.outcome, Outcome::Stranded);
    assert!(forecast.workloads[0].accepted && forecast.services[0].accepted && passes(&forecast));
    assert_eq!(forecast.nodes[0].down, 0);
}

#[test]
fn accepting_a_workload_does_not_accept_those_that_need_it() {
    let builder = plain_nodes(2).app("stick", &[0], 30, PINNED).app("home", &[1], 30, "");
    let forecast = lose(&needs(accept(builder, "stick"), "home", "stick/stick"), &[0]);
    assert!(!forecast.dependents[0].accepted && !passes(&forecast));
}

#[test]
fn an_accepted_row_is_no_regression_against_a_baseline_without_the_new_fields() {
    let old: Baseline = serde_json::from_str(r#"{"workloads": [], "services": [], "nodes": []}"#).unwrap();
    let pinned = || plain_nodes(2).app("stick", &[0], 30, PINNED);
    assert_eq!(old.narrow(&mut lose(&pinned(), &[0])).len(), 2);
    assert_eq!(old.narrow(&mut lose(&accept(pinned(), "stick"), &[0])).len(), 0);
}

#[test]
fn a_site_that_publishes_every_nodes_address_passes_and_names_the_dead_one() {
    let builder = site(&[1], &["192.0.2.10", "192.0.2.11", "192.0.2.12"]);
    let forecast = lose(&builder, &[0]);
    assert!(passes(&forecast) && forecast.services.is_empty());
    assert_eq!(forecast.addresses[0].addresses, ["192.0.2.10"]);
    let others = vec!["192.0.2.11".into(), "192.0.2.12".into()];
    assert_eq!(forecast.addresses[0].failover, AddressFailover::NodeAddress { others });
}

#[test]
fn hosts_stay_down_when_every_published_address_dies_though_the_pod_moves() {
    let forecast = lose(&site(&[0], &["192.0.2.10"]), &[0]);
    assert_eq!(forecast.workloads[0].worst_pod.outcome, Outcome::Recovers);
    assert_eq!(outcome_of(&forecast, "shop.example"), Some(Outcome::Stranded));
    assert_eq!(forecast.services.len(), 2, "Traefik's own dashboard is no Service");
    let both = lose(&site(&[0, 1], &["192.0.2.10", "192.0.2.11"]), &[0, 1]);
    assert_eq!(outcome_of(&both, "shop.example"), Some(Outcome::Stranded));
}

#[test]
fn a_virtual_address_takes_its_hosts_away_until_its_lease_ends() {
    let mut named = with_kube_vip(&[0, 1], "vips", "front");
    named.object("Service", "traefik")["metadata"]["annotations"] =
        json!({"kube-vip.io/leaseName": "vips/front"});
    let own = with_kube_vip(&[0, 1], "traefik", "kubevip-traefik");
    for builder in [named, own, with_kube_vip(&[0, 1], "kube-system", "plndr-svcs-lock")] {
        let forecast = lose(&builder, &[0]);
        let host = forecast.services.iter().find(|row| row.name == "web").unwrap();
        assert!(matches!(host.downtime.seconds, Some(15..=20)), "{host:?}");
        assert!(lose(&builder, &[1]).addresses.is_empty());
    }
}

#[test]
fn a_lease_of_another_service_or_of_a_removed_announcer_holds_no_address() {
    assert!(lose(&with_kube_vip(&[0, 1], "other", "kubevip-traefik"), &[0]).addresses.is_empty());
    assert!(lose(&with_kube_vip(&[], "kube-system", "plndr-svcs-lock"), &[0]).addresses.is_empty());
}

#[test]
fn a_virtual_address_stays_down_without_a_standby_or_a_control_plane() {
    let alone = with_kube_vip(&[0], "traefik", "kubevip-traefik");
    let mut only_server = with_kube_vip(&[0, 1], "traefik", "kubevip-traefik");
    only_server.object("Node", "n0")["metadata"]["labels"] =
        json!({"node-role.kubernetes.io/control-plane": "true"});
    for builder in [alone, only_server] {
        assert_eq!(outcome_of(&lose(&builder, &[0]), "shop.example"), Some(Outcome::Stranded));
    }
}

#[test]
fn metallb_may_answer_from_any_node_that_the_traffic_policy_allows() {
    let mut builder = site(&[1, 2], &["192.0.2.200"]);
    builder.object("Service", "traefik")["metadata"]["annotations"] =
        json!({"metallb.io/ip-allocated-from-pool": "lan"});
    let forecast = lose(&builder, &[0]);
    assert!(forecast.addresses[0].failover == AddressFailover::MetalLb && passes(&forecast));
    builder.object("Service", "traefik")["spec"]["externalTrafficPolicy"] = "Local".into();
    assert_eq!((lose(&builder, &[0]).addresses.len(), lose(&builder, &[1]).addresses.len()), (0, 1));
}

#[test]
fn a_service_with_a_pod_left_is_degraded_until_the_node_is_marked() {
    let forecast = lose(&site(&[0, 1], &[]).app("single", &[0], 30, ""), &[0]);
    let [traefik] = &forecast.degraded[..] else { panic!("{:?}", forecast.degraded) };
    assert_eq!((&*traefik.name, traefik.seconds), ("traefik", Some(50)));
    assert!(traefik.hosts.contains("shop.example") && passes(&forecast));
}

#[test]
fn an_empty_read_only_service_is_an_outage_only_if_something_needs_it() {
    let standby = json!({"cnpg.io/cluster": "pg", "cnpg.io/instanceRole": "replica"});
    let mut builder = plain_nodes(2).app("pg-ro", &[0], 30, "").app("report", &[1], 30, "");
    builder.object("Pod", "pg-ro-0")["metadata"]["labels"] = standby.clone();
    builder.object("Service", "pg-ro")["spec"]["selector"] = standby;
    let is_listed =
        |builder: &ClusterBuilder| lose(builder, &[0]).services.iter().any(|row| row.name == "pg-ro");
    assert!(!is_listed(&builder));
    assert!(is_listed(&needs(builder, "report", "pg-ro/pg-ro")));
}

#[test]
fn a_workload_does_not_serve_while_the_holder_of_its_lease_is_down() {
    let lease = "metadata: {name: leader, namespace: operator}, spec: {holderIdentity: operator-0, leaseDurationSeconds: 60}";
    let builder =
        plain_nodes(3).app("operator", &[0, 1], 300, "").with("coordination.k8s.io/v1", "Lease", lease);
    let holder = &lose(&builder, &[0]).workloads[0];
    assert!(!holder.serving && matches!(holder.standby_seconds, Some(55..=90)), "{holder:?}");
    assert!(lose(&builder, &[1]).workloads[0].serving);
}

#[test]
fn a_release_ends_the_failed_connections_of_the_pods_that_it_evicts() {
    let seconds = |builder: &ClusterBuilder, at| {
        let cluster = builder.cluster();
        let mut index = ClusterIndex::new(&cluster);
        index.releases = crate::ReleaseSchedule::After(at);
        what_if(&index, &[0], Timers::of_version("v1.34.3"), "").degraded[0].seconds
    };
    let mut builder = plain_nodes(2).app("web", &[0, 0, 1], 30, "");
    assert_eq!([seconds(&builder, 21), seconds(&builder, 120)], [Some(21), Some(50)]);
    builder.object("Pod", "web-1")["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    assert_eq!(seconds(&builder, 21), Some(50));
}

#[test]
fn no_lease_moves_without_the_control_plane() {
    let lease = "metadata: {name: leader, namespace: operator}, spec: {holderIdentity: operator-0}";
    let mut builder =
        plain_nodes(3).app("operator", &[0, 1], 300, "").with("coordination.k8s.io/v1", "Lease", lease);
    builder.object("Node", "n0")["metadata"]["labels"] =
        json!({"node-role.kubernetes.io/control-plane": "true"});
    let holder = &lose(&builder, &[0]).workloads[0];
    assert!(holder.worst_pod.has_a_blocked_lease() && !holder.serving, "{holder:?}");
}
