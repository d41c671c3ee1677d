//! Decides which checks of Pod Security admission a Pod fails.
//!
//! The checks run once, when the Pod is read, so that a Pod keeps only one bit for each.

use super::json::{ContainerSchedulingJson, PodSchedulingSpecJson};
use crate::object::meta::Labels;
use crate::object::pod::PodSpec;
use crate::object::{List, fields, minor_version};

const ENFORCE_LABEL: &str = "pod-security.kubernetes.io/enforce";
const VERSION_LABEL: &str = "pod-security.kubernetes.io/enforce-version";

fields! {
    /// This is the security context of a Pod or of a container.
    pub struct SecurityContextJson {
        pub privileged: bool,
        pub allow_privilege_escalation: Option<bool>,
        pub run_as_non_root: Option<bool>,
        pub run_as_user: Option<i64>,
        pub proc_mount: String,
        pub capabilities: CapabilitiesJson,
        pub seccomp_profile: Option<ProfileJson>,
        pub app_armor_profile: Option<ProfileJson>,
        pub se_linux_options: SeLinuxJson,
        pub windows_options: WindowsOptionsJson,
        pub sysctls: List<NamedJson>,
    }

    pub struct CapabilitiesJson {
        pub add: List<String>,
        pub drop: List<String>,
    }

    pub struct ProfileJson {
        pub r#type: String,
    }

    pub struct SeLinuxJson {
        pub user: String,
        pub role: String,
        pub r#type: String,
    }

    pub struct WindowsOptionsJson {
        pub host_process: bool,
    }

    pub struct NamedJson {
        pub name: String,
    }

    /// This is a probe or a lifecycle hook.
    pub struct HandlerJson {
        pub http_get: HandlerHostJson,
        pub tcp_socket: HandlerHostJson,
    }

    pub struct HandlerHostJson {
        pub host: String,
    }

    pub struct LifecycleJson {
        pub post_start: HandlerJson,
        pub pre_stop: HandlerJson,
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Baseline,
    Restricted,
}

struct Check {
    level: Level,
    /// The check applies in these minor versions of the standard.
    versions: std::ops::Range<u32>,
    /// This completes the sentence "the level refuses the Pod:".
    what: &'static str,
    fails: fn(&Subject) -> bool,
}

/// The checks read both views of one Pod's spec.
struct Subject<'a> {
    spec: &'a PodSpec,
    json: &'a PodSchedulingSpecJson,
}

impl Subject<'_> {
    fn containers(&self) -> impl Iterator<Item = &ContainerSchedulingJson> {
        self.json.init_containers.iter().chain(&*self.json.containers)
    }

    fn any_container(&self, fails: impl Fn(&SecurityContextJson) -> bool) -> bool {
        self.containers().any(|container| fails(&container.security_context))
    }

    fn any_context(&self, fails: impl Fn(&SecurityContextJson) -> bool) -> bool {
        fails(&self.json.security_context) || self.any_container(fails)
    }

    fn sets_a_sysctl(&self, is_refused: impl Fn(&str) -> bool) -> bool {
        self.json.security_context.sysctls.iter().any(|sysctl| is_refused(&sysctl.name))
    }

    fn runs_on_linux(&self) -> bool {
        self.json.os.name != "windows"
    }

    fn has_a_user_namespace(&self) -> bool {
        self.json.host_users == Some(false)
    }

    fn unmasks_proc(&self) -> bool {
        self.any_container(|each| !matches!(&*each.proc_mount, "" | "Default"))
    }

    fn may_run_as_root(&self) -> bool {
        let of_the_pod = self.json.security_context.run_as_non_root;
        of_the_pod == Some(false)
            || self.any_container(|each| each.run_as_non_root.or(of_the_pod) != Some(true))
    }

    fn runs_as_user_0(&self) -> bool {
        self.any_context(|each| each.run_as_user == Some(0))
    }

    fn probes_another_host(&self) -> bool {
        self.containers().any(|each| {
            let LifecycleJson { post_start, pre_stop } = &each.lifecycle;
            [&each.liveness_probe, &each.readiness_probe, &each.startup_probe, post_start, pre_stop]
                .iter()
                .any(|handler| !handler.http_get.host.is_empty() || !handler.tcp_socket.host.is_empty())
        })
    }
}

