//! An expired OIDC token is refreshed, and the login is still there for kubectl.

use std::fs::{self, Permissions};
use std::io::{self, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use outlive_lab::{CommandOutput, Lab, NAMESPACE};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{api_server, header, kubeconfig, read_head, save};
use crate::cluster::{OUTLIVE, shared};

const SCAN: &str = "scan -n kube-public";

/// Takes each refresh token once: `refresh-0`, then `refresh-1`, and so on.
struct Issuer {
    url: String,
    /// A ServiceAccount's, which is a JWT that the API server accepts.
    id_token: String,
    refreshes: AtomicUsize,
}

impl Issuer {
    /// It serves the API server's certificate, so it is trusted only where the lab's CA is named.
    fn start(lab: &Lab) -> Arc<Issuer> {
        let listener = TcpListener::bind((api_server(lab).ip(), 0)).unwrap();
        let account = fs::read_to_string(lab.kubeconfig_for(NAMESPACE, "outlive")).unwrap();
        let account: Value = serde_json::from_str(&account).unwrap();
        let issuer = Arc::new(Issuer {
            url: format!("https://{}/realm", listener.local_addr().unwrap()),
            id_token: account["users"][0]["user"]["token"].as_str().unwrap().into(),
            refreshes: AtomicUsize::new(0),
        });
        let certificate = CertificateDer::from_pem_file(lab.folder().join("apiserver.crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(lab.folder().join("apiserver.key")).unwrap();
        #[expect(deprecated, reason = "ring is the provider that the workspace is built with")]
        let provider = rustls::crypto::ring::default_provider().into();
        let tls =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let tls = tls.with_no_client_auth().with_single_cert(vec![certificate], key);
        let tls = Arc::new(tls.unwrap());
        let serving = issuer.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = serving.serve(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream));
            }
        });
        issuer
    }

    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let head = read_head(&mut stream);
        let mut form = vec![0; header(&head, "content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut form)?;
        let (status, body) = self.answer(&head, &String::from_utf8(form).unwrap());
        let body = body.to_string();
        let headers =
            format!("content-type: application/json\r\nconnection: close\r\ncontent-length: {}", body.len());
        write!(stream.get_mut(), "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}")?;
        stream.get_mut().flush()
    }

    fn answer(&self, head: &[String], form: &str) -> (&str, Value) {
        let has = |field: &str| form.split('&').any(|each| each == field);
        // One client has no secret, one sends it in the header, and one in the form.
        let known = has("client_id=public")
            || header(head, "authorization") == Some("Basic aGVhZGVyOnM=")
            || (has("client_id=form") && has("client_secret=s"));
        let current = format!("refresh_token=refresh-{}", self.refreshes());
        match head.first().map(String::as_str) {
            Some("GET /realm/.well-known/openid-configuration HTTP/1.1") => {
                ("200 OK", json!({"token_endpoint": format!("{}/token", self.url)}))
            }
            Some("POST /realm/token HTTP/1.1")
                if known && has("grant_type=refresh_token") && has(&current) =>
            {
                let next = format!("refresh-{}", self.refreshes.fetch_add(1, Ordering::SeqCst) + 1);
                (
                    "200 OK",
                    json!({"access_token": "unused", "id_token": self.id_token, "refresh_token": next}),
                )
            }
            _ => ("400 Bad Request", json!({"error": "invalid_grant"})),
        }
    }

    fn refreshes(&self) -> usize {
        self.refreshes.load(Ordering::SeqCst)
    }

    fn expired_login(&self, lab: &Lab, client: &str) -> Value {
        let mut settings = json!({
            "idp-issuer-url": self.url,
            "idp-certificate-authority": lab.folder().join("ca.crt"),
            "client-id": client,
            "id-token": expired_token(),
            "refresh-token": format!("refresh-{}", self.refreshes()),
        });
        if client != "public" {
            settings["client-secret"] = json!("s");
        }
        let mut file = kubeconfig(lab);
        file["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": settings}});
        file
    }
}

fn expired_token() -> String {
    format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1000}"#))
}

fn kubectl(lab: &Lab, args: &str, kubeconfig: &Path) -> CommandOutput {
    lab.run(lab.programs().join("kubectl"), args, kubeconfig)
}

#[test]
fn an_expired_token_is_refreshed_once_and_kubectl_can_use_the_rotated_one() {
    let lab = &shared().lab;
    for client in ["public", "header", "form"] {
        let issuer = Issuer::start(lab);
        let file = save(lab.folder(), &issuer.expired_login(lab, client));
        lab.run(OUTLIVE, SCAN, &file).ok();
        lab.run(OUTLIVE, SCAN, &file).ok();
        assert_eq!(issuer.refreshes(), 1, "{client}");

        let expire = format!("config set-credentials lab --auth-provider-arg=id-token={}", expired_token());
        kubectl(lab, &expire, &file).ok();
        kubectl(lab, "get namespaces", &file).ok();
        assert_eq!(issuer.refreshes(), 2, "{client}");
    }
}

#[test]
fn saving_changes_only_the_two_tokens_in_the_file_that_holds_them() {
    let lab = &shared().lab;
    let issuer = Issuer::start(lab);
    let mut login = issuer.expired_login(lab, "public");
    let others = [
        json!({"name": "0123", "user": {"username": "no", "password": "1e3", "client-key": "keys/a.pem"}}),
        json!({"name": "on", "user": {"token": "long word ".repeat(30)}}),
    ];
    login["users"].as_array_mut().unwrap().extend(others);
    let file = save(lab.folder(), &login);
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    let link = file.with_extension("link");
    symlink(&file, &link).unwrap();
    let first = save(lab.folder(), &json!({"current-context": "lab"}));
    let view = || kubectl(lab, "config view --raw -o json", &file).json();

    let mut expected = view();
    let user = expected["users"].as_array_mut().unwrap().iter_mut().find(|user| user["name"] == "lab");
    let settings = &mut user.unwrap()["user"]["auth-provider"]["config"];
    settings["id-token"] = json!(issuer.id_token);
    settings["refresh-token"] = json!("refresh-1");

    lab.run(OUTLIVE, SCAN, Path::new(&format!("{}:{}", first.display(), link.display()))).ok();
    assert_eq!(view(), expected);
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_to_string(first).unwrap(), r#"{"current-context":"lab"}"#);
}

#[test]
fn a_refresh_that_cannot_be_saved_or_is_refused_says_why_and_loses_nothing() {
    let lab = &shared().lab;
    let issuer = Issuer::start(lab);
    let read_only = save(lab.folder(), &issuer.expired_login(lab, "public"));
    fs::set_permissions(&read_only, Permissions::from_mode(0o400)).unwrap();
    let unknown = save(lab.folder(), &issuer.expired_login(lab, "stranger"));

    for (file, cause) in [(read_only, "it is read-only"), (unknown, "\"invalid_grant\"; log in again")] {
        let before = fs::read(&file).unwrap();
        let failure = lab.run(OUTLIVE, SCAN, &file).failed();
        assert!(failure.stderr.contains("cannot refresh the OIDC token"), "{failure}");
        assert!(failure.stderr.contains(cause), "{failure}");
        assert_eq!(fs::read(&file).unwrap(), before);
    }
    assert_eq!(issuer.refreshes(), 0);
}
