//! Tests the drivers against emulators that others wrote, on loopback.
//!
//! ```sh
//! scripts/install-emulators.sh FOLDER
//! OUTLIVE_EMULATORS=FOLDER cargo test --lib emulators -- --ignored
//! ```

use std::time::{Duration, Instant};

use outlive_recover::fence::config::device::Power;
use snmp2::{AsyncSession, Oid, Pdu, Value};
use tokio::net::UdpSocket;
use tokio::process::{Child, Command};

use super::Fixture;

fn emulators() -> String {
    std::env::var("OUTLIVE_EMULATORS")
        .expect("OUTLIVE_EMULATORS names the folder of scripts/install-emulators.sh")
}

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Fixture {
    /// Dropping the child ends the program.
    fn start(&self, command: &str) -> Child {
        let script = self.script("start", &format!("exec >log 2>&1\nexec {command}"));
        Command::new(script).kill_on_drop(true).spawn().unwrap()
    }

    async fn await_reading(&self, entry: &str, power: Power) {
        let deadline = Instant::now() + outlive_lab::PATIENCE;
        loop {
            let reading = self.read(entry).await;
            if reading == Ok(power) {
                return;
            }
            let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            assert!(Instant::now() < deadline, "{entry} reads {reading:?}, not {power:?}\n{log}");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    async fn assert_follows_in_time(&self, entry: &str) {
        self.await_reading(entry, Power::On).await;
        for to in [Power::Off, Power::On] {
            assert_eq!(self.switch(entry, to).await, Ok(()));
            self.await_reading(entry, to).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs the emulators"]
async fn redfish_against_sushy() {
    const FIRST: &str = "27946b59-9e44-4fa7-8e91-f3527a1ef094";
    const SECOND: &str = "5d1c0a7e-63b2-4c58-a1f4-90e2d7b83c46";
    let fixture = Fixture::new();
    let pin = fixture.certificate("bmc");
    let python = format!("{}/python/bin", emulators());
    let hash = "import bcrypt; print('admin:' + bcrypt.hashpw(b'hunter2', bcrypt.gensalt(4)).decode())";
    let users = Command::new(format!("{python}/python")).args(["-c", hash]).output().await.unwrap().stdout;
    fixture.file("users", str::from_utf8(&users).unwrap());
    fixture.file("right", "admin:hunter2");
    let system = |id| format!("{{'uuid': '{id}', 'name': '{id}', 'power_state': 'On', 'nics': []}}");
    let settings = format!(
        "SUSHY_EMULATOR_STATE_DIR = 'state'\nSUSHY_EMULATOR_AUTH_FILE = 'users'\nSUSHY_EMULATOR_FAKE_SYSTEMS = [{}, {}]",
        system(FIRST),
        system(SECOND)
    );
    let settings = fixture.file("settings", &settings);
    let port = free_port();
    let _sushy = fixture.start(&format!(
        "{python}/sushy-emulator --fake -i 127.0.0.1 -p {port} --config {} --ssl-certificate bmc.crt --ssl-key bmc.key",
        settings.display()
    ));
    let entry =
        |more: &str| format!("redfish: {{url: 'https://127.0.0.1:{port}', pinSha256: '{pin}', {more}}}");
    let second = entry(&format!("system: {SECOND}, credentials: right"));
    fixture.assert_follows_in_time(&second).await;
    assert_eq!(fixture.measure(&second).await.unwrap().identity.unwrap(), SECOND);
    fixture.assert_no_proof(&entry("credentials: right"), "several systems").await;
    fixture.assert_no_proof(&entry("system: absent, credentials: right"), "HTTP 404").await;
    fixture.assert_no_proof(&entry(&format!("system: {FIRST}, credentials: login")), "HTTP 401").await;
}

#[tokio::test]
#[ignore = "needs the emulators"]
async fn proxmox_against_fakepve() {
    const UUID: &str = "8f3b1c2e-5a47-4d09-9e61-0c7d2b4a6f15";
    let fixture = Fixture::new();
    fixture.certificate("pve");
    fixture.file("token", "root@pam!fence=hunter2\n");
    let port = free_port();
    // Its command line cannot make a token.
    let _fakepve = fixture.start(&format!(
        "{}/python/bin/python -c \"import asyncio, fakepve; loop = asyncio.new_event_loop(); asyncio.set_event_loop(loop); \
         pve = fakepve.FakePve(host='127.0.0.1', port={port}); pve.time_scale = 0; \
         pve.apitokens['root@pam!fence'] = 'hunter2'; \
         pve.add_vm(100, 'a', status='running', config={{'smbios1': 'uuid={UUID}'}}); \
         pve.add_vm(104, 'd', status='running', lock='backup'); \
         pve.add_vm(101, 'b', status='stopped', lock='suspended'); \
         pve.add_vm(102, 'c', status='running', qmpstatus='paused'); \
         loop.run_until_complete(pve.start('pve.crt', 'pve.key')); loop.run_forever()\"",
        emulators()
    ));
    let entry = |vmid, token| {
        format!(
            "proxmox: {{url: 'https://127.0.0.1:{port}', caFile: pve.crt, vmid: {vmid}, credentials: {token}}}"
        )
    };
    fixture.assert_follows_in_time(&entry(100, "token")).await;
    assert_eq!(fixture.measure(&entry(100, "token")).await.unwrap().identity.unwrap(), UUID);
    // The emulator refuses the stop at once, and the start in its task.
    for to in [Power::Off, Power::On] {
        let failure = fixture.switch(&entry(104, "token"), to).await.unwrap_err();
        assert!(failure.ends_with("VM is locked (backup)"), "{failure}");
    }
    fixture.assert_no_proof(&entry(101, "token"), "the lock \"suspended\"").await;
    assert_eq!(fixture.read(&entry(102, "token")).await, Ok(Power::On));
    fixture.assert_no_proof(&entry(103, "token"), "no VM 103").await;
    fixture.assert_no_proof(&entry(100, "wrong"), "HTTP 401").await;
}

/// Loses every other request, and refuses a whole request that asks for more than a port's state. Returns its address.
async fn lossy_proxy_for(agent: String) -> String {
    const NO_SUCH_NAME: u32 = 2;
    let [front, back] =
        [UdpSocket::bind("127.0.0.1:0").await.unwrap(), UdpSocket::bind("127.0.0.1:0").await.unwrap()];
    let address = front.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        let mut packet = [0; 1500];
        loop {
            front.recv_from(&mut packet).await.unwrap();
            let (length, client) = front.recv_from(&mut packet).await.unwrap();
            back.send_to(&packet[..length], &agent).await.unwrap();
            let length = back.recv(&mut packet).await.unwrap();
            let mut answer = Pdu::from_bytes(&packet[..length]).unwrap();
            if answer.varbinds.clone().count() > 2 {
                answer.error_status = NO_SUCH_NAME;
            }
            front.send_to(&answer.to_bytes().unwrap(), client).await.unwrap();
        }
    });
    address
}

#[tokio::test]
#[ignore = "needs the emulators"]
async fn snmp_against_snmpd() {
    let fixture = Fixture::new();
    fixture.file("writer", "hunter2");
    fixture.file("reader", "public");
    fixture.file(
        "snmpd.settings",
        "rwcommunity hunter2 127.0.0.1
rocommunity public 127.0.0.1
override -rw .1.3.6.1.2.1.105.1.1.1.3.1.5 integer 1
override .1.3.6.1.2.1.105.1.1.1.6.1.5 integer 1
override .1.3.6.1.2.1.105.1.1.1.3.2.5 integer 2
override .1.3.6.1.2.1.105.1.1.1.6.2.5 integer 3
override .1.3.6.1.2.1.105.1.1.1.3.3.5 integer 1
override .1.3.6.1.2.1.105.1.1.1.6.3.5 integer 3
override .1.3.6.1.2.1.105.1.1.1.3.4.5 integer 1
override .1.3.6.1.2.1.105.1.1.1.6.4.5 integer 2
override .1.3.6.1.2.1.105.1.1.1.3.5.5 integer 1
override .1.3.6.1.2.1.105.1.1.1.6.5.5 integer 5
override .1.3.6.1.2.1.17.1.1.0 octet_str 0xa4cf120b3c7e
override .1.3.6.1.4.1.318.1.1.12.1.6.0 octet_str ZA1122010917
override .1.3.6.1.4.1.318.1.1.12.3.5.1.1.4.7 integer 1
override .1.3.6.1.4.1.318.1.1.12.3.5.1.1.4.8 integer 2
override -rw .1.3.6.1.4.1.318.1.1.12.3.3.1.1.4.7 integer 1
",
    );
    let address = format!("127.0.0.1:{}", free_port());
    let started = Instant::now();
    let _snmpd = fixture.start(&format!(
        "env MIBS= SNMP_PERSISTENT_DIR=$PWD LD_LIBRARY_PATH=$(echo {0}/usr/lib/*-linux-gnu) \
         {0}/usr/sbin/snmpd -f -Lo -C -c snmpd.settings -I override,vacm_conf,system_mib udp:{address}",
        emulators() + "/debian"
    ));
    let entry = |more: &str| format!("snmp: {{address: '{address}', credentials: writer, {more}}}");
    fixture.assert_follows_in_time(&entry("poePort: 5")).await;
    fixture.assert_no_proof(&entry("poeGroup: 2, poePort: 5"), "[2, 3]").await;
    fixture.assert_no_proof(&entry("poePort: 6"), "no such port").await;
    fixture.assert_no_proof(&entry("poePort: 5").replace("writer", "wrong"), "a wrong community").await;
    assert!(fixture.switch(&entry("poePort: 5").replace("writer", "reader"), Power::Off).await.is_err());

    for (outlet, power, identity, watts) in [
        ("poeGroup: 3, poePort: 5", Power::On, "a4:cf:12:0b:3c:7e", Some(15.4)),
        ("poeGroup: 4, poePort: 5", Power::On, "a4:cf:12:0b:3c:7e", Some(0.0)),
        ("poeGroup: 5, poePort: 5", Power::On, "a4:cf:12:0b:3c:7e", None),
        ("apcOutlet: 8", Power::Off, "za1122010917", None),
    ] {
        let measured = fixture.measure(&entry(outlet)).await.unwrap();
        assert_eq!(
            (measured.power, measured.identity.as_deref(), measured.watts),
            (power, Some(identity), watts)
        );
        assert!(measured.uptime.unwrap() <= started.elapsed());
    }
    let lossy = lossy_proxy_for(address.clone()).await;
    fixture.assert_goes_off_and_on(&entry("poePort: 5").replace(&address, &lossy)).await;

    assert_eq!(fixture.switch(&entry("apcOutlet: 7"), Power::Off).await, Ok(()));
    assert_eq!(fixture.read(&entry("apcOutlet: 7")).await, Ok(Power::On), "an accepted command is no proof");
    let command = Oid::from(&[1, 3, 6, 1, 4, 1, 318, 1, 1, 12, 3, 3, 1, 1, 4, 7]).unwrap();
    let mut session = AsyncSession::new_v2c(&address, b"public", 1).await.unwrap();
    assert!(matches!(session.get(&command).await.unwrap().varbinds.next(), Some((_, Value::Integer(2)))));
}

#[tokio::test]
#[ignore = "needs the emulators"]
async fn command_against_fence_dummy() {
    let fixture = Fixture::new();
    fixture.file("power", "on");
    let folder = emulators();
    let python = format!("exec env PYTHONPATH={folder}/debian/usr/share/fence {folder}/python/bin/python");
    let entry = |agent: String| format!("command: {{agent: '{agent}', options: {{status_file: power}}}}");
    let agent = fixture.script("agent", &format!("{python} {folder}/debian/usr/sbin/fence_dummy"));
    fixture.assert_goes_off_and_on(&entry(agent)).await;
    fixture
        .assert_no_proof(&entry(fixture.script("lost", &format!("{python} fence_absent"))), "exits with 2")
        .await;
}

#[tokio::test]
#[ignore = "needs the emulators"]
async fn old_tls_gets_a_hint_against_openssl() {
    let openssl = format!("{}/python/bin/openssl", emulators());
    for (bits, flags) in [
        (2048, "-tls1_2 -cipher AES128-GCM-SHA256"),
        (2048, "-tls1_2 -cipher ECDHE-RSA-AES128-SHA"),
        (2048, "-tls1 -cipher DEFAULT@SECLEVEL=0"),
        (1024, "-tls1_2 -cipher DEFAULT@SECLEVEL=0"),
    ] {
        let fixture = Fixture::new();
        let make = format!(
            "{openssl} req -x509 -newkey rsa:{bits} -nodes -subj /CN=bmc -keyout key -out crt && \
             {openssl} x509 -in crt -outform der | sha256sum"
        );
        let made = Command::new(fixture.script("make", &make)).output().await.unwrap().stdout;
        let pin = str::from_utf8(&made[..64]).unwrap();
        let address = format!("127.0.0.1:{}", free_port());
        let _server =
            fixture.start(&format!("{openssl} s_server -accept {address} -cert crt -key key -www {flags}"));
        outlive_lab::eventually("it listens", outlive_lab::PATIENCE, || {
            std::net::TcpStream::connect(&address).is_ok()
        });
        let entry = format!("redfish: {{url: 'https://{address}', pinSha256: '{pin}'}}");
        fixture.assert_no_proof(&entry, "an RSA key needs 2048 bits").await;
    }
}
