//! Words a change as a fix, with its command or with what to change in Git.

use outlive_model::cluster::Cluster;
use outlive_model::facts::ModeSetting;
use outlive_predict::{ClusterIndex, PlatformRole, WorkloadName};

use super::change::Change;
use super::fix::{Fix, FixKind, command};
use super::manager::Manager;

/// `gain` says in whole sentences what the change gains.
pub fn fix(index: &ClusterIndex, change: &Change, gain: &str) -> Fix {
    match change {
        Change::Tune { namespace, .. } => tune(index.cluster, namespace, gain),
        Change::SecondReplica { name, role, pod, .. } => {
            second_replica(name, *role, Manager::of_workload(index.cluster, index.pod(*pod)), gain)
        }
        Change::Spread { name, pod, .. } => {
            let pod = index.pod(*pod);
            let text = format!(
                "Spread {}, whose replicas all run on {}. {gain} Delete one Pod, so that it is scheduled again.",
                name.path(),
                pod.node()
            );
            Fix::new(
                FixKind::Spread,
                text,
                command("kubectl -n {} delete pod {}", &[pod.namespace(), pod.name()]),
            )
        }
    }
}

fn tune(cluster: &Cluster, namespace: &str, gain: &str) -> Fix {
    let facts = cluster.facts();
    let mut text = if facts.mode_setting(namespace) == ModeSetting::Ignored {
        format!(
            "The namespace {namespace} is labelled ignore, so outlive leaves it alone. \
             If its owner agrees, tune it. {gain}"
        )
    } else {
        format!("Tune {namespace}. {gain}")
    };
    if namespace == "kube-system" {
        text += " To tune its new Pods too, run the monitor with --tune: see docs/monitor.md.";
    }
    if facts.is_audit_only {
        text += " First set the chart's value audit to false, because it stops all tuning.";
        return Fix::new(FixKind::Tune, text, None);
    }
    if facts.is_at_enforce(namespace) {
        return Fix::new(FixKind::Tune, text, command("outlive tune -n {}", &[namespace]));
    }
    if cluster.all_pods().any(|pod| pod.namespace() == namespace && pod.workload.is_ownerless_pod()) {
        text += " It has bare Pods, and the mode enforce denies new ones.";
    }
    let in_git = Manager::of_namespace(cluster, namespace)
        .and_then(|manager| manager.instruction("give the Namespace the label outlive.dev/mode: enforce"));
    if let Some(instruction) = in_git {
        return Fix::new(FixKind::Tune, format!("{text} {instruction} Then run outlive doctor again."), None);
    }
    let pattern = "kubectl label namespace {} outlive.dev/mode=enforce --overwrite && outlive tune -n {}";
    Fix::new(FixKind::Tune, text, command(pattern, &[namespace, namespace]))
}

fn second_replica(name: &WorkloadName, role: PlatformRole, manager: Option<Manager>, gain: &str) -> Fix {
    let what = if role == PlatformRole::Dns { "DNS" } else { "ingress" };
    let mut text = format!("Run a second {what} Pod in {}. {gain}", name.path());
    if manager == Some(Manager::K3sManifest) {
        text += " k3s manages it, but keeps the number of replicas that you set.";
    }
    let change =
        if manager == Some(Manager::K3sTraefik) { "set deployment.replicas: 2" } else { "set 2 replicas" };
    if let Some(instruction) = manager.and_then(|manager| manager.instruction(change)) {
        return Fix::new(FixKind::SecondReplica, format!("{text} {instruction}"), None);
    }
    let scale = command("kubectl -n {} scale deployment {} --replicas=2", &[&name.namespace, &name.name]);
    Fix::new(FixKind::SecondReplica, text, scale)
}
