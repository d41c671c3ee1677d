//! Tests on generated workloads that the rules, the forecast and the fencer never contradict each other.

mod advice;
mod capacity;
mod choice;

use outlive_model::cluster::Cluster;
use outlive_predict::{
    ClusterIndex, EnforcingFencer, Forecast, Outcome, PodForecast, ReleaseSchedule, Timers,
};
use outlive_prevent::testing::{self, RuleFixture, one_of, seeded};
use outlive_recover::fence::observe::workloads::NodeWorkloads;
use proptest::prelude::*;
use serde_json::{Value, json};

/// These rules say that the loss of a node stops a workload, or harms it.
const ALARMS: [&str; 9] = [
    "never-evicted",
    "rwo-recreate",
    "rwo-rolling",
    "statefulset-stuck",
    "pinned-to-node",
    "unfenced-volume",
    "host-path",
    "host-device",
    "job-not-retried",
];

#[derive(Debug, Clone)]
struct WorkloadShape {
    /// This holds the workload's kind, and its spec without the template.
    workload: Value,
    /// `placement` and `grace` are parts of the Pod's spec.
    placement: Value,
    grace: Value,
    /// This is a PersistentVolume's source. Under the key `inline`, it is a volume in the Pod's own spec.
    volume: Value,
    mode: Value,
    read_only: bool,
    /// These are the values of `outlive.dev/on-node-loss` on the `template`, the `workload` and the `namespace`.
    choices: Value,
}

fn shapes() -> impl Strategy<Value = WorkloadShape> {
    let workload = one_of(json!([
        {"kind": "Deployment", "spec": {}},
        {"kind": "Deployment", "spec": {"strategy": {"type": "Recreate"}}},
        {"kind": "ReplicaSet", "spec": {}},
        {"kind": "StatefulSet", "spec": {}},
        {"kind": "Job", "spec": {}},
        {"kind": "Job", "spec": {"backoffLimit": 0}},
        {"kind": "Job", "spec": {"backoffLimit": 0, "activeDeadlineSeconds": 9000}},
        {"kind": "Job", "spec": {"backoffLimitPerIndex": 0}},
        {"kind": "Job", "spec": {"podReplacementPolicy": "Failed"}},
        {"kind": "Job", "spec": {"podReplacementPolicy": "Failed", "backoffLimit": 0}},
        {"kind": "Job", "spec": {"podFailurePolicy": {}}},
    ]));
    let placement = one_of(json!([
        {}, {}, {}, {},
        {"nodeName": "a"},
        {"nodeSelector": {"kubernetes.io/hostname": "a"}},
        {"tolerations": [{"operator": "Exists"}]},
        {"tolerations": [{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}]},
    ]));
    let on_a = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["a"]});
    let volume = one_of(json!([
        {"inline": {"emptyDir": {}}},
        {"inline": {"hostPath": {"path": "/srv"}}},
        {"inline": {"hostPath": {"path": "/dev/ttyUSB0"}}},
        {"inline": {"iscsi": {}}},
        {"inline": {"rbd": {}}},
        {"hostPath": {"path": "/srv"}},
        {"nfs": {}},
        {"fc": {}},
        {"csi": {"driver": "attached.example", "fsType": "ext4"}},
        {"csi": {"driver": "unattached.example", "fsType": "ext4"}},
        {"csi": {"driver": "unattached.example"}},
        {"local": {}, "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_a]}]}}},
    ]));
    let mode = one_of(json!(["ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany"]));
    let choice = || one_of(json!([null, null, null, null, null, null, "move", "accept", "Move"]));
    let choices = (choice(), choice(), choice())
        .prop_map(|(template, workload, namespace)| json!({"template": template, "workload": workload, "namespace": namespace}));
    (workload, placement, one_of(json!([30, 30, 0])), volume, mode, any::<bool>(), choices).prop_map(
        |(workload, placement, grace, volume, mode, read_only, choices)| WorkloadShape {
            workload,
            placement,
            grace,
            volume,
            mode,
            read_only,
            choices,
        },
    )
}

