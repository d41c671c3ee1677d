//! Checks verdicts and fixes on small clusters. A node is tainted after 55 s, so a Pod with the default toleration is
//! replaced after 355 s, and a tuned one after 85 s.

use jiff::Timestamp;
use outlive_model::ObjectKind;
use outlive_model::cluster::{Cluster, UnreadKind};
use outlive_model::failover::NodeLossTaint;
use outlive_model::object::group_of;
use outlive_predict::testing::{ClusterBuilder, cpu, needs, plain_nodes};
use outlive_predict::{ClusterIndex, Timers};
use outlive_prevent::policy::Policies;
use outlive_prevent::resolver::PolicyResolver;
use outlive_recover::fence::state::{FencerPause, FencerState};
use outlive_recover::fence::status::overview::FencerOverview;
use serde_json::{Value, json};

use super::fix::command;
use super::{Site, Verdict, WebhookCheck, losses};

const A_USB_STICK: &str = "volumes: [{name: stick, hostPath: {path: /dev/ttyUSB0}}], \
                           containers: [{volumeMounts: [{name: stick, mountPath: /dev/ttyUSB0}]}]";

/// The API server gives every Pod both default tolerations, and the builder gives it only one.
fn cluster(builder: &ClusterBuilder) -> Cluster {
    let mut cluster = Cluster::with_templates();
    for mut object in builder.0.iter().cloned() {
        if let Some(seconds) = object["spec"]["tolerations"][0]["tolerationSeconds"].as_i64() {
            object["spec"]["tolerations"] = NodeLossTaint::BOTH.map(|taint| taint.entry(seconds)).into();
        }
        let kind = ObjectKind::of(
            group_of(object["apiVersion"].as_str().unwrap()),
            object["kind"].as_str().unwrap(),
        );
        cluster.add(kind.unwrap(), &object.to_string()).unwrap();
    }
    cluster
}

fn verdict_with(cluster: &Cluster, fencer: Option<&FencerOverview>, webhook_problems: &[String]) -> Verdict {
    let webhook = &WebhookCheck::Probed { problems: webhook_problems.into(), skipped_mutation: false };
    let mut index = ClusterIndex::new(cluster);
    index.releases = fencer.map(FencerOverview::releases).unwrap_or_default();
    let timers = Timers::of_version("v1.34.3");
    let losses = losses(&index, timers);
    let policies = Policies::default();
    let resolver = PolicyResolver::new(cluster, &policies, Timestamp::UNIX_EPOCH);
    let site = Site {
        index: &index,
        resolver: &resolver,
        timers,
        losses: &losses,
        fencer,
        webhook,
        within_seconds: 120,
    };
    let verdict = Verdict::of(&site);
    assert_eq!(verdict.ready, verdict.fixes.is_empty(), "{verdict:#?}");
    verdict
}

fn verdict(builder: &ClusterBuilder) -> Verdict {
    verdict_with(&cluster(builder), None, &[])
}

fn codes(verdict: &Verdict) -> Vec<&str> {
    verdict.fixes.iter().map(|fix| fix.code).collect()
}

fn healthy() -> ClusterBuilder {
    plain_nodes(3).app("web", &[0], 30, "")
}

/// Adds a StatefulSet whose one Pod runs on n1.
fn with_a_database(builder: ClusterBuilder) -> ClusterBuilder {
    let owner = "{apiVersion: apps/v1, kind: StatefulSet, name: pg, controller: true}";
    builder.with("apps/v1", "StatefulSet", "metadata: {name: pg, namespace: data}, spec: {replicas: 1}").with(
        "v1",
        "Pod",
        &format!(
            "metadata: {{name: pg-0, namespace: data, ownerReferences: [{owner}]}}, \
             spec: {{nodeName: n1, tolerations: [{{tolerationSeconds: 300}}]}}"
        ),
    )
}

/// The fencer has one replica, which runs on n2.
fn fencer(mode: &str, nodes: Value) -> FencerOverview {
    let report = json!({
        "version": 1, "at": Timestamp::UNIX_EPOCH, "node": "n2", "mode": mode, "paused": false, "suspectAfter": 20,
        "forceAfter": 300, "onLoss": "wait", "mayChangePods": true, "problems": [], "warnings": [], "nodes": nodes,
    });
    let overview =
        FencerOverview::new(Ok(FencerState::default()), [report.to_string()].iter(), Timestamp::UNIX_EPOCH);
    assert_eq!(overview.replicas.len(), 1);
    overview
}

