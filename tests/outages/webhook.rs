//! Plays a fail-closed webhook behind a shape's Service. It answers while a Pod of the shape is Ready.

use std::io::{self, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use outlive_lab::{Lab, is_serving};
use parking_lot::Mutex;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::objects::{APP, Shape, core};
use crate::setup::create;

const PORT: u16 = 8443;

/// A webhook's Pods on these nodes do not answer, even while they still show Ready.
pub type DeadNodes = Arc<Mutex<Vec<&'static str>>>;

/// Registers a webhook on the creation of Pods.
pub fn register(lab: &Lab, shape: &Shape) {
    register_with(lab, shape, &rule("CREATE", "", "pods"), DeadNodes::default());
}

/// Returns the settings of a webhook that has just this rule.
pub fn rule(operation: &str, group: &str, resource: &str) -> Value {
    json!({"rules": [{"operations": [operation], "apiGroups": [group], "apiVersions": ["v1"], "resources": [resource]}]})
}

/// Registers a webhook with these settings, which include its rules.
pub fn register_with(lab: &Lab, shape: &Shape, settings: &Value, dead: DeadNodes) {
    let namespace = shape.name;
    let metadata = json!({"name": APP, "namespace": namespace});
    create(lab, [&core("Service", metadata, json!({"selector": {"app": APP}, "ports": [{"port": PORT}]}))]);
    let service = lab.get(&format!("service {APP} -n {namespace}"));
    let listener = TcpListener::bind((service["spec"]["clusterIP"].as_str().unwrap(), PORT)).unwrap();
    let identity = rcgen::generate_simple_self_signed([format!("{APP}.{namespace}.svc")]).unwrap();
    let key = PrivateKeyDer::try_from(identity.signing_key.serialize_der()).unwrap();
    #[expect(deprecated, reason = "ring is the provider that the workspace is built with")]
    let provider = rustls::crypto::ring::default_provider().into();
    let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let tls =
        Arc::new(tls.with_no_client_auth().with_single_cert(vec![identity.cert.der().clone()], key).unwrap());

    let api = lab.api().clone();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let pods = api.list(&format!("/api/v1/namespaces/{namespace}/pods")).unwrap_or_default();
            let has_power = |pod: &Value| dead.lock().iter().all(|node| pod["spec"]["nodeName"] != *node);
            if pods.iter().any(|pod| is_serving(pod) && has_power(pod)) {
                let _ = allow(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream));
            }
        }
    });

    let covered = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": shape.guards});
    let mut registration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [{
            "name": format!("{namespace}.outage.example"), "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {
                "service": {"namespace": namespace, "name": APP, "port": PORT},
                "caBundle": BASE64_STANDARD.encode(identity.cert.pem()),
            },
            "namespaceSelector": {"matchExpressions": [covered]},
        }],
    });
    for (field, value) in settings.as_object().unwrap() {
        registration["webhooks"][0][field] = value.clone();
    }
    create(lab, [&registration]);
}

fn allow(stream: StreamOwned<ServerConnection, TcpStream>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    io::BufRead::lines(&mut stream).map_while(Result::ok).find(String::is_empty);
    let review = Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut stream))?;
    let response = json!({"uid": review["request"]["uid"], "allowed": true});
    let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
        .to_string();
    let head =
        format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    write!(stream.get_mut(), "HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}")?;
    stream.get_mut().flush()
}