impl WorkloadShape {
    fn nearest_choice(&self) -> Option<&str> {
        let mut values = ["template", "workload", "namespace"]
            .into_iter()
            .filter_map(|place| self.choices[place].as_str());
        values.find(|value| matches!(*value, "move" | "accept"))
    }

    fn annotations(&self, place: &str) -> Value {
        match &self.choices[place] {
            Value::Null => json!({}),
            value => json!({"outlive.dev/on-node-loss": value}),
        }
    }

    fn pod_spec(&self) -> Value {
        let mut volume = match &self.volume["inline"] {
            Value::Null => json!({"persistentVolumeClaim": {"claimName": "data"}}),
            inline => inline.clone(),
        };
        volume["name"] = "data".into();
        let mut spec = self.placement.clone();
        spec["terminationGracePeriodSeconds"] = self.grace.clone();
        spec["containers"] = json!([{"volumeMounts": [{"name": "data", "readOnly": self.read_only}]}]);
        spec["volumes"] = json!([volume]);
        spec
    }

    fn api_version(&self) -> &str {
        if self.workload["kind"] == "Job" { "batch/v1" } else { "apps/v1" }
    }

    /// The workload comes last.
    fn manifest(&self) -> String {
        let mut volume = self.volume.clone();
        volume["accessModes"] = json!([self.mode]);
        let claim = json!({"accessModes": [self.mode], "volumeName": "data"});
        let mut workload = self.workload.clone();
        workload["apiVersion"] = self.api_version().into();
        workload["metadata"] = json!({"name": "app", "annotations": self.annotations("workload")});
        workload["spec"]["template"] =
            json!({"metadata": {"annotations": self.annotations("template")}, "spec": self.pod_spec()});
        let namespace = json!({"name": "default", "annotations": self.annotations("namespace")});
        let driver = json!({"name": "unattached.example"});
        documents(&[
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": namespace}),
            json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": driver, "spec": {"attachRequired": false}}),
            json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "data"}, "spec": volume}),
            json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim}),
            workload,
        ])
    }

    /// Returns the Pod as its controller sends it.
    fn new_pod(&self) -> Value {
        let (kind, name) = match self.workload["kind"].as_str().unwrap() {
            "Deployment" => ("ReplicaSet", "app-abc"),
            kind => (kind, "app"),
        };
        let owner = json!({"apiVersion": self.api_version(), "kind": kind, "name": name, "controller": true});
        let metadata = json!({
            "labels": {"pod-template-hash": "abc"},
            "name": "app-0", "namespace": "default", "ownerReferences": [owner], "annotations": self.annotations("template"),
        });
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.pod_spec()})
    }

    /// Returns a cluster with one Pod on node `a`, which dies, and free capacity on node `b`.
    fn cluster(&self, environment: PodEnvironment) -> Cluster {
        let node = |name: &str| {
            let status =
                json!({"allocatable": {"pods": 9}, "conditions": [{"type": "Ready", "status": "True"}]});
            let metadata = json!({"name": name, "labels": {"kubernetes.io/hostname": name}});
            json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})
        };
        let mut pod = self.new_pod();
        pod["spec"]["nodeName"] = "a".into();
        if pod["spec"]["tolerations"].is_null() {
            pod["spec"]["tolerations"] =
                json!([outlive_model::failover::NodeLossTaint::Unreachable.entry(300)]);
        }
        let mut objects = vec![node("a"), node("b")];
        objects[0]["metadata"]["labels"]["stick"] = "usb".into();
        objects.extend(environment.around(&mut pod, &self.workload));
        objects.push(pod);
        testing::cluster(&(self.manifest() + &documents(&objects)))
    }

    fn pod_forecast(&self) -> PodForecast {
        forecast(&self.cluster(PodEnvironment::Plain), ReleaseSchedule::Never).workloads.remove(0).worst_pod
    }
}

