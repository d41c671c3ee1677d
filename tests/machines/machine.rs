//! Controls one QEMU guest's power and network, and counts its watchdog's resets and its writes to each disk.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Ipv4Addr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use outlive_lab::{Lab, Plug, Process, on_path};
use parking_lot::Mutex;
use serde_json::Value;

use crate::disk::Disk;
use crate::guest::Guest;
use crate::shell::{ip, run};

pub const BRIDGE: &str = "br0";
const SECTOR: usize = 512;

pub struct VirtualMachine {
    pub name: &'static str,
    pub monitor: QemuMonitor,
    events: PathBuf,
    tap: String,
    qemu: Arc<Mutex<Process>>,
}

/// This is the path of QEMU's control socket.
#[derive(Clone)]
pub struct QemuMonitor(PathBuf);

/// QEMU reports each time that the watchdog resets a machine, and this counts those reports.
pub struct ResetCounter {
    socket: UnixStream,
    events: Vec<u8>,
}

impl VirtualMachine {
    /// Switches the machine on, and does not wait for it to boot.
    pub fn start(
        lab: &Lab,
        name: &'static str,
        number: usize,
        guest: &Guest,
        root: &Path,
        disks: &[Disk],
        kubelet_weight: u32,
    ) -> VirtualMachine {
        let tap = format!("tap{number}");
        ip(&format!("tuntap add {tap} mode tap"));
        ip(&format!("link set {tap} master {BRIDGE} up"));
        ip(&format!("route add 10.244.{number}.0/24 via 10.96.1.{number}"));
        let file = |ending: &str| lab.folder().join(format!("{name}.{ending}"));
        run(Command::new("cp").arg("--sparse=always").arg(root).arg(file("img")));
        // The guest reads it as a disk, which has whole sectors.
        let mut kubeconfig = fs::read(lab.kubeconfig_of_kubelet(name)).unwrap();
        kubeconfig.resize(kubeconfig.len().next_multiple_of(SECTOR), b'\n');
        fs::write(file("config"), kubeconfig).unwrap();

        let mut args =
            guest.qemu_args(&file("img"), &format!("name={name} number={number} weight={kubelet_weight}"));
        args += &format!(
            " -qmp 'unix:{monitor},server=on,wait=off' -qmp 'unix:{events},server=on,wait=off'
             -drive 'file={config},format=raw,if=virtio,readonly=on'
             -netdev tap,id=net,ifname={tap},script=no,downscript=no
             -device virtio-net-pci,netdev=net,mac=52:54:00:00:00:{number:02},romfile= -device virtio-scsi-pci
             -device i6300esb -action watchdog=reset",
            monitor = file("qmp").display(),
            events = file("events").display(),
            config = file("config").display(),
        );
        for Disk { name, image, wwn } in disks {
            args +=
                &format!(" -drive 'file={},format=raw,if=none,id={name},file.locking=off'", image.display());
            args += &format!(" -device scsi-hd,drive={name},share-rw=on,wwn=0x{wwn}");
        }
        let qemu = lab.spawn(on_path("qemu-system-x86_64").unwrap(), &args, Path::new(""));
        VirtualMachine {
            name,
            monitor: QemuMonitor(file("qmp")),
            events: file("events"),
            tap,
            qemu: Arc::new(qemu.into()),
        }
    }

    pub fn cut_power(&self) {
        self.qemu.lock().stop();
    }

    pub fn switch_on(&self) {
        self.qemu.lock().restart();
    }

    /// Puts a smart plug into the machine's power cable. The plug listens on `host`.
    pub fn plug(&self, host: Ipv4Addr) -> Plug {
        let qemu = self.qemu.clone();
        Plug::new(host.into(), move |on| if on { qemu.lock().restart() } else { qemu.lock().stop() })
    }

    /// The machine runs on, and keeps its disks. A tap that only left the bridge would still bring its packets to the host.
    pub fn cut_network(&self) {
        ip(&format!("link set {} down", self.tap));
    }

    pub fn restore_network(&self) {
        ip(&format!("link set {} up", self.tap));
    }

    /// Counts from this call until the machine's power is cut.
    pub fn count_resets(&self) -> ResetCounter {
        let mut socket = UnixStream::connect(&self.events).unwrap();
        socket.write_all(br#"{"execute": "qmp_capabilities"}"#).unwrap();
        socket.set_nonblocking(true).unwrap();
        ResetCounter { socket, events: Vec::new() }
    }

    pub fn assert_running(&self) {
        let is_running = self.qemu.lock().is_running();
        assert!(is_running, "{} has stopped:\n{}", self.name, self.end_of_console());
    }

    pub fn end_of_console(&self) -> String {
        let console = self.qemu.lock().logs();
        console[console.floor_char_boundary(console.len().saturating_sub(4000))..].into()
    }
}

impl ResetCounter {
    pub fn so_far(&mut self) -> usize {
        let end = self.socket.read_to_end(&mut self.events).map_err(|error| error.kind());
        assert_eq!(end, Err(io::ErrorKind::WouldBlock), "QEMU no longer tells of resets");
        String::from_utf8_lossy(&self.events).matches(r#""event": "WATCHDOG""#).count()
    }
}

impl QemuMonitor {
    /// Returns each disk's number of writes since the machine was switched on. The call fails while the machine is off.
    pub fn writes(&self) -> io::Result<BTreeMap<String, u64>> {
        let mut socket = UnixStream::connect(&self.0)?;
        socket.set_read_timeout(Some(Duration::from_secs(5)))?;
        socket.write_all(br#"{"execute": "qmp_capabilities"} {"execute": "query-blockstats"}"#)?;
        for line in BufReader::new(socket).lines() {
            let reply: Value = serde_json::from_str(&line?)?;
            if let Some(disks) = reply["return"].as_array() {
                let writes = |disk: &Value| {
                    Some((disk["device"].as_str()?.to_owned(), disk["stats"]["wr_operations"].as_u64()?))
                };
                return Ok(disks.iter().filter_map(writes).collect());
            }
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}
