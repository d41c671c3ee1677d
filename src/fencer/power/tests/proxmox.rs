//! The answers of Proxmox that its emulator does not give.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;
use outlive_recover::fence::config::device::Power;
use serde_json::{Value, json};

use super::Bench;
use super::mock::{Shared, ok, then_close};

const UUID: &str = "8f3b1c2e-5a47-4d09-9e61-0c7d2b4a6f15";

struct Host {
    quorate: u8,
    status: Result<Value, u16>,
    /// The VM's `smbios1` at each call. The last stays.
    smbios: Vec<String>,
    closes_each_connection: bool,
    /// The task's status at each call.
    task: Vec<Value>,
}

impl Default for Host {
    fn default() -> Host {
        Host {
            quorate: 1,
            status: Ok(json!({"status": "stopped"})),
            smbios: vec![format!("base64=1,serial=YQ==,uuid={}", UUID.to_uppercase())],
            closes_each_connection: false,
            task: Vec::new(),
        }
    }
}

impl Host {
    fn answer(&mut self, request: &Parts) -> Response {
        let data = match request.uri.to_string().strip_prefix("/api2/json/").unwrap() {
            "cluster/status" => json!([{"type": "cluster", "quorate": self.quorate}]),
            "cluster/resources?type=vm" => {
                json!([{"type": "qemu", "vmid": 100, "node": "b", "status": "stopped"}])
            }
            "nodes/b/qemu/100/config?current=1" if self.smbios.len() > 1 => {
                json!({"smbios1": self.smbios.remove(0)})
            }
            "nodes/b/qemu/100/config?current=1" => json!({"smbios1": self.smbios.first()}),
            "nodes/b/qemu/100/status/current" => match &self.status {
                Ok(status) => status.clone(),
                Err(code) => return StatusCode::from_u16(*code).unwrap().into_response(),
            },
            "nodes/b/qemu/100/status/stop" => json!("UPID:b:qmstop"),
            "nodes/b/tasks/UPID%3Ab%3Aqmstop/status" if !self.task.is_empty() => self.task.remove(0),
            _ => return StatusCode::NOT_FOUND.into_response(),
        };
        let response = ok(json!({"data": data}));
        if self.closes_each_connection { then_close(response) } else { response }
    }
}

fn bench() -> Bench {
    let bench = Bench::new();
    bench.file("token", "root@pam!fence=hunter2");
    bench.certificate("pve");
    bench
}

async fn start(bench: &Bench, host: Host) -> String {
    Shared::new(host).serve(Some(bench.acceptor("pve", "pve", &rustls::version::TLS13)), Host::answer).await
}

fn entry(urls: &[&str]) -> String {
    format!("proxmox: {{url: {urls:?}, vmid: 100, credentials: token, caFile: pve.crt}}")
}

#[tokio::test]
async fn a_vm_is_off_only_on_the_word_of_its_own_host_in_a_quorum() {
    let bench = bench();
    for (host, cause) in [
        (Host { quorate: 0, ..Host::default() }, "no quorum"),
        (Host { status: Ok(json!({"status": "unknown"})), ..Host::default() }, "\"unknown\""),
        (Host { status: Err(500), ..Host::default() }, "HTTP 500"),
        (Host { status: Err(595), ..Host::default() }, "HTTP 595"),
    ] {
        bench.assert_no_proof(&entry(&[&start(&bench, host).await]), cause).await;
    }
    let hung = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hung = format!("https://{}", hung.local_addr().unwrap());
    assert_eq!(bench.read(&entry(&[&hung, &start(&bench, Host::default()).await])).await, Ok(Power::Off));
}

#[tokio::test]
async fn a_vms_uuid_and_its_state_belong_together_also_across_connections() {
    let bench = bench();
    for (host, expected) in [
        (Host::default(), Some(UUID)),
        (Host { closes_each_connection: true, ..Host::default() }, Some(UUID)),
        (Host { smbios: Vec::new(), ..Host::default() }, None),
    ] {
        let measured = bench.measure(&entry(&[&start(&bench, host).await])).await;
        assert_eq!(measured.unwrap().identity.as_deref(), expected);
    }
    let smbios = vec![format!("uuid={UUID}"), format!("uuid={}", UUID.replace('8', "7"))];
    let replaced = start(&bench, Host { smbios, closes_each_connection: true, ..Host::default() }).await;
    bench.assert_no_proof(&entry(&[&replaced]), "two VMs").await;
}

#[tokio::test]
async fn a_stop_fails_with_its_task() {
    let bench = bench();
    for (outcome, expected) in [
        ("OK", Ok(())),
        ("WARNINGS: 1", Ok(())),
        ("VM is locked (backup)", Err("its task to stop the VM failed: VM is locked (backup)".into())),
    ] {
        let task = vec![json!({"status": "running"}), json!({"status": "stopped", "exitstatus": outcome})];
        let url = start(&bench, Host { task, ..Host::default() }).await;
        assert_eq!(bench.switch(&entry(&[&url]), Power::Off).await, expected);
    }
}