#[test]
fn a_site_that_is_back_in_time_is_ready() {
    let verdict = verdict(&healthy().app("spread", &[1, 2], 300, ""));
    assert!(verdict.ready);
    let seconds: Vec<_> = verdict.nodes.iter().map(|node| node.seconds).collect();
    assert_eq!(seconds, [Some(85), Some(0), Some(0)]);
}

#[test]
fn tuning_is_advised_only_where_something_stops_serving() {
    let verdict = verdict(&plain_nodes(3).app("web", &[0], 300, "").app("spread", &[0, 1], 300, ""));
    assert_eq!(verdict.headline(), "Not ready: 1 of 3 nodes would take longer than 120 s.");
    assert_eq!(codes(&verdict), ["tune", "install"]);
    assert_eq!(verdict.fixes[0].text, "Tune web. web/web comes back 270 s sooner.");
    assert_eq!(
        verdict.fixes[0].command.as_deref(),
        Some("kubectl label namespace web outlive.dev/mode=enforce --overwrite && outlive tune -n web")
    );
}

#[test]
fn dns_comes_before_other_workloads_and_gets_a_second_pod() {
    let mut builder = plain_nodes(3).app("a", &[0], 300, "").app("dns", &[0], 300, "");
    builder.object("Pod", "dns-0")["metadata"]["labels"]["k8s-app"] = "kube-dns".into();
    let verdict = verdict(&builder);
    assert_eq!(codes(&verdict), ["second-replica", "tune", "install", "tune"]);
    assert_eq!(verdict.fixes[0].command.as_deref(), Some("kubectl -n dns scale deployment dns --replicas=2"));
    assert_eq!(verdict.fixes[1].text, "Tune dns. DNS comes back 270 s sooner.");
}

#[test]
fn a_fix_that_gains_only_with_another_is_listed() {
    let builder = plain_nodes(3).app("cache", &[0], 300, "").app("web", &[0], 300, "");
    let verdict = verdict(&needs(builder, "web", "cache/cache"));
    assert_eq!(codes(&verdict), ["tune", "install", "tune"]);
    assert_eq!(
        verdict.fixes[2].text,
        "Tune web. web/web comes back 270 s sooner. That needs the other fixes too."
    );
}

#[test]
fn replicas_that_piled_up_are_spread() {
    let verdict = verdict(&plain_nodes(3).app("web", &[0, 0], 200, ""));
    assert_eq!(codes(&verdict), ["spread"]);
    assert_eq!(verdict.fixes[0].command.as_deref(), Some("kubectl -n web delete pod web-0"));
}

#[test]
fn only_the_node_that_needs_a_release_gets_a_power_device() {
    let cluster = cluster(&with_a_database(healthy()));
    let bare = verdict_with(&cluster, None, &[]);
    assert_eq!(codes(&bare), ["install-fencer", "add-device"]);
    assert!(
        bare.fixes[1].text.starts_with("Add a power device for n1. data/pg comes back without a person.")
    );

    assert_eq!(bare.fixes[1].command.as_deref(), Some("outlive fence add n1 --shelly http://ADDRESS"));

    let untested = json!({"n1": {"phase": "heard", "noRelease": {"code": "untested", "text": "not tested"}}});
    let untested = verdict_with(&cluster, Some(&fencer("enforce", untested)), &[]);
    let commands: Vec<_> = untested.fixes.iter().map(|fix| fix.command.as_deref()).collect();
    assert_eq!(commands, [Some("outlive fence test --drain n1")], "{untested:#?}");

    let covered = json!({"n1": {"phase": "heard"}});
    assert!(verdict_with(&cluster, Some(&fencer("enforce", covered.clone())), &[]).ready);
    let observing = verdict_with(&cluster, Some(&fencer("observe", covered)), &[]);
    assert!(observing.fixes[0].text.starts_with("Set mode: enforce"), "{observing:#?}");
}

#[test]
fn a_fencer_that_the_times_rely_on_must_be_well() {
    let broken =
        json!({"phase": "heard", "noRelease": {"code": "of-a-later-version", "text": "its plug is away"}});
    let fencer = fencer("enforce", json!({"n0": broken, "n1": {"phase": "heard"}}));
    let verdict = verdict_with(&cluster(&with_a_database(healthy())), Some(&fencer), &[]);
    assert_eq!(verdict.headline(), "Not ready: the fencing of n0 does not work.");
    assert!(verdict_with(&cluster(&healthy()), Some(&fencer), &[]).ready);
}

