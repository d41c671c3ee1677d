use outlive_predict::testing::{ClusterBuilder, cpu, needs, plain_nodes};
use outlive_predict::{ClusterIndex, Timers, what_if};
use serde_json::json;

use super::{in_brief, in_full};

#[test]
fn text_stays_within_100_columns_and_shows_the_timeline() {
    let cluster =
        plain_nodes(2).run(&"a".repeat(60), 0, 30, &cpu("2")).run("b\u{1b}[2J", 0, 30, "").cluster();
    let text = in_full(
        &what_if(&ClusterIndex::new(&cluster), &[0], Timers::of_version(""), ""),
        "If n0 dies",
        false,
    );
    assert!(
        text.contains("├─ detection 55 s ─┼─ toleration 30 s ─┤ back at 85 s")
            && text.contains("no cpu left (1 node)"),
        "{text}"
    );
    assert!(text.lines().all(|line| line.chars().count() <= 100) && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn the_brief_fits_one_screen_however_much_goes_wrong() {
    let mut builder = plain_nodes(3);
    for number in 0..40 {
        let name = format!("workload-{number}");
        let pinned = if number % 3 == 0 { "nodeSelector: {kubernetes.io/hostname: n0}" } else { "" };
        builder = builder.app(&name, &[number % 2], 30, pinned);
        if number % 2 == 1 {
            builder = needs(builder, &name, &format!("{0}/{0}", format_args!("workload-{}", number - 1)));
        }
    }
    let forecast = what_if(&ClusterIndex::new(&builder.cluster()), &[0], Timers::of_version(""), "");
    let text = in_brief(&forecast, "If n0 dies", false);
    assert!(text.lines().count() <= 40 && text.lines().all(|line| line.chars().count() <= 100), "{text}");
    assert_eq!(text.lines().position(str::is_empty), Some(5), "{text}");
    assert!(text.contains("For a person: 14 stranded") && text.contains("more causes"), "{text}");
}

#[test]
fn a_remedys_command_stays_on_one_line() {
    let node = "n".repeat(70);
    let text = super::text::remedy("Next: ", &outlive_predict::Remedy::Release { node: node.clone() });
    assert_eq!(text, format!("Next: once the machine is off:\n  outlive release {node} --powered-off\n"));
}

fn brief(builder: &ClusterBuilder) -> String {
    let forecast = what_if(&ClusterIndex::new(&builder.cluster()), &[0], Timers::of_version(""), "");
    in_brief(&forecast, "If n0 dies", false)
}

#[test]
fn dns_is_listed_once() {
    let mut builder = plain_nodes(2).app("kube-dns", &[0], 30, "");
    builder.object("Pod", "kube-dns-0")["metadata"]["labels"]["k8s-app"] = "kube-dns".into();
    let text = brief(&builder);
    assert!(text.contains("Unreachable:  DNS for up to about 85 s\n"), "{text}");
    assert!(text.contains("1 workload back within about 85 s"), "{text}");
    let ranked =
        outlive_predict::rank_nodes(&ClusterIndex::new(&builder.cluster()), Timers::of_version(""), "");
    assert!(super::ranking(&ranked).contains("n0 stops the cluster's dns for about 85 s"));
}

#[test]
fn the_loss_of_the_only_server_says_to_bring_it_back() {
    let mut builder = plain_nodes(2).app("web", &[1], 30, "");
    builder.object("Node", "n0")["metadata"]["labels"] =
        json!({"node-role.kubernetes.io/control-plane": "true"});
    let text = brief(&builder);
    assert!(
        text.contains("Next:         bring n0 back.") && text.contains("no workload has to move"),
        "{text}"
    );
}

#[test]
fn an_accepted_workload_is_named_and_asks_for_nothing() {
    let mut builder = plain_nodes(2).app("stick", &[0], 30, "nodeSelector: {usb: zigbee}");
    builder.object("Deployment", "stick")["metadata"]["annotations"] =
        json!({"outlive.dev/on-node-loss": "accept"});
    let text = brief(&builder);
    assert!(text.contains("Accepted:     stick/stick\nNext:         no command is needed\n"), "{text}");
    assert!(!text.contains("stranded") && !text.contains("until someone acts"), "{text}");
}

#[test]
fn a_dead_nodes_own_address_replaces_the_all_clear() {
    let mut builder = plain_nodes(2).app("web", &[1], 30, "");
    builder.object("Node", "n0")["status"]["addresses"] = json!([{"address": "192.0.2.10"}]);
    builder.object("Service", "web")["status"] =
        json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.10"}, {"ip": "192.0.2.11"}]}});
    let text = brief(&builder);
    assert!(
        text.contains("optional: if a DNS record or a router points to 192.0.2.10, change it to 192.0.2.11")
            && !text.contains("no command"),
        "{text}"
    );
}

#[test]
fn the_advice_is_about_the_workload_that_needs_an_accepted_one() {
    let builder =
        plain_nodes(2).app("stick", &[0], 30, "nodeSelector: {usb: zigbee}").app("home", &[1], 30, "");
    let mut builder = needs(builder, "home", "stick/stick");
    builder.object("Deployment", "stick")["metadata"]["annotations"] =
        json!({"outlive.dev/on-node-loss": "accept"});
    let text = brief(&builder);
    assert!(text.contains("Next:         home/home needs stick/stick, which is accepted"), "{text}");
    assert!(!text.contains("repair") && !text.contains('→'), "{text}");
}

#[test]
fn a_promotion_has_a_timeline_that_ends() {
    let cluster = plain_nodes(2).app("db", &[0], 30, "").cluster();
    let mut forecast = what_if(&ClusterIndex::new(&cluster), &[0], Timers::of_version(""), "");
    let pod = &mut forecast.workloads[0].worst_pod;
    (pod.evicted_at, pod.seconds, pod.margin_seconds) = (None, Some(70), 15);
    pod.causes = vec![outlive_predict::Cause::StandbyPromoted { vendor: "CloudNativePG", within: 35 }];
    let text = in_full(&forecast, "If n0 dies", false);
    assert!(text.contains("the promotion of a standby ─┤ back at 70 ±15 s"), "{text}");
}
