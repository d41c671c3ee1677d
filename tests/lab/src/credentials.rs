//! Makes the throwaway keys, tokens and kubeconfigs of one control plane.

use std::fs::{self, File};
use std::io::Read;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

pub(crate) struct Credentials {
    /// This is the CA's certificate, in PEM.
    pub ca: String,
    pub admin: String,
    pub controller_manager: String,
    pub scheduler: String,
    /// Each entry is a real kubelet's name and its token.
    pub kubelets: Vec<(String, String)>,
}

impl Credentials {
    /// Writes the files that the API server's flags name into `folder`.
    pub fn create(folder: &Path, hosts: &[IpAddr], nodes: &[String]) -> Result<Self> {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, "outlive-lab-ca");
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let names: Vec<_> = hosts.iter().map(IpAddr::to_string).chain(["kubernetes".into()]).collect();
        let serving = CertificateParams::new(names)?.signed_by(&key, &ca)?;
        let signer = KeyPair::generate()?;

        let (admin, controller_manager, scheduler) = (token()?, token()?, token()?);
        let mut tokens = format!(
            "{admin},admin,admin,system:masters\n\
             {controller_manager},system:kube-controller-manager,controller-manager\n\
             {scheduler},system:kube-scheduler,scheduler\n"
        );
        let mut kubelets = Vec::new();
        for name in nodes {
            let token = token()?;
            tokens += &format!("{token},system:node:{name},{name},system:nodes\n");
            kubelets.push((name.clone(), token));
        }
        for (name, contents) in [
            ("ca.crt", ca.pem()),
            ("apiserver.crt", serving.pem()),
            ("apiserver.key", key.serialize_pem()),
            ("service-accounts.key", signer.serialize_pem()),
            ("service-accounts.pub", signer.public_key_pem()),
            ("tokens.csv", tokens),
        ] {
            fs::write(folder.join(name), contents)?;
        }
        Ok(Self { ca: ca.pem(), admin, controller_manager, scheduler, kubelets })
    }

    pub fn kubeconfig(&self, server: SocketAddr, token: &str, namespace: &str) -> String {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": namespace}}],
            "users": [{"name": "lab", "user": {"token": token}}],
            "clusters": [{"name": "lab", "cluster": {
                "server": format!("https://{server}"),
                "certificate-authority-data": BASE64_STANDARD.encode(&self.ca),
            }}],
        });
        format!("{config:#}\n")
    }
}

fn token() -> Result<String> {
    let mut bytes = [0; 24];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