#[test]
fn what_cannot_be_helped_can_be_accepted() {
    let mut builder = healthy().app("zigbee", &[1], 300, A_USB_STICK);
    let before = verdict(&builder);
    assert_eq!(codes(&before), ["accept"]);
    assert_eq!(
        before.fixes[0].command.as_deref(),
        Some("kubectl -n zigbee annotate deployment zigbee outlive.dev/on-node-loss=accept --overwrite")
    );
    builder.object("Deployment", "zigbee")["metadata"]["annotations"] =
        json!({"outlive.dev/on-node-loss": "accept"});
    let after = verdict(&builder);
    assert!(after.ready);
    assert_eq!(after.accepted, ["zigbee/zigbee"]);
}

#[test]
fn what_flux_manages_is_changed_in_git() {
    let mut builder = healthy().app("zigbee", &[1], 300, A_USB_STICK);
    builder.object("Deployment", "zigbee")["metadata"]["labels"] =
        json!({"helm.toolkit.fluxcd.io/name": "home"});
    let fix = verdict(&builder).fixes.remove(0);
    assert!(fix.text.ends_with("in Git, in the values of the HelmRelease home."), "{}", fix.text);
    assert_eq!(fix.command, None);
}

#[test]
fn a_site_with_a_fault_is_never_ready() {
    let mut down = healthy();
    down.object("Node", "n2")["status"]["conditions"][0]["status"] = "Unknown".into();
    assert_eq!(verdict(&down).headline(), "Not ready: n2 is down.");

    let mut released = healthy();
    released.object("Node", "n2")["spec"] =
        json!({"taints": [{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}]});
    assert_eq!(verdict(&released).fixes[0].command.as_deref(), Some("outlive release n2 --undo"));

    let labelled =
        healthy().with("v1", "Namespace", "metadata: {name: web, labels: {outlive.dev/mode: enforce}}");
    assert_eq!(codes(&verdict(&labelled)), ["install"]);

    let mut cluster = cluster(&healthy());
    assert_eq!(codes(&verdict_with(&cluster, None, &["no replica is ready".into()])), ["repair-webhook"]);

    cluster.unread.push(UnreadKind { kind: ObjectKind::Service, reason: "forbidden".into() });
    assert_eq!(
        verdict_with(&cluster, None, &[]).headline(),
        "Cannot tell: services could not be read: forbidden."
    );
}

#[test]
fn a_workload_that_no_node_takes_is_a_fault_unless_a_replica_runs() {
    let with_a_pending_pod = |nodes: &[usize]| {
        let mut builder = healthy().app("big", nodes, 30, "");
        let pod = builder.object("Pod", "big-0");
        pod["spec"]["nodeName"] = Value::Null;
        pod["status"] = json!({"conditions": [{"type": "PodScheduled", "status": "False"}]});
        verdict(&builder)
    };
    assert_eq!(
        with_a_pending_pod(&[1]).headline(),
        "Not ready: big/big is down, because no node takes its Pods."
    );
    assert!(with_a_pending_pod(&[1, 2]).ready);
}

#[test]
fn a_standby_is_as_slow_as_its_lease_however_soon_the_leader_is_replaced() {
    let lease = "metadata: {name: lock, namespace: operator}, spec: {holderIdentity: operator-0, leaseDurationSeconds: 200}";
    let verdict =
        verdict(&healthy().app("operator", &[1, 2], 30, "").with("coordination.k8s.io/v1", "Lease", lease));
    assert!(verdict.nodes[1].seconds >= Some(200), "{verdict:#?}");
    assert_eq!(codes(&verdict), ["accept", "raise-within"]);
}

