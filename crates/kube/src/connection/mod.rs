//! Reaches a cluster as kubectl does, or else from inside a Pod.

mod issuer;
mod kubeconfig;
mod oidc;
mod proxy;

use std::path::Path;

use anyhow::{Context, Result};
use kube::{Client, Config};
use kubeconfig::Files;
use oidc::Login;

/// A cluster, and the way to it.
pub struct ClusterAccess {
    pub config: Config,
    login: Option<Login>,
}

impl ClusterAccess {
    /// Both arguments are as kubectl's flags of the same name.
    pub fn find(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<ClusterAccess> {
        if let Some(path) = kubeconfig {
            return ClusterAccess::from_files(&Files::one(path), context)
                .with_context(|| format!("cannot use the kubeconfig {}", path.display()));
        }
        let named = Files::from_env();
        let asked_for = context.is_some() || named.is_some();
        let from_files = named
            .map_or_else(Files::in_home, Ok)
            .and_then(|files| ClusterAccess::from_files(&files, context));
        if from_files.is_err()
            && !asked_for
            && let Ok(mut config) = Config::incluster()
        {
            config.proxy_url = proxy::from_env(&config.cluster_url)?;
            return Ok(ClusterAccess { config, login: None });
        }
        from_files.context("no cluster to talk to; set KUBECONFIG or pass --kubeconfig")
    }

    fn from_files(files: &Files, context: Option<&str>) -> Result<ClusterAccess> {
        let (mut config, user) = kubeconfig::config(&files.read()?, context)?;
        let login = match config.auth_info.auth_provider.take_if(|provider| provider.name == "oidc") {
            Some(provider) => Some(Login::new(files.that_defines(&user)?, user, provider.config)),
            None => None,
        };
        Ok(ClusterAccess { config, login })
    }

    /// The server and its proxy, for messages. It holds no password.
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
