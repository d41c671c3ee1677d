//! Builds the guest from Debian's and conda-forge's packages, once.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::packages::{built_once, install_conda, unpack_debian};
use crate::shell::{run, run_in, write};

const PACKAGES: &str = "busybox-static containerd crun containernetworking-plugins mount util-linux e2fsprogs \
    libc6 libgcc-s1 libseccomp2 libyajl2 libcap2 libsystemd0 libgcrypt20 libgpg-error0 liblzma5 libzstd1 liblz4-1 \
    libmount1 libblkid1 libselinux1 libpcre2-8-0 libsmartcols1 libuuid1 libext2fs2 libcom-err2";
/// kube-proxy needs the modules from `iptable_filter` on.
const MODULES: &str = "virtio_pci virtio_blk virtio_net virtio_scsi sd_mod crc32c_generic ext4 overlay veth i6300esb \
    iptable_filter iptable_nat iptable_mangle ipt_REJECT nf_conntrack_netlink xt_addrtype xt_comment xt_conntrack \
    xt_mark xt_MASQUERADE xt_nat xt_nfacct xt_statistic xt_tcpudp";
const EARLY_INIT: &str = include_str!("guest/initramfs.sh");
const FILES: [(&str, &str); 3] = [
    ("init", include_str!("guest/init.sh")),
    ("etc/containerd/config.toml", include_str!("guest/containerd.toml")),
    ("etc/kubelet.yaml", include_str!("guest/kubelet.yaml")),
];

/// QEMU translates code again for each address that it runs at, and other clocks than the TSC are slow to emulate.
const FOR_SPEED: &str = "norandmaps tsc=reliable mitigations=off init_on_alloc=0 apparmor=0 audit=0";

/// This folder holds `kernel`, `initramfs`, `root.img` and `busybox`.
pub struct Guest(PathBuf);

impl Guest {
    pub fn cached() -> Guest {
        let version = outlive_lab::kubernetes_version();
        let recipe = (include_str!("guest.rs"), EARLY_INIT, FILES, &version);
        Guest(built_once("guest", recipe, |work| build(work, &version)))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Returns QEMU's arguments to boot the guest from the disk `root`. The guest's init receives `variables`.
    pub fn qemu_args(&self, root: &Path, variables: &str) -> String {
        // On a busy host the kernel's check of its timer fails, and it then panics.
        format!(
            "-accel tcg -machine q35 -cpu qemu64 -smp 2 -m 1024 -nodefaults -display none -serial stdio
             -kernel '{kernel}' -initrd '{initramfs}'
             -append 'console=ttyS0 quiet {FOR_SPEED} no_timer_check panic=-1 {variables}'
             -drive 'file={root},format=raw,if=virtio,cache=unsafe'",
            kernel = self.file("kernel").display(),
            initramfs = self.file("initramfs").display(),
            root = root.display(),
        )
    }
}

fn build(work: &Path, version: &str) {
    let depends = run_in(work, "apt-cache depends linux-image-amd64");
    let kernel = depends.split_whitespace().skip_while(|word| *word != "Depends:").nth(1);
    let kernel = kernel.expect("apt knows no kernel; run apt-get update");
    unpack_debian(work, kernel, "kernel");
    unpack_debian(work, PACKAGES, "root");
    let release = kernel.trim_start_matches("linux-image-");
    fs::copy(work.join(format!("kernel/boot/vmlinuz-{release}")), work.join("out/kernel")).unwrap();
    fs::copy(work.join("root/bin/busybox"), work.join("out/busybox")).unwrap();
    build_initramfs(work, release);
    build_root(work, version);
}

fn build_initramfs(work: &Path, release: &str) {
    let busybox = work.join("out/busybox");
    run(Command::new(&busybox).args(["depmod", "-b", "kernel", release]).current_dir(work));
    let modules = Path::new("lib/modules").join(release);
    let dependencies = fs::read_to_string(work.join("kernel").join(&modules).join("modules.dep")).unwrap();
    let mut needed = BTreeSet::from(["modules.dep"]);
    for name in MODULES.split_whitespace() {
        // Each line names a module's file, and then all the files that it needs.
        let line = dependencies.lines().find(|line| line.contains(&format!("/{name}.ko:")));
        needed.extend(line.unwrap_or_else(|| panic!("the kernel has no module {name}")).split([':', ' ']));
    }
    let root = work.join("initramfs");
    for file in needed.into_iter().filter(|file| !file.is_empty()) {
        write(
            root.join(&modules).join(file),
            fs::read(work.join("kernel").join(&modules).join(file)).unwrap(),
        );
    }
    write(root.join("modules"), MODULES.replace(' ', "\n") + "\n");
    write_program(root.join("init"), EARLY_INIT.as_bytes());
    write_program(root.join("bin/busybox"), &fs::read(&busybox).unwrap());
    symlink("busybox", root.join("bin/sh")).unwrap();
    let pack = "find . | ../out/busybox cpio -o -H newc >../out/initramfs";
    run(Command::new("sh").args(["-c", pack]).current_dir(&root));
}

fn build_root(work: &Path, version: &str) {
    let root = work.join("root");
    let conda = install_conda(work, &format!("kubernetes-node={version}"));
    fs::copy(conda.join("kubelet"), root.join("usr/bin/kubelet")).unwrap();
    for (path, text) in FILES {
        write_program(root.join(path), text.as_bytes());
    }
    write(root.join("etc/passwd"), "root:x:0:0::/root:/bin/sh\n");
    write(root.join("etc/group"), "root:x:0:\n");
    write(root.join("etc/hosts"), "127.0.0.1 localhost\n");
    write(root.join("etc/resolv.conf"), "");
    for folder in ["dev", "proc", "sys", "run", "tmp", "var/log", "busybox", "etc/cni/net.d"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    symlink("/run", root.join("var/run")).unwrap();
    symlink("busybox", root.join("bin/sh")).unwrap();
    run_in(work, "mkfs.ext4 -q -d root out/root.img 3G");
}

fn write_program(path: PathBuf, contents: &[u8]) {
    write(path.clone(), contents);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}