#[test]
fn a_job_that_would_be_lost_counts_unless_it_is_the_certificate_job() {
    let with_job = |name: &str| {
        let owner = format!("{{apiVersion: batch/v1, kind: Job, name: {name}, controller: true}}");
        let pod = format!(
            "metadata: {{name: {name}-x, namespace: outlive-system, ownerReferences: [{owner}]}}, \
             spec: {{nodeName: n1, restartPolicy: Never, tolerations: [{{tolerationSeconds: 300}}]}}"
        );
        let job = format!("metadata: {{name: {name}, namespace: outlive-system}}, spec: {{backoffLimit: 0}}");
        verdict(&healthy().with("batch/v1", "Job", &job).with("v1", "Pod", &pod))
    };
    assert!(!with_job("backup").ready);
    assert!(with_job("outlive-certs-4cda8c2e").ready);
}

#[test]
fn a_name_stays_one_word_in_a_command() {
    assert_eq!(command("get {} {}", &["web-1.a", "it's $(x) {}"]).unwrap(), r"get web-1.a 'it'\''s $(x) {}'");
    assert_eq!(command("delete pod {}", &["--all"]), None);
}

#[test]
fn a_part_of_the_platform_is_never_offered_for_acceptance() {
    let pinned = healthy().app("hook", &[1], 30, A_USB_STICK);
    assert_eq!(codes(&verdict(&pinned)), ["accept"]);
    let verdict = verdict(&pinned.fail_closed_webhook("hook", "web"));
    assert!(!verdict.ready && !codes(&verdict).contains(&"accept"), "{verdict:#?}");
}

#[test]
fn a_lack_of_room_is_repaired_and_a_pin_may_be_accepted() {
    let mut full = healthy();
    for node in ["n1", "n2"] {
        full.object("Node", node)["spec"] = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    }
    assert_eq!(codes(&verdict(&full)), ["change-workload"]);

    let pinned = healthy().app("pin", &[1], 30, "nodeSelector: {kubernetes.io/hostname: n1}");
    let fix = verdict(&pinned).fixes.remove(0);
    assert!(fix.text.ends_with("have. Or, to leave it down until its node is back:"), "{}", fix.text);
}

