//! Tests the driver `command` against scripts.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use outlive_recover::fence::config::device::Power;

use super::{Fixture, PASSWORD};

impl Fixture {
    /// Returns the path of a program that runs these lines of shell in the fixture's folder.
    pub fn script(&self, name: &str, lines: &str) -> String {
        let draft =
            self.file("draft", &format!("#!/bin/sh\ncd '{}'\n{lines}\n", self.folder.path().display()));
        std::fs::set_permissions(&draft, PermissionsExt::from_mode(0o755)).unwrap();
        // A file that this process has had open for writing cannot be run while another test's child holds it too.
        let path = self.folder.path().join(name);
        assert!(Command::new("cp").arg(draft).arg(&path).status().unwrap().success());
        path.display().to_string()
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}

#[tokio::test]
async fn an_agent_gets_everything_on_its_input_and_its_errors_never_carry_the_password() {
    let fixture = Fixture::new();
    let agent = fixture.script("agent", "echo \"$# arguments\" >seen; tee -a seen >&2; exit 1");
    let entry =
        format!("command: {{agent: '{agent}', options: {{ip: bmc, lanplus: 1}}, credentials: login}}");
    fixture.assert_no_proof(&entry, "exits with 1").await;
    let expected =
        format!("0 arguments\naction=status\nip=bmc\nlanplus=1\nusername=admin\npassword={PASSWORD}\n");
    assert_eq!(fixture.text("seen"), expected);
    let entry = format!("command: {{agent: '{agent}', secretOptions: {{token: wrong}}}}");
    fixture.assert_no_proof(&entry, "exits with 1").await;
    assert!(fixture.text("seen").ends_with("\ntoken=admin:hunter2\n"));
}

#[tokio::test]
async fn off_needs_both_the_exit_status_and_the_status_line() {
    for (lines, expected) in [
        ("echo 'Status: OFF'; exit 2", Some(Power::Off)),
        ("echo 'Status: ON'", Some(Power::On)),
        ("echo \"python3: can't open file\" >&2; exit 2", None),
        ("echo 'Status: OFF'; exit 1", None),
        ("echo 'Status: OFF'", None),
        ("echo 'Status: OFF'; kill -9 $$", None),
    ] {
        let fixture = Fixture::new();
        let entry = format!("command: {{agent: '{}'}}", fixture.script("agent", lines));
        assert_eq!(fixture.read(&entry).await.ok(), expected, "{lines}");
    }
    Fixture::new().assert_no_proof("command: {agent: /no/such/agent}", "cannot run it").await;
}

#[tokio::test]
async fn an_agent_that_hangs_is_ended_with_what_it_started_and_ipmi_gets_a_hint() {
    let fixture = Fixture::new();
    let agent = fixture.script("fence_ipmilan", "sleep 600 & echo $! >child; wait");
    let read = async |options: &str| {
        fixture.read(&format!("command: {{agent: '{agent}', options: {{{options}}}}}")).await.unwrap_err()
    };
    let (without, with) = tokio::join!(read("lanplus: 1"), read("lanplus: 1, cipher: 3"));
    assert!(without.starts_with("no answer within 15 s; set the option \"cipher\""), "{without}");
    assert_eq!(with, "no answer within 15 s");
    let status = format!("/proc/{}/status", fixture.text("child").trim());
    outlive_lab::eventually("its child has ended", outlive_lab::PATIENCE, || {
        !std::fs::read_to_string(&status).is_ok_and(|status| !status.contains("zombie"))
    });
}

#[tokio::test]
async fn an_agent_that_would_call_a_missing_machine_off_is_never_run() {
    let fixture = Fixture::new();
    let agent = fixture.script("agent", "touch ran; echo 'Status: OFF'; exit 2");
    let entry = format!("command: {{agent: '{agent}', options: {{missing_as-off: 1}}}}");
    fixture.assert_no_proof(&entry, "remove it").await;
    assert!(fixture.switch(&entry, Power::Off).await.is_err());
    assert!(!fixture.folder.path().join("ran").exists());
}