/// These can make a Pod wait, although they are not part of its workload's own manifest.
#[derive(Debug, Clone, Copy, PartialEq)]
enum PodEnvironment {
    Plain,
    ForbidCronJob,
    RecreateRollout,
    FullQuota,
    Operator,
}

impl PodEnvironment {
    /// Returns the objects to add, and gives the Pod its owner among them.
    fn around(self, pod: &mut Value, workload: &Value) -> Vec<Value> {
        let owner = |version: &str, kind: &str, name: &str| json!([{"apiVersion": version, "kind": kind, "name": name, "controller": true}]);
        let mut chain = |version: &str, [parent, child]: [&str; 2], [parent_spec, child_spec]: [Value; 2]| {
            pod["metadata"]["ownerReferences"] = owner(version, child, "child");
            let metadata = json!({"name": "child", "ownerReferences": owner(version, parent, "parent")});
            vec![
                json!({"apiVersion": version, "kind": parent, "metadata": {"name": "parent"}, "spec": parent_spec}),
                json!({"apiVersion": version, "kind": child, "metadata": metadata, "spec": child_spec}),
            ]
        };
        match self {
            PodEnvironment::Plain => Vec::new(),
            PodEnvironment::ForbidCronJob => {
                let job = if workload["kind"] == "Job" { workload["spec"].clone() } else { json!({}) };
                chain("batch/v1", ["CronJob", "Job"], [json!({"concurrencyPolicy": "Forbid"}), job])
            }
            PodEnvironment::RecreateRollout => {
                let specs = [json!({"strategy": {"type": "Recreate"}}), json!({"replicas": 0})];
                chain("apps/v1", ["Deployment", "ReplicaSet"], specs)
            }
            PodEnvironment::FullQuota => {
                let metadata = json!({"name": "full", "namespace": "default"});
                let status = json!({"hard": {"count/pods": "1"}, "used": {"count/pods": "1"}});
                vec![
                    json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "status": status}),
                ]
            }
            PodEnvironment::Operator => {
                pod["metadata"]["ownerReferences"] = owner("kubevirt.io/v1", "VirtualMachineInstance", "vm");
                Vec::new()
            }
        }
    }
}

fn settings() -> impl Strategy<Value = PodEnvironment> {
    use PodEnvironment::{ForbidCronJob, FullQuota, Operator, Plain, RecreateRollout};
    proptest::sample::select(vec![Plain, Plain, ForbidCronJob, RecreateRollout, FullQuota, Operator])
}

fn forecast(cluster: &Cluster, releases: ReleaseSchedule) -> Forecast {
    let mut index = ClusterIndex::new(cluster);
    index.releases = releases;
    outlive_predict::what_if(&index, &[0], Timers::of_version(""), "")
}

