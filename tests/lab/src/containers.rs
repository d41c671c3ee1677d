//! Plays a container runtime for outlive's own Pods: each runs as a local program, with the command, the environment,
//! the ServiceAccount and the mounted files that its Pod names.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::nodes::{items, text};
use crate::wait::must;
use crate::{Client, Lab, Process, Signal, is_serving, workspace_binary};

const OUTLIVES_PODS: &str = "/api/v1/pods?labelSelector=app.kubernetes.io%2Fname%3Doutlive";

enum State {
    Running,
    /// The program has had its SIGTERM.
    Terminating,
}

/// Dropping this kills every program. Nothing starts or stops between two calls of [`Containers::sync`].
pub struct Containers<'a> {
    lab: &'a Lab,
    outlive: PathBuf,
    by_pod_uid: BTreeMap<String, Container>,
    /// The key is a namespace and a ServiceAccount.
    kubeconfigs: BTreeMap<(String, String), PathBuf>,
}

struct Container {
    pod: Value,
    process: Process,
    state: State,
    probes: SocketAddr,
}

impl Lab {
    /// Returns a runtime whose image holds this `outlive`.
    pub fn containers(&self, outlive: impl AsRef<Path>) -> Containers<'_> {
        let outlive = outlive.as_ref().to_owned();
        Containers { lab: self, outlive, by_pod_uid: BTreeMap::new(), kubeconfigs: BTreeMap::new() }
    }
}

impl Containers<'_> {
    /// Starts the programs of new Pods, and stops those whose Pod is deleted or whose node has no power.
    #[track_caller]
    pub fn sync(&mut self) {
        let lab = self.lab;
        let has_power = |pod: &Value| lab.nodes.is_powered(text(&pod["spec"]["nodeName"]));
        let mut pods = must(lab.api().list(OUTLIVES_PODS));
        pods.retain(|pod| is_serving(pod) && has_power(pod));

        self.by_pod_uid.retain(|uid, container| {
            let is_wanted = pods.iter().any(|pod| pod["metadata"]["uid"] == *uid);
            has_power(&container.pod) && container.sync(lab, is_wanted)
        });
        for pod in pods {
            let uid = text(&pod["metadata"]["uid"]).to_owned();
            let is_started = self.by_pod_uid.contains_key(&uid);
            // Only one program can listen on the Service's address. Another replica takes over when that one ends.
            let is_spare = is_webhook(&pod) && self.by_pod_uid.values().any(|each| is_webhook(&each.pod));
            if !is_started && !is_spare {
                let name = text(&pod["metadata"]["name"]).to_owned();
                let container = must(self.start(pod).with_context(|| format!("cannot start {name}")));
                self.by_pod_uid.insert(uid, container);
            }
        }
    }

    /// Fails until every Job has ended, and every other program passes its readiness probe.
    pub fn check_readiness(&self) -> Result<()> {
        for container in self.by_pod_uid.values() {
            let describe = || format!("{}: {}", container.pod["metadata"]["name"], container.process.logs());
            Client::plain(container.probes)?
                .get("/readyz")
                .and_then(|reply| reply.text())
                .with_context(describe)?;
        }
        Ok(())
    }

    fn start(&mut self, pod: Value) -> Result<Container> {
        let lab = self.lab;
        let spec = &pod["spec"]["containers"][0];
        let mounts = mount_volumes(lab, &pod)?;
        let environment = environment(lab, &pod)?;
        let localize = |value: &str| {
            mounts.iter().fold(value.to_owned(), |value, (path, folder)| value.replace(path, folder))
        };

        let mut command = lab.command(self.program(text(&spec["command"][0]))?, &self.kubeconfig(&pod));
        command.envs(environment.iter().map(|(name, value)| (name, localize(value))));
        let [probes, page] = lab.plane.environment.network.free_addresses()?;
        for argument in items(&spec["args"]) {
            let argument = environment.iter().fold(localize(text(argument)), |argument, (name, value)| {
                argument.replace(&format!("$({name})"), value)
            });
            // A Pod has an address of its own. Here, each program gets ports on the lab's loopback address.
            command.arg(match argument.split_once('=') {
                Some(("--listen", _)) => format!("--listen={}", lab.service_address()?),
                Some(("--probe-listen", _)) => format!("--probe-listen={probes}"),
                Some(("--page-listen", _)) => format!("--page-listen={page}"),
                _ if argument.contains("listen") => bail!("the lab has no loopback address for {argument}"),
                _ => argument,
            });
        }
        let log = lab.unique_path(&format!("log-{}", text(&pod["metadata"]["name"])));
        Ok(Container { process: Process::start(command, log)?, pod, state: State::Running, probes })
    }

    fn program(&self, path_in_the_image: &str) -> Result<PathBuf> {
        let name = path_in_the_image.strip_prefix('/').context("the container names no program")?;
        ensure!(["outlive", "outlive-certs"].contains(&name), "the lab does not run {name}");
        let sibling = self.outlive.with_file_name(name);
        Ok(if sibling.exists() { sibling } else { workspace_binary(name) })
    }

    /// Each file is written once, because another replica may be reading it.
    fn kubeconfig(&mut self, pod: &Value) -> PathBuf {
        let namespace = text(&pod["metadata"]["namespace"]);
        let account = text(&pod["spec"]["serviceAccountName"]);
        let entry = self.kubeconfigs.entry((namespace.into(), account.into()));
        entry.or_insert_with(|| self.lab.kubeconfig_for(namespace, account)).clone()
    }
}