fn is_unconfined(profile: Option<&ProfileJson>) -> bool {
    profile.is_some_and(|profile| !matches!(&*profile.r#type, "RuntimeDefault" | "Localhost"))
}

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

const SE_LINUX_TYPES: [&str; 5] =
    ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];

/// Returns the minor version from which the baseline allows a sysctl.
fn allowed_since(sysctl: &str) -> Option<u32> {
    match sysctl.strip_prefix("net.ipv4.") {
        Some(
            "ip_local_port_range" | "tcp_syncookies" | "ping_group_range" | "ip_unprivileged_port_start",
        ) => Some(0),
        Some("ip_local_reserved_ports") => Some(27),
        Some("tcp_keepalive_time" | "tcp_fin_timeout" | "tcp_keepalive_intvl" | "tcp_keepalive_probes") => {
            Some(29)
        }
        Some("tcp_rmem" | "tcp_wmem") => Some(32),
        Some("tcp_slow_start_after_idle" | "tcp_notsent_lowat") => Some(37),
        None if sysctl == "kernel.shm_rmid_forced" => Some(0),
        _ => None,
    }
}

const LATEST: u32 = u32::MAX;

const fn baseline(versions: std::ops::Range<u32>, what: &'static str, fails: fn(&Subject) -> bool) -> Check {
    Check { level: Level::Baseline, versions, what, fails }
}

const fn restricted(
    versions: std::ops::Range<u32>,
    what: &'static str,
    fails: fn(&Subject) -> bool,
) -> Check {
    Check { level: Level::Restricted, versions, what, fails }
}

const SYSCTL: &str = "it sets a sysctl that is not allowed";
const SE_LINUX: &str = "it sets seLinuxOptions that are not allowed";
const PROC_MOUNT: &str = "a container sets procMount";
const ROOT: &str = "it does not set runAsNonRoot: true";
const USER_0: &str = "it sets runAsUser: 0";

/// Version 1.35 began to exempt a Pod that has its own user namespace from three of the checks.
static CHECKS: [Check; 28] = [
    baseline(0..LATEST, "a container is privileged", |pod| pod.any_container(|each| each.privileged)),
    baseline(0..LATEST, "it sets hostNetwork, hostPID or hostIPC", |pod| {
        pod.spec.host_network || pod.json.host_pid || pod.json.host_ipc
    }),
    baseline(0..LATEST, "it has a hostPath volume", |pod| {
        pod.spec.volumes.iter().any(|volume| volume.host_path.is_some())
    }),
    baseline(0..LATEST, "it has a hostPort", |pod| pod.spec.host_ports().next().is_some()),
    baseline(0..LATEST, "a container adds a capability that is not allowed", |pod| {
        pod.any_container(|each| {
            each.capabilities.add.iter().any(|name| !BASELINE_CAPABILITIES.contains(&&**name))
        })
    }),
    baseline(0..LATEST, "it is a Windows host process", |pod| {
        pod.any_context(|each| each.windows_options.host_process)
    }),
    baseline(0..LATEST, "its AppArmor profile is Unconfined", |pod| {
        pod.any_context(|each| is_unconfined(each.app_armor_profile.as_ref()))
    }),
    baseline(19..LATEST, "its seccomp profile is Unconfined", |pod| {
        pod.any_context(|each| is_unconfined(each.seccomp_profile.as_ref()))
    }),
    baseline(0..LATEST, SE_LINUX, |pod| {
        pod.any_context(|each| {
            let SeLinuxJson { user, role, r#type } = &each.se_linux_options;
            !user.is_empty() || !role.is_empty() || !SE_LINUX_TYPES.contains(&r#type.as_str())
        })
    }),
    baseline(0..31, SE_LINUX, |pod| {
        pod.any_context(|each| each.se_linux_options.r#type == "container_engine_t")
    }),
    baseline(0..35, PROC_MOUNT, |pod| pod.unmasks_proc()),
    baseline(35..LATEST, PROC_MOUNT, |pod| pod.unmasks_proc() && !pod.has_a_user_namespace()),
    baseline(0..LATEST, SYSCTL, |pod| pod.sets_a_sysctl(|name| allowed_since(name).is_none())),
    baseline(0..27, SYSCTL, |pod| pod.sets_a_sysctl(|name| allowed_since(name) == Some(27))),
    baseline(0..29, SYSCTL, |pod| pod.sets_a_sysctl(|name| allowed_since(name) == Some(29))),
    baseline(0..32, SYSCTL, |pod| pod.sets_a_sysctl(|name| allowed_since(name) == Some(32))),
    baseline(0..37, SYSCTL, |pod| pod.sets_a_sysctl(|name| allowed_since(name) == Some(37))),
    baseline(34..LATEST, "a probe or a lifecycle hook sets host", |pod| pod.probes_another_host()),
    restricted(0..LATEST, "it has a volume of a type that is not allowed", |pod| {
        pod.json.volumes.iter().any(|volume| !volume.is_of_a_core_type())
    }),
    restricted(8..LATEST, "a container does not set allowPrivilegeEscalation: false", |pod| {
        pod.runs_on_linux() && pod.any_container(|each| each.allow_privilege_escalation != Some(false))
    }),
    restricted(0..35, ROOT, |pod| pod.may_run_as_root()),
    restricted(35..LATEST, ROOT, |pod| pod.may_run_as_root() && !pod.has_a_user_namespace()),
    restricted(23..35, USER_0, |pod| pod.runs_as_user_0()),
    restricted(35..LATEST, USER_0, |pod| pod.runs_as_user_0() && !pod.has_a_user_namespace()),
    restricted(19..LATEST, "a container has no seccompProfile", |pod| {
        pod.runs_on_linux()
            && pod.json.security_context.seccomp_profile.is_none()
            && pod.any_container(|each| each.seccomp_profile.is_none())
    }),
    restricted(22..LATEST, "a container does not drop ALL capabilities", |pod| {
        pod.runs_on_linux() && pod.any_container(|each| !each.capabilities.drop.has("ALL"))
    }),
    restricted(22..LATEST, "a container adds a capability other than NET_BIND_SERVICE", |pod| {
        pod.runs_on_linux()
            && pod.any_container(|each| each.capabilities.add.iter().any(|name| name != "NET_BIND_SERVICE"))
    }),
    restricted(35..LATEST, PROC_MOUNT, |pod| pod.unmasks_proc()),
];

/// Each bit stands for one of the checks that the Pod fails.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SecurityViolations(u32);

impl SecurityViolations {
    pub(super) fn of(spec: &PodSpec, json: &PodSchedulingSpecJson) -> SecurityViolations {
        let pod = Subject { spec, json };
        let failed = CHECKS.iter().enumerate().filter(|(_, check)| (check.fails)(&pod));
        SecurityViolations(failed.map(|(bit, _)| 1 << bit).sum())
    }

    /// Returns the level that a namespace with these labels enforces, and the first reason why it refuses the Pod.
    /// `cluster_version` is a version such as `v1.34.3`.
    pub fn refused_by(
        self,
        namespace: &Labels,
        cluster_version: &str,
    ) -> Option<(&'static str, &'static str)> {
        let (level, name) = match namespace.get(ENFORCE_LABEL)? {
            "privileged" => return None,
            "baseline" => (Level::Baseline, "baseline"),
            // Kubernetes treats a level that it does not know as the strictest.
            _ => (Level::Restricted, "restricted"),
        };
        let pinned = namespace.get(VERSION_LABEL).and_then(minor_version);
        let version = pinned.into_iter().chain(minor_version(cluster_version)).min().unwrap_or(LATEST - 1);
        let (_, check) = CHECKS.iter().enumerate().find(|(bit, check)| {
            self.0 & (1 << bit) != 0 && check.level <= level && check.versions.contains(&version)
        })?;
        Some((name, check.what))
    }
}