fn documents(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

/// Returns whether a finding and a recovery can both be true. With a grace period of 0, some findings are not about
/// recovery.
fn allows_a_recovery(shape: &WorkloadShape, rule: &str, effect: &str, seconds: i64) -> bool {
    let is_about_a_second_copy = rule == "statefulset-stuck";
    let is_about_rollouts = effect.ends_with("so rollouts stall");
    let is_about_the_forced_detach = effect.contains("waits 6 minutes") && seconds > 360;
    shape.grace == 0 && (is_about_a_second_copy || is_about_rollouts || is_about_the_forced_detach)
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn check_and_what_if_never_contradict_each_other(shape in shapes()) {
        // The findings that `accept` exempts are true all the same.
        let fixture = RuleFixture::new("", &shape.manifest());
        let findings = fixture.engine().findings(fixture.workloads.last().unwrap());
        let has = |rule: &str| findings.iter().any(|each| each.rule.id == rule);
        let says = |words: &str| findings.iter().any(|each| each.finding.effect.contains(words));
        let alarms: Vec<_> = findings.iter().filter(|each| ALARMS.contains(&each.rule.id)).collect();
        let pod_forecast = shape.pod_forecast();
        let codes: Vec<_> = pod_forecast.causes.iter().map(|cause| cause.code()).collect();

        match pod_forecast.seconds {
            Some(seconds) => for alarm in alarms {
                prop_assert!(allows_a_recovery(&shape, alarm.rule.id, &alarm.finding.effect, seconds), "{alarm:?} {pod_forecast:?}");
            },
            None => prop_assert!(!alarms.is_empty(), "no rule warns of {pod_forecast:?}"),
        }
        if has("pinned-to-node") {
            prop_assert_eq!(pod_forecast.outcome, Outcome::Stranded);
        }
        if pod_forecast.outcome != Outcome::Stranded {
            prop_assert_eq!(says("the Job fails"), pod_forecast.outcome == Outcome::Lost);
        }
        if pod_forecast.outcome != Outcome::Stranded && pod_forecast.outcome != Outcome::Lost {
            prop_assert_eq!(has("host-path"), codes.contains(&"host-data"));
            prop_assert_eq!(has("host-device"), codes.contains(&"host-device"));
        }
        if codes.contains(&"second-writer") && shape.workload["kind"] != "StatefulSet" {
            prop_assert!(has("second-writer") && !has("slow-eviction"), "{findings:?}");
        }
        if has("second-writer") && pod_forecast.outcome == Outcome::Recovers {
            prop_assert!(codes.contains(&"second-writer"), "{pod_forecast:?}");
        }
        if has("slow-eviction") {
            prop_assert_ne!(pod_forecast.outcome, Outcome::Unknown, "it is tuned, though moving it is a hazard");
        }
    }

    #[test]
    fn the_fencer_frees_what_the_forecast_calls_stuck_and_no_more(shape in shapes(), environment in settings()) {
        let cluster = shape.cluster(environment);
        let alone = forecast(&cluster, ReleaseSchedule::Never).workloads.remove(0).worst_pod;
        let workloads = NodeWorkloads::of(&cluster, "a", &[], |_| true);
        let has_cause = |code: &str| alone.causes.iter().any(|cause| cause.code() == code);
        let is_a_reason_to_fence = !workloads.waiting.is_empty();

        if alone.outcome == Outcome::Stuck {
            prop_assert!(is_a_reason_to_fence || !workloads.kept.is_empty(), "{alone:?}");
        }
        let may_get_a_second_writer = cluster.obstacles(&cluster.pods[0]).second_writer_mount().is_some();
        if alone.outcome == Outcome::Recovers && !may_get_a_second_writer {
            prop_assert_eq!(is_a_reason_to_fence, has_cause("forced-detach"), "{:?}", alone);
        }
        if alone.outcome == Outcome::Stranded {
            prop_assert!(!workloads.would_move, "{alone:?}");
        }
        if has_cause("unfenced-volume") {
            prop_assert!(is_a_reason_to_fence && workloads.worst_loss().is_none(), "{alone:?}");
        }
        let is_an_ordinary_machine = shape.placement == json!({}) && shape.grace == 30 && shape.volume["nfs"].is_object();
        if environment == PodEnvironment::Operator && is_an_ordinary_machine {
            prop_assert!(is_a_reason_to_fence);
        }

        let fencer =
            EnforcingFencer { runs_on: None, waits_on_loss: true, may_change_pods: true, covers: [("a".into(), 20)].into() };
        let fenced = forecast(&cluster, ReleaseSchedule::ByFencers(vec![fencer]));
        prop_assert_eq!(fenced.nodes[0].released_at, workloads.would_move.then_some(21));
        if workloads.kept.is_empty() {
            prop_assert_ne!(fenced.workloads[0].worst_pod.outcome, Outcome::Stuck, "{:?}", fenced.workloads[0].worst_pod);
        }
    }
}
