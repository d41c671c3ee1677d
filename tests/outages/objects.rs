//! Builds a shape: one workload in a namespace of its own, and the objects around it.

use outlive_lab::CSI_DRIVER;
use serde_json::{Value, json};

use crate::layout::ZonedNode;

/// Every workload has this name, and its Pods have it as their `app` label.
pub const APP: &str = "app";
/// This namespace holds the Pods that only stand in other Pods' way, or attract them.
pub const NEIGHBOURS: &str = "neighbours";
pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

#[derive(Clone)]
pub struct Shape {
    /// The shape's namespace has this name too.
    pub name: &'static str,
    pub workload: Value,
    /// These objects are created before the workload.
    pub other_objects: Vec<Value>,
    /// These kubectl commands run before the workload is created.
    pub first: Vec<String>,
    /// These kubectl commands run once every Pod is Ready.
    pub later: Vec<String>,
    /// The workload's first Pod starts on this victim.
    pub home: ZonedNode,
    /// Each of these survivors runs one more replica.
    pub replicas: Vec<ZonedNode>,
    /// Nothing in the cluster says how it ends, or whether it ends well, so the forecast must be `unknown`.
    pub unknowable: bool,
    /// The watcher must see this outcome for an unknowable shape, if the outcome is certain.
    pub seen_as: Option<&'static str>,
    /// Its template changes late in the outage.
    pub rolls_out: bool,
    /// It answers for a fail-closed webhook on the Pods of these shapes.
    pub guards: &'static [&'static str],
    /// A forecast may claim this margin, in seconds, for the controller's back-off.
    pub back_off_margin: f64,
}

impl Shape {
    pub fn new(name: &'static str, kind: &str, home: &ZonedNode) -> Self {
        let labels = json!({"app": APP});
        let mut template = json!({
            "metadata": {"labels": labels}, "spec": {"containers": [{"name": APP, "image": "app:1"}]},
        });
        let (version, spec) = match kind {
            "Pod" => ("v1", template["spec"].take()),
            "ReplicationController" => ("v1", json!({"selector": labels, "template": template})),
            "Job" => {
                template["spec"]["restartPolicy"] = "Never".into();
                ("batch/v1", json!({"template": template}))
            }
            _ => ("apps/v1", json!({"selector": {"matchLabels": labels}, "template": template})),
        };
        let metadata = json!({"name": APP, "namespace": name});
        Self {
            name,
            workload: json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}),
            other_objects: Vec::new(),
            first: Vec::new(),
            later: Vec::new(),
            home: home.clone(),
            replicas: Vec::new(),
            unknowable: false,
            seen_as: None,
            rolls_out: false,
            guards: &[],
            back_off_margin: 0.0,
        }
    }

    pub fn kind(&self) -> &str {
        self.workload["kind"].as_str().expect("a workload has a kind")
    }

    pub fn pod_spec(&mut self) -> &mut Value {
        match self.kind() {
            "Pod" => &mut self.workload["spec"],
            _ => &mut self.workload["spec"]["template"]["spec"],
        }
    }

    pub fn metadata(mut self, field: &str, value: Value) -> Self {
        self.workload["metadata"][field] = value;
        self
    }

    pub fn spec(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.workload["spec"][field] = value.into();
        self
    }

    pub fn pod(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.pod_spec()[field] = value.into();
        self
    }

    pub fn container(mut self, field: &str, value: Value) -> Self {
        self.pod_spec()["containers"][0][field] = value;
        self
    }

    pub fn recreate(self) -> Self {
        self.spec("strategy", json!({"type": "Recreate"}))
    }

    pub fn tolerates(self, tolerations: &[Value]) -> Self {
        self.pod("tolerations", tolerations)
    }

    pub fn requests(self, resource: &str, quantity: &str) -> Self {
        self.container("resources", json!({"requests": {resource: quantity}}))
    }

    pub fn also_on(self, survivors: &[ZonedNode]) -> Self {
        Self { replicas: survivors.to_vec(), ..self }
    }

    pub fn unknowable(self) -> Self {
        Self { unknowable: true, ..self }
    }

    pub fn unknowable_but_seen_as(self, outcome: &'static str) -> Self {
        Self { seen_as: Some(outcome), ..self.unknowable() }
    }

    pub fn with(mut self, object: Value) -> Self {
        self.other_objects.push(object);
        self
    }

    pub fn later(mut self, command: &str) -> Self {
        self.later.push(command.into());
        self
    }

    pub fn quota(self, resource: &str, limit: &str) -> Self {
        let quota = quota(self.name, resource, limit);
        self.with(quota)
    }

    /// Mounts an attachable CSI volume.
    pub fn disk(self, mode: &str) -> Self {
        let source = json!({"csi": {"driver": CSI_DRIVER, "volumeHandle": self.name}});
        self.volume(mode, source)
    }

    /// Mounts a claim on a PersistentVolume whose spec starts out as `volume`.
    pub fn volume(self, mode: &str, mut volume: Value) -> Self {
        let name = self.name;
        volume["accessModes"] = json!([mode]);
        volume["capacity"] = json!({"storage": "1Gi"});
        let claim =
            json!({"accessModes": [mode], "volumeName": name, "resources": {"requests": {"storage": "1Gi"}}});
        self.with(core("PersistentVolume", json!({"name": name}), volume))
            .with(core("PersistentVolumeClaim", json!({"name": "data", "namespace": name}), claim))
            .mounts("persistentVolumeClaim", json!({"claimName": "data"}))
    }

    /// Mounts a volume of this type, such as `hostPath`, for writing.
    pub fn mounts(self, kind: &str, source: Value) -> Self {
        self.pod("volumes", json!([{"name": "data", kind: source}]))
            .container("volumeMounts", json!([{"name": "data", "mountPath": "/data"}]))
    }

    pub fn read_only(mut self) -> Self {
        self.pod_spec()["containers"][0]["volumeMounts"][0]["readOnly"] = true.into();
        self
    }

    /// Puts a Pod labelled `for: NAME` on each of these nodes.
    pub fn neighbours(self, nodes: &[ZonedNode], ports: &Value) -> Self {
        let name = self.name;
        nodes.iter().fold(self, |shape, node| {
            let metadata =
                json!({"name": format!("{name}-{}", node.name), "namespace": NEIGHBOURS, "labels": {"for": name}});
            let containers = json!([{"name": APP, "image": "app:1", "ports": ports}]);
            shape.with(core("Pod", metadata, json!({"nodeName": node.name, "containers": containers})))
        })
    }
}

pub fn core(kind: &str, metadata: Value, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec})
}

pub fn quota(namespace: &str, resource: &str, limit: &str) -> Value {
    core(
        "ResourceQuota",
        json!({"name": "quota", "namespace": namespace}),
        json!({"hard": {resource: limit}}),
    )
}

pub fn unreachable_for(seconds: impl Into<Value>) -> Value {
    json!({"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds.into()})
}

pub fn node_terms(key: &str, operator: &str, value: &str) -> Value {
    json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]}]})
}

/// Returns an `affinity` with one required rule of this kind, such as `podAntiAffinity`.
pub fn required(kind: &str, rule: Value) -> Value {
    json!({kind: {"requiredDuringSchedulingIgnoredDuringExecution": rule}})
}
