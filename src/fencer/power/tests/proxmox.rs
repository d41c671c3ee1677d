//! Tests the answers of Proxmox that its emulator does not give.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;
use outlive_recover::fence::config::device::Power;
use serde_json::{Value, json};

use super::Fixture;
use super::mock::{MockState, ok, then_close};

const UUID: &str = "8f3b1c2e-5a47-4d09-9e61-0c7d2b4a6f15";

struct MockHost {
    quorate: u8,
    status: Result<Value, u16>,
    /// Each call takes the next of these as the VM's `smbios1`. The last one is repeated.
    smbios: Vec<String>,
    closes_each_connection: bool,
    /// Each call takes the next of these as the task's status.
    task: Vec<Value>,
}

impl Default for MockHost {
    fn default() -> MockHost {
        MockHost {
            quorate: 1,
            status: Ok(json!({"status": "stopped"})),
            smbios: vec![format!("base64=1,serial=YQ==,uuid={}", UUID.to_uppercase())],
            closes_each_connection: false,
            task: Vec::new(),
        }
    }
}

impl MockHost {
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

fn fixture() -> Fixture {
    let fixture = Fixture::new();
    fixture.file("token", "root@pam!fence=hunter2");
    fixture.certificate("pve");
    fixture
}

async fn start(fixture: &Fixture, host: MockHost) -> String {
    MockState::new(host)
        .serve(Some(fixture.acceptor("pve", "pve", &rustls::version::TLS13)), MockHost::answer)
        .await
}

fn entry(urls: &[&str]) -> String {
    format!("proxmox: {{url: {urls:?}, vmid: 100, credentials: token, caFile: pve.crt}}")
}

#[tokio::test]
async fn a_vm_is_off_only_if_its_own_host_says_so_and_has_a_quorum() {
    let fixture = fixture();
    for (host, cause) in [
        (MockHost { quorate: 0, ..MockHost::default() }, "no quorum"),
        (MockHost { status: Ok(json!({"status": "unknown"})), ..MockHost::default() }, "\"unknown\""),
        (MockHost { status: Err(500), ..MockHost::default() }, "HTTP 500"),
        (MockHost { status: Err(595), ..MockHost::default() }, "HTTP 595"),
    ] {
        fixture.assert_no_proof(&entry(&[&start(&fixture, host).await]), cause).await;
    }
    let hung = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hung = format!("https://{}", hung.local_addr().unwrap());
    assert_eq!(
        fixture.read(&entry(&[&hung, &start(&fixture, MockHost::default()).await])).await,
        Ok(Power::Off)
    );
}

#[tokio::test]
async fn a_vms_uuid_and_its_state_belong_together_also_across_connections() {
    let fixture = fixture();
    for (host, expected) in [
        (MockHost::default(), Some(UUID)),
        (MockHost { closes_each_connection: true, ..MockHost::default() }, Some(UUID)),
        (MockHost { smbios: Vec::new(), ..MockHost::default() }, None),
    ] {
        let measured = fixture.measure(&entry(&[&start(&fixture, host).await])).await;
        assert_eq!(measured.unwrap().identity.as_deref(), expected);
    }
    let smbios = vec![format!("uuid={UUID}"), format!("uuid={}", UUID.replace('8', "7"))];
    let replaced =
        start(&fixture, MockHost { smbios, closes_each_connection: true, ..MockHost::default() }).await;
    fixture.assert_no_proof(&entry(&[&replaced]), "two VMs").await;
}

#[tokio::test]
async fn a_stop_fails_with_its_task() {
    let fixture = fixture();
    for (outcome, expected) in [
        ("OK", Ok(())),
        ("WARNINGS: 1", Ok(())),
        ("VM is locked (backup)", Err("its task to stop the VM failed: VM is locked (backup)".into())),
    ] {
        let task = vec![json!({"status": "running"}), json!({"status": "stopped", "exitstatus": outcome})];
        let url = start(&fixture, MockHost { task, ..MockHost::default() }).await;
        assert_eq!(fixture.switch(&entry(&[&url]), Power::Off).await, expected);
    }
}
