//! Declares the fields of a Pod that only the forecast reads.

use super::security::{HandlerJson, LifecycleJson, NamedJson, SecurityContextJson};
use crate::object::node::StatusCondition;
use crate::object::quantity::Quantities;
use crate::object::{List, Present, fields};

fields! {
    pub struct PodSchedulingJson {
        pub metadata: FinalizersJson,
        pub spec: PodSchedulingSpecJson,
        pub status: PodRunStatusJson,
    }

    pub struct FinalizersJson {
        pub finalizers: List<String>,
    }

    pub struct PodSchedulingSpecJson {
        pub containers: List<ContainerSchedulingJson>,
        pub init_containers: List<ContainerSchedulingJson>,
        pub resources: ResourceAmountsJson,
        pub overhead: Quantities,
        pub priority: i64,
        pub priority_class_name: String,
        pub preemption_policy: String,
        pub scheduler_name: String,
        pub scheduling_group: Present,
        /// This was the name of `schedulingGroup` in Kubernetes 1.35.
        pub workload_ref: Present,
        pub active_deadline_seconds: Present,
        pub volumes: List<VolumeTypeJson>,
        pub security_context: SecurityContextJson,
        #[serde(rename = "hostPID")]
        pub host_pid: bool,
        #[serde(rename = "hostIPC")]
        pub host_ipc: bool,
        pub host_users: Option<bool>,
        pub os: NamedJson,
    }

    pub struct ContainerSchedulingJson {
        pub image: String,
        pub image_pull_policy: String,
        pub resources: ResourceAmountsJson,
        pub restart_policy: String,
        pub security_context: SecurityContextJson,
        pub liveness_probe: HandlerJson,
        pub readiness_probe: HandlerJson,
        pub startup_probe: HandlerJson,
        pub lifecycle: LifecycleJson,
    }

    pub struct ResourceAmountsJson {
        pub requests: Quantities,
        pub limits: Quantities,
    }

    pub struct VolumeTypeJson {
        pub config_map: Present,
        pub csi: Present,
        #[serde(rename = "downwardAPI")]
        pub downward_api: Present,
        pub empty_dir: Present,
        pub ephemeral: Present,
        pub image: Present,
        pub persistent_volume_claim: Present,
        pub projected: Present,
        pub secret: Present,
    }

    pub struct PodRunStatusJson {
        pub conditions: List<StatusCondition>,
        pub start_time: Present,
        pub container_statuses: List<ContainerStatusJson>,
        pub init_container_statuses: List<ContainerStatusJson>,
    }

    pub struct ContainerStatusJson {
        pub restart_count: i64,
        pub state: ContainerStateJson,
    }

    pub struct ContainerStateJson {
        pub waiting: ContainerWaitingJson,
    }

    pub struct ContainerWaitingJson {
        pub reason: String,
    }
}

impl VolumeTypeJson {
    /// Pod Security's level `restricted` allows only these types.
    pub fn is_of_a_core_type(&self) -> bool {
        let types = [
            self.config_map,
            self.csi,
            self.downward_api,
            self.empty_dir,
            self.ephemeral,
            self.image,
            self.persistent_volume_claim,
            self.projected,
            self.secret,
        ];
        types.contains(&Present(true))
    }
}
