//! Finds the cluster as kubectl does, or else through the ServiceAccount of the Pod.

mod issuer;
mod kubeconfig;
mod oidc;
mod proxy;

use std::path::Path;

use anyhow::{Context, Result};
use kube::{Client, Config};
use kubeconfig::{ContextConfig, KubeconfigFiles};
use oidc::OidcLogin;

/// A cluster's address, its proxy, and the credentials for it.
pub struct ClusterAccess {
    pub config: Config,
    login: Option<OidcLogin>,
}

impl ClusterAccess {
    /// Both arguments mean the same as kubectl's flags of those names.
    pub fn find(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<ClusterAccess> {
        if let Some(path) = kubeconfig {
            return ClusterAccess::from_files(&KubeconfigFiles::one(path), context)
                .with_context(|| format!("cannot use the kubeconfig {}", path.display()));
        }
        let from_env = KubeconfigFiles::from_env();
        let wants_a_kubeconfig = context.is_some() || from_env.is_some();
        let files = match from_env {
            Some(files) => Ok(files),
            None => KubeconfigFiles::in_home(),
        };
        let from_files = files.and_then(|files| ClusterAccess::from_files(&files, context));
        if from_files.is_err()
            && !wants_a_kubeconfig
            && let Ok(mut config) = Config::incluster()
        {
            config.proxy_url = proxy::from_env(&config.cluster_url)?;
            return Ok(ClusterAccess { config, login: None });
        }
        from_files.context("no cluster to talk to; set KUBECONFIG or pass --kubeconfig")
    }

    fn from_files(files: &KubeconfigFiles, context: Option<&str>) -> Result<ClusterAccess> {
        let ContextConfig { mut config, user } = kubeconfig::resolve_context(&files.read()?, context)?;
        let login = match config.auth_info.auth_provider.take_if(|provider| provider.name == "oidc") {
            Some(provider) => Some(OidcLogin::new(files.file_that_defines(&user)?, user, provider.config)),
            None => None,
        };
        Ok(ClusterAccess { config, login })
    }

    /// Names the server and its proxy for a message, without the proxy's password.
    pub fn describe(&self) -> String {
        let server = &self.config.cluster_url;
        match &self.config.proxy_url {
            Some(proxy) => format!("{server} through the proxy {}", proxy::host_and_port(proxy)),
            None => server.to_string(),
        }
    }

    pub fn client(self) -> Result<Client> {
        let client = Client::try_from(self.config).context("cannot use the kubeconfig's credentials")?;
        Ok(match self.login {
            Some(login) => login.authorize(client),
            None => client,
        })
    }
}
