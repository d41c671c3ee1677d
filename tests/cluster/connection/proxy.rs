//! `HTTPS_PROXY`, `NO_PROXY` and `proxy-url`.

use std::io::{self, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::{fs, thread};

use outlive_lab::Lab;
use serde_json::json;

use super::{api_server, header, kubeconfig, read_head, save};
use crate::cluster::{OUTLIVE, shared};

/// Tunnels every CONNECT to the lab's API server, whatever host it names.
struct Proxy {
    address: SocketAddr,
    heads: mpsc::Receiver<Vec<String>>,
}

impl Proxy {
    fn start(lab: &Lab) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let upstream = api_server(lab);
        let (sender, heads) = mpsc::channel();
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let _ = sender.send(read_head(&mut BufReader::new(&client)));
                let server = TcpStream::connect(upstream).unwrap();
                let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
                pipe(client.try_clone().unwrap(), server.try_clone().unwrap());
                pipe(server, client);
            }
        });
        Proxy { address, heads }
    }

    /// Runs a command that must succeed, and returns the head of its first CONNECT.
    #[track_caller]
    fn watch(&self, command: &mut Command) -> Option<Vec<String>> {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let heads: Vec<_> = self.heads.try_iter().collect();
        heads.into_iter().next()
    }
}

fn pipe(mut from: TcpStream, mut to: TcpStream) {
    thread::spawn(move || {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    });
}

/// kubectl comes first, to show that what is expected is what it does.
fn programs(lab: &Lab, kubeconfig: &Path) -> [Command; 3] {
    let mut kubectl = lab.command(lab.programs().join("kubectl"), kubeconfig);
    kubectl.args(["get", "--raw", "/version"]);
    let mut outlive = lab.command(OUTLIVE, kubeconfig);
    outlive.args(["scan", "-n", "kube-public"]);
    [kubectl, outlive, lab.command(Path::new(OUTLIVE).with_file_name("outlive-certs"), kubeconfig)]
}

#[test]
fn the_environment_proxies_all_but_loopback_and_proxy_url_proxies_everything() {
    let lab = &shared().lab;
    let proxy = Proxy::start(lab);
    let url = format!("http://ada:p%40ss@{}", proxy.address);

    let mut remote = kubeconfig(lab);
    remote["clusters"][0]["cluster"]["server"] = json!("https://api.cluster.test:6443");
    remote["clusters"][0]["cluster"]["tls-server-name"] = json!("kubernetes");
    let mut explicit = kubeconfig(lab);
    explicit["clusters"][0]["cluster"]["proxy-url"] = json!(url);
    let loopback = api_server(lab).to_string();

    for (file, no_proxy, tunnel) in [
        (kubeconfig(lab), "", None),
        (kubeconfig(lab), "127.0.0.0/8", None),
        (remote, ",other.test,10.0.0.0/8,", Some("api.cluster.test:6443")),
        (explicit, "*", Some(loopback.as_str())),
    ] {
        for mut program in programs(lab, &save(lab.folder(), &file)) {
            let head = proxy.watch(program.env("HTTPS_PROXY", &url).env("NO_PROXY", no_proxy));
            let expected = tunnel.map(|target| format!("CONNECT {target} HTTP/1.1"));
            assert_eq!(head.as_ref().map(|head| head[0].clone()), expected, "{program:?}");
            if let Some(head) = head {
                assert_eq!(header(&head, "proxy-authorization"), Some("Basic YWRhOnBAc3M="));
            }
        }
    }
}

#[test]
fn inside_a_pod_the_same_variables_hold() {
    let lab = &shared().lab;
    let proxy = Proxy::start(lab);
    let run = tempfile::tempdir().unwrap();
    let account = run.path().join("secrets/kubernetes.io/serviceaccount");
    fs::create_dir_all(&account).unwrap();
    fs::copy(lab.folder().join("ca.crt"), account.join("ca.crt")).unwrap();
    fs::write(account.join("namespace"), "kube-public").unwrap();
    fs::write(account.join("token"), kubeconfig(lab)["users"][0]["user"]["token"].as_str().unwrap()).unwrap();

    let server = api_server(lab);
    for (host, proxied) in [(server.ip().to_string(), false), ("kubernetes".into(), true)] {
        // A mount namespace puts the account's files where a kubelet would.
        let mut pod = lab.command("unshare", Path::new(""));
        pod.args([
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            r#"mount --bind "$0" /var/run && exec "$1" scan"#,
        ])
        .args([run.path(), Path::new(OUTLIVE)])
        .env("KUBERNETES_SERVICE_HOST", host)
        .env("KUBERNETES_SERVICE_PORT", server.port().to_string())
        .env("HTTPS_PROXY", proxy.address.to_string());
        assert_eq!(proxy.watch(&mut pod).is_some(), proxied);
    }
}

#[test]
fn a_dead_proxy_is_named_without_its_password() {
    let lab = &shared().lab;
    let closed = TcpListener::bind((api_server(lab).ip(), 0)).unwrap().local_addr().unwrap();
    let mut file = kubeconfig(lab);
    file["clusters"][0]["cluster"]["proxy-url"] = json!(format!("http://ada:hunter2@{closed}"));
    let error = lab.run(OUTLIVE, "scan", &save(lab.folder(), &file)).failed().stderr;
    assert!(error.contains(&format!("through the proxy {closed}")) && !error.contains("hunter2"), "{error}");
}
