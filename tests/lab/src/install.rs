//! Installs outlive from its shipped manifests, running its two programs where a kubelet would.

use std::collections::BTreeMap;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::wait::must;
use crate::webhook::PROBE_NAMESPACE;
use crate::{Lab, Webhook};

/// outlive is installed in this namespace.
pub const NAMESPACE: &str = "outlive-system";
const SECRET: &str = "outlive-tls";

/// Returns the root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the lab is in tests/lab")
}

/// Has cargo bring one of the workspace's binaries up to date, and returns its path.
#[track_caller]
pub fn workspace_binary(name: &str) -> PathBuf {
    must(build(name).with_context(|| format!("cannot build {name}")))
}

/// Returns a cargo command that a test can run.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch these, so the values that cargo gave this process would cause a full rebuild.
    for (variable, _) in std::env::vars_os() {
        let name = variable.to_string_lossy();
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&variable);
        }
    }
    cargo.current_dir(repository());
    cargo
}

fn build(name: &str) -> Result<PathBuf> {
    let output = cargo()
        .args(["build", "--quiet", "--message-format=json-render-diagnostics", "--bin", name])
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo named no executable")
}

impl Lab {
    /// Applies `manifests/install.yaml`, issues the certificate and starts the webhook.
    #[track_caller]
    pub fn install(&self, outlive: impl AsRef<Path>) -> Webhook {
        self.install_with(outlive, "")
    }

    /// Works as [`Lab::install`] does, with further flags for `outlive serve`.
    #[track_caller]
    pub fn install_with(&self, outlive: impl AsRef<Path>, flags: &str) -> Webhook {
        let sibling = outlive.as_ref().with_file_name("outlive-certs");
        let certs = if sibling.exists() { sibling } else { workspace_binary("outlive-certs") };
        self.kubectl("apply -f manifests/install.yaml").ok();
        // A simulated node never ends a Job's Pod, so a run of the CronJob would show in the test's outages.
        self.kubectl(&format!(
            r#"patch cronjob outlive-certs -n {NAMESPACE} -p '{{"spec": {{"suspend": true}}}}'"#
        ))
        .ok();
        self.run(certs, "", &self.kubeconfig_for(NAMESPACE, "outlive-certs")).ok();
        self.serve(outlive, flags)
    }

    /// Starts `outlive serve` behind the installed Service, and returns once the API server calls it. It watches its
    /// Secret, as the manifests have it do.
    #[track_caller]
    pub fn serve(&self, outlive: impl AsRef<Path>, flags: &str) -> Webhook {
        self.start_webhook(outlive.as_ref(), &format!("--tls-secret {SECRET} {flags}"))
    }

    /// Works as [`Lab::serve`] does, but the certificate is mounted in `folder`, and the webhook reads it there.
    #[track_caller]
    pub fn serve_from_folder(&self, outlive: impl AsRef<Path>, folder: &Path) -> Webhook {
        self.mount_certificate(folder);
        self.start_webhook(outlive.as_ref(), &format!("--tls-dir '{}'", folder.display()))
    }

    #[track_caller]
    fn start_webhook(&self, outlive: &Path, flags: &str) -> Webhook {
        let address = must(self.service_address());
        let [probes] = must(self.plane.environment.network.free_addresses());
        if must(self.api().get(&format!("/api/v1/namespaces/{PROBE_NAMESPACE}"))).status == 404 {
            self.namespace(PROBE_NAMESPACE, &[("outlive.dev/mode", "audit")]);
        }
        let args = format!("serve --listen {address} --probe-listen {probes} {flags}");
        let process = self.spawn(outlive, &args, &self.kubeconfig_for(NAMESPACE, "outlive"));
        must(Webhook::attach(process, address, probes, self.webhook_ca(), self.api().clone()))
    }

    /// Returns the `ca.crt` that the Secret `outlive-tls` holds at this moment.
    #[track_caller]
    pub fn webhook_ca(&self) -> Vec<u8> {
        must(must(self.read_secret()).remove("ca.crt").context("the Secret outlive-tls has no ca.crt"))
    }

    fn read_secret(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        let secret = self.api().get(&format!("/api/v1/namespaces/{NAMESPACE}/secrets/{SECRET}"))?.json()?;
        let mut files = BTreeMap::new();
        for (name, value) in secret["data"].as_object().context("the Secret outlive-tls is empty")? {
            files.insert(name.clone(), BASE64_STANDARD.decode(value.as_str().unwrap_or_default())?);
        }
        Ok(files)
    }

    /// Writes the Secret `outlive-tls` into `folder`, or updates it there, by the kubelet's symlink swap.
    #[track_caller]
    pub fn mount_certificate(&self, folder: &Path) {
        must(self.project_secret(folder).context("cannot mount the Secret outlive-tls"));
    }

    fn project_secret(&self, folder: &Path) -> Result<()> {
        use std::os::unix::fs::symlink;
        fs::create_dir_all(folder)?;
        let version = tempfile::Builder::new().prefix("..").tempdir_in(folder)?.keep();
        for (name, contents) in &self.read_secret()? {
            fs::write(version.join(name), contents)?;
            if !folder.join(name).is_symlink() {
                symlink(Path::new("..data").join(name), folder.join(name))?;
            }
        }
        symlink(&version, folder.join("..data_tmp"))?;
        Ok(fs::rename(folder.join("..data_tmp"), folder.join("..data"))?)
    }

    pub(crate) fn service_address(&self) -> Result<SocketAddr> {
        let service = self.api().get(&format!("/api/v1/namespaces/{NAMESPACE}/services/outlive"))?.json()?;
        let ip: IpAddr =
            service["spec"]["clusterIP"].as_str().context("the Service has no ClusterIP")?.parse()?;
        Ok(SocketAddr::new(ip, 8443))
    }
}