impl Container {
    /// Returns whether the program still runs. A program that fails by itself fails the test.
    fn sync(&mut self, lab: &Lab, is_wanted: bool) -> bool {
        let is_running = self.process.is_running();
        match self.state {
            State::Terminating => {}
            State::Running if !is_running => {
                let has_succeeded = self.process.wait().success();
                let is_a_job = self.pod["spec"]["restartPolicy"] != "Always";
                let name = &self.pod["metadata"]["name"];
                assert!(is_a_job && has_succeeded, "{name} has stopped: {}", self.process.logs());
                must(report_success(lab, &self.pod));
            }
            State::Running if !is_wanted => {
                // The webhook must free the Service's address for the next replica at once.
                if is_webhook(&self.pod) {
                    return false;
                }
                self.process.signal(Signal::TERM);
                self.state = State::Terminating;
            }
            State::Running => {}
        }
        is_running
    }
}

fn is_webhook(pod: &Value) -> bool {
    pod["metadata"]["labels"]["app.kubernetes.io/component"] == "webhook"
}

/// The Pod may be deleted already, so the answer does not matter.
fn report_success(lab: &Lab, pod: &Value) -> Result<()> {
    let (namespace, name) = (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
    let mut container = pod["status"]["containerStatuses"][0].clone();
    container["state"] = json!({"terminated": {"exitCode": 0, "reason": "Completed"}});
    container["ready"] = json!(false);
    container["started"] = json!(false);
    let status = json!({"status": {
        "phase": "Succeeded",
        "conditions": [{"type": "Ready", "status": "False", "reason": "PodCompleted"}],
        "containerStatuses": [container],
    }});
    lab.api().patch(&format!("/api/v1/namespaces/{namespace}/pods/{name}/status"), &status).map(drop)
}

/// Writes each mounted ConfigMap and Secret into a folder. Returns each mount's path with its folder.
fn mount_volumes(lab: &Lab, pod: &Value) -> Result<Vec<(String, String)>> {
    let mut mounts = Vec::new();
    for mount in items(&pod["spec"]["containers"][0]["volumeMounts"]) {
        let volume = items(&pod["spec"]["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
        let volume = volume.context("a mount has no volume")?;
        let files = if let Some(name) = volume["configMap"]["name"].as_str() {
            read_keys(lab, pod, "configmaps", name)?
        } else if let Some(name) = volume["secret"]["secretName"].as_str() {
            read_keys(lab, pod, "secrets", name)?
        } else {
            continue;
        };
        let folder = lab.unique_path("volume");
        fs::create_dir(&folder)?;
        files.iter().try_for_each(|(name, contents)| fs::write(folder.join(name), contents))?;
        mounts.push((text(&mount["mountPath"]).to_owned(), folder.display().to_string()));
    }
    Ok(mounts)
}

fn environment(lab: &Lab, pod: &Value) -> Result<BTreeMap<String, String>> {
    let mut environment =
        BTreeMap::from([("HOSTNAME".to_owned(), text(&pod["metadata"]["name"]).to_owned())]);
    for variable in items(&pod["spec"]["containers"][0]["env"]) {
        let secret = &variable["valueFrom"]["secretKeyRef"];
        let value = if let Some(field) = variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
            Some(text(field.split('.').fold(pod, |object, key| &object[key])).to_owned())
        } else if let Some(name) = secret["name"].as_str() {
            read_keys(lab, pod, "secrets", name)?.remove(text(&secret["key"]))
        } else {
            Some(text(&variable["value"]).to_owned())
        };
        if let Some(value) = value {
            environment.insert(text(&variable["name"]).to_owned(), value);
        }
    }
    Ok(environment)
}

/// Reads a ConfigMap or a Secret in the Pod's namespace. One that does not exist has no keys.
fn read_keys(lab: &Lab, pod: &Value, resource: &str, name: &str) -> Result<BTreeMap<String, String>> {
    let namespace = text(&pod["metadata"]["namespace"]);
    let reply = lab.api().get(&format!("/api/v1/namespaces/{namespace}/{resource}/{name}"))?;
    let mut keys = BTreeMap::new();
    if reply.status == 404 {
        return Ok(keys);
    }
    for (key, value) in reply.json()?["data"].as_object().into_iter().flatten() {
        let value = match resource {
            "secrets" => String::from_utf8(BASE64_STANDARD.decode(text(value))?)?,
            _ => text(value).to_owned(),
        };
        keys.insert(key.clone(), value);
    }
    Ok(keys)
}
