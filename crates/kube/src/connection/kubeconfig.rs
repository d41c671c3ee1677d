//! Finds the kubeconfig's files, and turns a context into a client's configuration.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{Config, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::proxy;

/// The first file that defines a name wins.
pub struct KubeconfigFiles(Vec<PathBuf>);

impl KubeconfigFiles {
    pub fn one(path: &Path) -> KubeconfigFiles {
        KubeconfigFiles(vec![path.to_owned()])
    }

    pub fn from_env() -> Option<KubeconfigFiles> {
        let list = env::var_os("KUBECONFIG")?;
        let paths: Vec<_> = env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect();
        if paths.is_empty() { None } else { Some(KubeconfigFiles(paths)) }
    }

    pub fn in_home() -> Result<KubeconfigFiles> {
        let home = env::home_dir().context("there is no home folder")?;
        Ok(KubeconfigFiles::one(&home.join(".kube/config")))
    }

    pub fn read(&self) -> Result<Kubeconfig> {
        let mut merged = Kubeconfig::default();
        for path in &self.0 {
            merged = merged.merge(Kubeconfig::read_from(path)?)?;
        }
        Ok(merged)
    }

    pub fn file_that_defines(&self, user: &str) -> Result<PathBuf> {
        for path in &self.0 {
            if Kubeconfig::read_from(path)?.auth_infos.iter().any(|each| each.name == user) {
                return Ok(path.clone());
            }
        }
        anyhow::bail!("there is no user {user:?}")
    }
}

pub struct ContextConfig {
    pub config: Config,
    /// The name of the context's user in the kubeconfig.
    pub user: String,
}

/// kube has a loader for this, but it always reads `NO_PROXY`, and fails on lists that kubectl accepts, such as one
/// that ends in a comma.
pub fn resolve_context(file: &Kubeconfig, context: Option<&str>) -> Result<ContextConfig> {
    let name = context.or(file.current_context.as_deref()).context("it has no current context")?;
    let context = file.contexts.iter().find(|each| each.name == name).and_then(|each| each.context.as_ref());
    let context = context.with_context(|| format!("there is no context {name:?}"))?;
    let cluster = file.clusters.iter().find(|each| each.name == context.cluster);
    let cluster = cluster.and_then(|each| each.cluster.as_ref());
    let cluster = cluster.with_context(|| format!("there is no cluster {:?}", context.cluster))?;
    let user_name = context.user.clone().unwrap_or_default();
    let user = file.auth_infos.iter().find(|each| each.name == user_name);

    let server = cluster.server.as_deref().context("the cluster has no server")?;
    let mut config = Config::new(server.parse().context("the cluster's server is no URL")?);
    if let Some(namespace) = &context.namespace {
        config.default_namespace = namespace.clone();
    }
    config.root_cert =
        authorities(cluster.certificate_authority_data.as_deref(), cluster.certificate_authority.as_deref())?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name.clone();
    config.proxy_url = match cluster.proxy_url.as_deref() {
        None | Some("") => proxy::from_env(&config.cluster_url)?,
        Some(url) => Some(proxy::parse(url).context("cannot use proxy-url")?),
    };
    config.auth_info = user.and_then(|each| each.auth_info.clone()).unwrap_or_default();
    if let Some(exec) = &mut config.auth_info.exec
        && exec.provide_cluster_info
    {
        exec.cluster = Some(cluster.try_into()?);
    }
    Ok(ContextConfig { config, user: user_name })
}

/// Returns the certificates in the base64 `data`, or else those in the file at `path`. `None` means the system's CAs.
pub fn authorities(data: Option<&str>, path: Option<&str>) -> Result<Option<Vec<Vec<u8>>>> {
    let pem = match (data, path) {
        (Some(data), _) => BASE64_STANDARD.decode(data).context("the certificate authority is not base64")?,
        (None, Some(path)) => {
            fs::read(path).with_context(|| format!("cannot read the certificate authority {path}"))?
        }
        (None, None) => return Ok(None),
    };
    let mut certificates = Vec::new();
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        certificates.push(certificate.context("the certificate authority is not PEM")?.to_vec());
    }
    Ok(Some(certificates))
}
