//! One QEMU guest: its power, its network cable, and how often it has written to each shared disk.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Ipv4Addr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use outlive_lab::{Lab, Plug, Process, on_path};
use serde_json::Value;

use crate::disk::Disk;
use crate::guest::Guest;
use crate::shell::{ip, run};

pub const BRIDGE: &str = "br0";
/// QEMU translates code again for each address that it runs at, and other clocks than the TSC are slow to emulate.
const FOR_SPEED: &str = "norandmaps tsc=reliable mitigations=off init_on_alloc=0 apparmor=0 audit=0";
const SECTOR: usize = 512;

pub struct Machine {
    pub name: &'static str,
    pub monitor: Monitor,
    tap: String,
    qemu: Arc<Mutex<Process>>,
}

/// QEMU's control socket.
#[derive(Clone)]
pub struct Monitor(PathBuf);

impl Machine {
    /// Switches it on, and does not wait for it.
    pub fn start(
        lab: &Lab,
        name: &'static str,
        number: usize,
        guest: &Guest,
        images: &Path,
        disks: &[Disk],
    ) -> Machine {
        let tap = format!("tap{number}");
        ip(&format!("tuntap add {tap} mode tap"));
        ip(&format!("link set {tap} master {BRIDGE} up"));
        ip(&format!("route add 10.244.{number}.0/24 via 10.96.1.{number}"));
        let file = |ending: &str| lab.folder().join(format!("{name}.{ending}"));
        run(Command::new("cp").arg("--sparse=always").arg(guest.file("root.img")).arg(file("img")));
        // The guest reads it as a disk, which has whole sectors.
        let mut kubeconfig = fs::read(lab.kubeconfig_of_kubelet(name)).unwrap();
        kubeconfig.resize(kubeconfig.len().next_multiple_of(SECTOR), b'\n');
        fs::write(file("config"), kubeconfig).unwrap();

        let mut args = format!(
            "-accel tcg -machine q35 -cpu qemu64 -smp 2 -m 1024 -nodefaults -display none -serial stdio
             -qmp 'unix:{monitor},server=on,wait=off' -kernel '{kernel}' -initrd '{initramfs}'
             -append 'console=ttyS0 quiet {FOR_SPEED} panic=-1 name={name} number={number}' -no-reboot
             -drive 'file={root},format=raw,if=virtio,cache=unsafe'
             -drive 'file={images},format=raw,if=virtio,readonly=on'
             -drive 'file={config},format=raw,if=virtio,readonly=on'
             -netdev tap,id=net,ifname={tap},script=no,downscript=no
             -device virtio-net-pci,netdev=net,mac=52:54:00:00:00:{number:02},romfile= -device virtio-scsi-pci",
            monitor = file("qmp").display(),
            kernel = guest.file("kernel").display(),
            initramfs = guest.file("initramfs").display(),
            root = file("img").display(),
            images = images.display(),
            config = file("config").display(),
        );
        for Disk { name, image, wwn } in disks {
            args +=
                &format!(" -drive 'file={},format=raw,if=none,id={name},file.locking=off'", image.display());
            args += &format!(" -device scsi-hd,drive={name},share-rw=on,wwn=0x{wwn}");
        }
        let qemu = lab.spawn(on_path("qemu-system-x86_64").unwrap(), &args, Path::new(""));
        Machine { name, monitor: Monitor(file("qmp")), tap, qemu: Arc::new(qemu.into()) }
    }

    pub fn cut_power(&self) {
        self.qemu.lock().unwrap().stop();
    }

    pub fn switch_on(&self) {
        self.qemu.lock().unwrap().restart();
    }

    /// A smart plug in its power cable, which listens on `host`.
    pub fn plug(&self, host: Ipv4Addr) -> Plug {
        let qemu = self.qemu.clone();
        Plug::new(
            host.into(),
            move |on| if on { qemu.lock().unwrap().restart() } else { qemu.lock().unwrap().stop() },
        )
    }

    /// It runs on, and keeps its disks.
    pub fn cut_network(&self) {
        ip(&format!("link set {} nomaster", self.tap));
    }

    pub fn restore_network(&self) {
        ip(&format!("link set {} master {BRIDGE}", self.tap));
    }

    /// Panics with the end of its console if it has stopped by itself.
    pub fn assert_running(&self) {
        let mut qemu = self.qemu.lock().unwrap();
        let console = qemu.logs();
        let tail = &console[console.floor_char_boundary(console.len().saturating_sub(4000))..];
        assert!(qemu.is_running(), "{} has stopped:\n{tail}", self.name);
    }
}

impl Monitor {
    /// How many writes each disk has had since the machine was switched on. It fails while the machine is off.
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
