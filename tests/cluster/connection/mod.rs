//! The programs reach a cluster wherever kubectl does.

mod oidc;
mod proxy;

use std::fs;
use std::io::BufRead;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use outlive_lab::Lab;
use serde_json::Value;

use crate::cluster::unique;

/// The administrator's kubeconfig, to be edited and then saved.
fn kubeconfig(lab: &Lab) -> Value {
    serde_json::from_str(&fs::read_to_string(lab.kubeconfig()).unwrap()).unwrap()
}

fn save(folder: &Path, kubeconfig: &Value) -> PathBuf {
    let path = folder.join(unique("kubeconfig"));
    fs::write(&path, kubeconfig.to_string()).unwrap();
    path
}

fn api_server(lab: &Lab) -> SocketAddr {
    let file = kubeconfig(lab);
    let server = file["clusters"][0]["cluster"]["server"].as_str().unwrap();
    server.trim_start_matches("https://").parse().unwrap()
}

/// An HTTP request's first line and headers.
fn read_head(stream: &mut impl BufRead) -> Vec<String> {
    stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

fn header<'a>(head: &'a [String], name: &str) -> Option<&'a str> {
    let mut headers = head.iter().filter_map(|line| line.split_once(": "));
    headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}