#[test]
fn a_cordon_that_leaves_no_room_is_lifted() {
    let mut builder = healthy();
    builder.object("Node", "n1")["spec"] =
        json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}], "unschedulable": true});
    builder.object("Node", "n2")["spec"] = json!({"taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}], "unschedulable": true});
    let verdict = verdict(&builder);
    assert_eq!(codes(&verdict), ["uncordon"]);
    assert_eq!(verdict.fixes[0].command.as_deref(), Some("kubectl uncordon n2"));
}

#[test]
fn a_ready_site_names_the_replica_that_stays_down() {
    assert!(verdict(&healthy().app("pair", &[1, 2], 30, "")).notes.is_empty());
    let verdict = verdict(&healthy().app("pair", &[1, 2], 30, A_USB_STICK));
    assert!(verdict.ready, "{verdict:#?}");
    assert!(verdict.notes[0].starts_with("a replica of pair/pair can stay down until a person acts"));
}

#[test]
fn a_fault_does_not_hide_a_node_that_needs_a_person() {
    let builder = with_a_database(healthy()).with(
        "v1",
        "Namespace",
        "metadata: {name: web, labels: {outlive.dev/mode: enforce}}",
    );
    assert_eq!(
        verdict(&builder).headline(),
        "Not ready: outlive's webhook is not installed, so new Pods are not tuned. \
         Also, n1 would need a person after a failure."
    );
}

#[test]
fn a_note_explains_why_what_if_shows_a_longer_time() {
    let verdict = verdict(&healthy().app("spread", &[1, 2], 300, ""));
    assert_eq!(verdict.nodes[1].seconds, Some(0));
    assert_eq!(
        verdict.notes,
        [
            "these times end when every host and workload serves again, which is after 0 s for n1. outlive what-if \
          shows 355 s there, because it also waits for Jobs, and for replicas that others cover"
        ]
    );
}

/// Adds a CronJob that forbids a second run, and whose Job replaces a Pod only once that has ended.
fn with_a_cron_job(nodes: &[&str]) -> ClusterBuilder {
    let owner = |kind: &str, name: &str| {
        format!("ownerReferences: [{{apiVersion: batch/v1, kind: {kind}, name: {name}, controller: true}}]")
    };
    let job = format!(
        "metadata: {{name: backup-1, namespace: data, {}}}, spec: {{podReplacementPolicy: Failed}}",
        owner("CronJob", "backup")
    );
    let mut builder = healthy()
        .with(
            "batch/v1",
            "CronJob",
            "metadata: {name: backup, namespace: data}, spec: {concurrencyPolicy: Forbid}",
        )
        .with("batch/v1", "Job", &job);
    for node in nodes {
        let pod = format!(
            "metadata: {{name: backup-1-{node}, namespace: data, {}}}, \
             spec: {{nodeName: {node}, restartPolicy: Never, tolerations: [{{tolerationSeconds: 300}}]}}, \
             status: {{conditions: [{{type: Ready, status: 'True'}}]}}",
            owner("Job", "backup-1")
        );
        builder = builder.with("v1", "Pod", &pod);
    }
    builder
}

#[test]
fn a_stuck_cron_job_needs_a_person_and_never_serves() {
    for nodes in [&["n1"][..], &["n1", "n2"]] {
        let verdict = verdict(&with_a_cron_job(nodes));
        assert_eq!((verdict.ready, verdict.nodes[1].seconds), (false, None), "{verdict:#?}");
        let expected =
            "Add a power device for n1. data/backup runs again without a person. See docs/devices.md.";
        assert!(verdict.fixes.iter().any(|fix| fix.text == expected), "{verdict:#?}");
    }
}

#[test]
fn what_argo_cd_manages_is_changed_in_its_application() {
    let labels = "labels: {argocd.argoproj.io/instance: shop}";
    let namespace = format!("metadata: {{name: web, {labels}}}");
    let fix = verdict(&plain_nodes(3).app("web", &[0], 300, "").with("v1", "Namespace", &namespace))
        .fixes
        .remove(0);
    assert_eq!(
        fix.text,
        "Tune web. web/web comes back 270 s sooner. Argo CD manages it, so give the Namespace the label \
         outlive.dev/mode: enforce in Git, in the Application shop. Then run outlive doctor again."
    );
    assert_eq!(fix.command, None);
}

#[test]
fn a_paused_fencer_is_not_counted_on_until_its_pause_ends() {
    let cluster = cluster(&with_a_database(healthy()));
    let paused_until = |second| {
        let mut fencer = fencer("enforce", json!({"n1": {"phase": "heard"}}));
        let until = Timestamp::from_second(second).unwrap();
        fencer.state.pause = Some(FencerPause { until, by: "admin".into() });
        verdict_with(&cluster, Some(&fencer), &[])
    };
    let paused = paused_until(3600);
    assert_eq!((paused.ready, paused.nodes[1].seconds), (false, None));
    assert_eq!(paused.fixes[0].command.as_deref(), Some("outlive fence resume"));
    assert!(paused_until(-1).ready);
}

#[test]
fn a_paused_node_gets_one_fix_with_its_command() {
    let mut fencer = fencer("enforce", json!({"n1": {"phase": "heard", "wiring": "plug"}}));
    let until = Timestamp::from_second(3600).unwrap();
    fencer.state.set_node_pause("n1", Some(FencerPause { until, by: "admin".into() }));
    let verdict = verdict_with(&cluster(&with_a_database(healthy())), Some(&fencer), &[]);
    let commands: Vec<_> = verdict.fixes.iter().map(|fix| fix.command.as_deref()).collect();
    assert_eq!(commands, [Some("outlive fence resume --node n1")]);
}

#[test]
fn no_drill_is_advised_while_a_node_is_cordoned() {
    let mut builder = healthy();
    builder.object("Node", "n2")["spec"] = json!({"unschedulable": true});
    let verdict = verdict(&builder);
    assert_eq!((verdict.ready, &verdict.next_drill), (true, &None));
    assert!(crate::report::doctor::text(&verdict).contains("n2 is cordoned"));
}

#[test]
fn a_service_whose_only_address_is_a_nodes_own_must_be_changed() {
    let mut builder = healthy().with(
        "v1",
        "Service",
        "metadata: {name: door, namespace: web}, spec: {type: LoadBalancer, selector: {app: web}}, \
         status: {loadBalancer: {ingress: [{ip: 192.0.2.2}]}}",
    );
    builder.object("Node", "n2")["status"]["addresses"] =
        json!([{"type": "InternalIP", "address": "192.0.2.2"}]);
    let verdict = verdict(&builder);
    assert_eq!(codes(&verdict), ["change-service"]);
    assert_eq!(
        verdict.fixes[0].text,
        "Give Service web/door an address that another node can take over. \
         Nobody can reach Service web/door if n2 dies."
    );
}

/// Returns the verdict on a healthy site whose nodes have these results of a drill.
fn verdict_after_drills(results: &[&str]) -> Verdict {
    let mut builder = healthy();
    let nodes = builder.0.iter_mut().filter(|object| object["kind"] == "Node");
    for (node, &result) in nodes.zip(results) {
        node["metadata"]["annotations"] = json!({"outlive.dev/last-drill": result});
    }
    verdict(&builder)
}

const PASSED: &str = r#"{"version":1,"at":"2030-03-01T10:00:00Z","passed":true,"seconds":41,"byHand":false}"#;

#[test]
fn a_ready_site_learns_what_is_proven_and_which_node_to_drill_next() {
    let verdict = verdict_after_drills(&[PASSED, "damaged"]);
    let text = crate::report::doctor::text(&verdict);
    assert!(verdict.ready && text.contains("n1 counts as never proven"), "{text}");
    let proof = "n0 was last proven on 2030-03-01, with everything back after 41 s.\nNever proven by a drill: n1, n2.\n";
    assert!(text.contains(proof) && text.ends_with("\n  outlive drill n1 --by-hand\n"), "{text}");
    let nodes = json!(verdict)["nodes"].take();
    assert_eq!((&nodes[0]["lastDrill"]["seconds"], &nodes[2]["lastDrill"]), (&json!(41), &Value::Null));

    let verdict = verdict_after_drills(&[PASSED, PASSED, &PASSED.replace("2030", "2029")]);
    assert_eq!(verdict.next_drill.as_deref(), Some("outlive drill n2 --by-hand"));
}

#[test]
fn a_drill_that_passed_but_took_longer_than_the_limit_outweighs_the_forecast() {
    assert!(verdict_after_drills(&[&PASSED.replace("41", "120")]).ready);
    let verdict = verdict_after_drills(&[&PASSED.replace("41", "121")]);
    assert_eq!(verdict.headline(), "Not ready: n0 took 121 s in its last drill.");
    assert_eq!(codes(&verdict), ["repeat-drill"]);
}

#[test]
fn a_site_whose_last_drill_failed_is_not_ready() {
    let verdict = verdict_after_drills(&[PASSED, &PASSED.replace("true", "false")]);
    assert_eq!(verdict.headline(), "Not ready: n1 has failed its last drill.");
    assert_eq!((codes(&verdict), &verdict.next_drill), (vec!["repeat-drill"], &None));
    assert!(crate::report::doctor::text(&verdict).contains("n1 failed its last drill on 2030-03-01."));
}

#[test]
fn a_shortfall_has_one_fix_for_all_the_workloads_without_room() {
    let full = plain_nodes(2).app("a", &[0], 30, &cpu("800m")).app("b", &[1], 30, &cpu("700m"));
    let verdict = verdict(&full);
    assert_eq!(codes(&verdict), ["add-room"]);
    let text = &verdict.fixes[0].text;
    assert!(text.contains("would fit nowhere") && text.contains("a/a") && text.contains("b/b"), "{text}");
    assert_eq!(verdict.room_text(), None);
}

#[test]
fn a_shortfall_that_other_replicas_cover_is_told_and_leaves_the_site_ready() {
    let verdict = verdict(&plain_nodes(2).app("pair", &[0, 1], 30, &cpu("600m")));
    let text = verdict.room_text().unwrap();
    assert!(verdict.ready && text.ends_with("would fit nowhere. Request less or add a node."), "{text}");
}

#[test]
fn the_room_names_the_tightest_node_of_each_resource() {
    let mut site = healthy();
    site.object("Node", "n1")["status"]["allocatable"] = json!({"cpu": "4", "memory": "8Gi", "pods": "110"});
    site.object("Node", "n2")["status"]["allocatable"] = json!({"cpu": "1", "memory": "2Gi", "pods": "200"});
    let text = verdict(&site).room_text().unwrap();
    assert!(
        text.ends_with("and 219 Pods more; n1 is the tightest for CPU and memory, n2 for Pods."),
        "{text}"
    );
}

#[test]
fn the_room_is_not_given_while_a_node_is_cordoned() {
    let mut site = healthy();
    site.object("Node", "n2")["spec"] = json!({"unschedulable": true});
    let room = verdict(&site).room.unwrap();
    assert!(room.left.is_empty() && room.text.contains("not checked, because n2 is"), "{room:?}");
}
