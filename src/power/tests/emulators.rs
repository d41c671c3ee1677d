//! The drivers against what others wrote, on loopback.
//!
//! ```sh
//! scripts/install-emulators.sh FOLDER
//! OUTLIVE_EMULATORS=FOLDER cargo test --lib emulators -- --ignored
//! ```

use std::time::{Duration, Instant};

use snmp2::{AsyncSession, Oid, Value};
use tokio::process::{Child, Command};

use super::Bench;
use crate::recover::fence::device::Power;

fn emulators() -> String {
    std::env::var("OUTLIVE_EMULATORS")
        .expect("OUTLIVE_EMULATORS names the folder of scripts/install-emulators.sh")
}

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Bench {
    /// Dropping it ends the program.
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
            let log = std::fs::read_to_string(self.0.path().join("log")).unwrap_or_default();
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
    const FIRST: &str = "11111111-1111-1111-1111-111111111111";
    const SECOND: &str = "22222222-2222-2222-2222-222222222222";
    let bench = Bench::new();
    let pin = bench.certificate("bmc");
    let python = format!("{}/python/bin", emulators());
    let hash = "import bcrypt; print('admin:' + bcrypt.hashpw(b'hunter2', bcrypt.gensalt(4)).decode())";
    let users = Command::new(format!("{python}/python")).args(["-c", hash]).output().await.unwrap().stdout;
    bench.file("users", str::from_utf8(&users).unwrap());
    bench.file("right", "admin:hunter2");
    let system = |id| format!("{{'uuid': '{id}', 'name': '{id}', 'power_state': 'On', 'nics': []}}");
    let settings = format!(
        "SUSHY_EMULATOR_STATE_DIR = 'state'\nSUSHY_EMULATOR_AUTH_FILE = 'users'\nSUSHY_EMULATOR_FAKE_SYSTEMS = [{}, {}]",
        system(FIRST),
        system(SECOND)
    );
    let settings = bench.file("settings", &settings);
    let port = free_port();
    let _sushy = bench.start(&format!(
        "{python}/sushy-emulator --fake -i 127.0.0.1 -p {port} --config {} --ssl-certificate bmc.crt --ssl-key bmc.key",
        settings.display()
    ));
    let entry =
        |more: &str| format!("redfish: {{url: 'https://127.0.0.1:{port}', pinSha256: '{pin}', {more}}}");
    bench.assert_follows_in_time(&entry(&format!("system: {SECOND}, credentials: right"))).await;
    bench.assert_no_proof(&entry("credentials: right"), "several systems").await;
    bench.assert_no_proof(&entry("system: absent, credentials: right"), "HTTP 404").await;
    bench.assert_no_proof(&entry(&format!("system: {FIRST}, credentials: login")), "HTTP 401").await;
}

#[tokio::test]
#[ignore = "needs the emulators"]
async fn proxmox_against_fakepve() {
    let bench = Bench::new();
    bench.certificate("pve");
    bench.file("token", "root@pam!fence=hunter2\n");
    let port = free_port();
    // Its command line cannot make a token.
    let _fakepve = bench.start(&format!(
        "{}/python/bin/python -c \"import asyncio, fakepve; loop = asyncio.new_event_loop(); asyncio.set_event_loop(loop); \
         pve = fakepve.FakePve(host='127.0.0.1', port={port}); pve.time_scale = 0; \
         pve.apitokens['root@pam!fence'] = 'hunter2'; pve.add_vm(100, 'a', status='running'); \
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
    bench.assert_follows_in_time(&entry(100, "token")).await;
    bench.assert_no_proof(&entry(101, "token"), "the lock \"suspended\"").await;
    assert_eq!(bench.read(&entry(102, "token")).await, Ok(Power::On));
    bench.assert_no_proof(&entry(103, "token"), "no VM 103").await;
    bench.assert_no_proof(&entry(100, "wrong"), "HTTP 401").await;
}

#[tokio::test]
#[ignore = "needs the emulators"]
async fn snmp_against_snmpd() {
    let bench = Bench::new();
    bench.file("writer", "hunter2");
    bench.file("reader", "public");
    bench.file(
        "snmpd.settings",
        "rwcommunity hunter2 127.0.0.1
rocommunity public 127.0.0.1
override -rw .1.3.6.1.2.1.105.1.1.1.3.1.5 integer 1
override .1.3.6.1.2.1.105.1.1.1.6.1.5 integer 1
override .1.3.6.1.2.1.105.1.1.1.3.2.5 integer 2
override .1.3.6.1.2.1.105.1.1.1.6.2.5 integer 3
override .1.3.6.1.4.1.318.1.1.12.3.5.1.1.4.7 integer 1
override .1.3.6.1.4.1.318.1.1.12.3.5.1.1.4.8 integer 2
override -rw .1.3.6.1.4.1.318.1.1.12.3.3.1.1.4.7 integer 1
",
    );
    let address = format!("127.0.0.1:{}", free_port());
    let _snmpd = bench.start(&format!(
        "env MIBS= SNMP_PERSISTENT_DIR=$PWD LD_LIBRARY_PATH=$(echo {0}/usr/lib/*-linux-gnu) \
         {0}/usr/sbin/snmpd -f -Lo -C -c snmpd.settings -I override,vacm_conf udp:{address}",
        emulators() + "/debian"
    ));
    let entry = |more: &str| format!("snmp: {{address: '{address}', credentials: writer, {more}}}");
    bench.assert_follows_in_time(&entry("poePort: 5")).await;
    bench.assert_no_proof(&entry("poeGroup: 2, poePort: 5"), "[2, 3]").await;
    bench.assert_no_proof(&entry("poePort: 6"), "no such port").await;
    assert!(bench.switch(&entry("poePort: 5").replace("writer", "reader"), Power::Off).await.is_err());

    assert_eq!(bench.read(&entry("apcOutlet: 8")).await, Ok(Power::Off));
    assert_eq!(bench.switch(&entry("apcOutlet: 7"), Power::Off).await, Ok(()));
    assert_eq!(bench.read(&entry("apcOutlet: 7")).await, Ok(Power::On), "an accepted command is no proof");
    let command = Oid::from(&[1, 3, 6, 1, 4, 1, 318, 1, 1, 12, 3, 3, 1, 1, 4, 7]).unwrap();
    let mut session = AsyncSession::new_v2c(&address, b"public", 1).await.unwrap();
    assert!(matches!(session.get(&command).await.unwrap().varbinds.next(), Some((_, Value::Integer(2)))));
}

#[tokio::test]
#[ignore = "needs the emulators"]
async fn command_against_fence_dummy() {
    let bench = Bench::new();
    bench.file("power", "on");
    let folder = emulators();
    let python = format!("exec env PYTHONPATH={folder}/debian/usr/share/fence {folder}/python/bin/python");
    let entry = |agent: String| format!("command: {{agent: '{agent}', options: {{status_file: power}}}}");
    let agent = bench.script("agent", &format!("{python} {folder}/debian/usr/sbin/fence_dummy"));
    bench.assert_goes_off_and_on(&entry(agent)).await;
    bench
        .assert_no_proof(&entry(bench.script("lost", &format!("{python} fence_absent"))), "exits with 2")
        .await;
}
