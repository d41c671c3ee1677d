//! Builds the files of the real site's images, and an empty database, once.

use std::fs;
use std::os::unix::fs::{chown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::packages::{built_once, install_conda, unpack_debian};
use crate::shell::{run, run_in, write};

pub const IMAGES: [&str; 4] = ["postgres", "kube-proxy", "coredns", "traefik"];
pub const POSTGRES_BIN: &str = "/usr/lib/postgresql/15/bin";
/// The Service `kube-dns` has this address in `workloads/real-site/coredns.yaml`.
const CLUSTER_DNS: &str = "10.96.0.10";
const POSTGRES_USER: u32 = 999;

const POSTGRES: &str = "postgresql-15 postgresql-client-15 libpq5 busybox-static libc6 libgcc-s1 libstdc++6 \
    libzstd1 liblz4-1 liblzma5 zlib1g libxml2 libicu72 libssl3 libreadline8 libtinfo6 libpam0g libaudit1 libcap-ng0 \
    libsystemd0 libcap2 libgcrypt20 libgpg-error0 libgssapi-krb5-2 libkrb5-3 libk5crypto3 libkrb5support0 libcom-err2 \
    libkeyutils1 libldap-2.5-0 libsasl2-2 libgnutls30 libp11-kit0 libidn2-0 libunistring2 libtasn1-6 libnettle8 \
    libhogweed6 libgmp10 libffi8";
const IPTABLES: &str = "iptables libxtables12 libip4tc2 libip6tc2 libc6";
/// No Pod reads these, and an emulated guest is slow to import them.
const UNUSED: &str = "usr/share/doc usr/share/man usr/share/locale usr/share/postgresql/15/man \
    usr/lib/postgresql/15/lib/bitcode usr/lib/x86_64-linux-gnu/gconv";

/// This folder holds a folder for each of [`IMAGES`], and `database`.
pub struct Programs(PathBuf);

impl Programs {
    pub fn cached() -> Programs {
        let version = outlive_lab::kubernetes_version();
        Programs(built_once("real-site", (include_str!("programs.rs"), &version), |work| {
            build(work, &version)
        }))
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Runs a program of PostgreSQL's image on the host. There it knows no name server but the cluster's.
    pub fn client(&self, program: &str) -> Command {
        let mut command = Command::new("chroot");
        command.arg(self.folder("postgres")).arg(program).env("LC_ALL", "C");
        command
    }
}

fn build(work: &Path, version: &str) {
    for (image, packages) in
        [("out/postgres", POSTGRES), ("out/kube-proxy", IPTABLES), ("out/traefik", "libc6")]
    {
        unpack_debian(work, packages, image);
        run_in(&work.join(image), &format!("rm -rf {UNUSED}"));
    }
    for name in ["iptables", "iptables-save", "iptables-restore"] {
        symlink("xtables-legacy-multi", work.join("out/kube-proxy/usr/sbin").join(name)).unwrap();
    }
    fs::create_dir(work.join("out/kube-proxy/run")).unwrap();

    let conda = install_conda(work, &format!("kubernetes-node={version} coredns=1.8.4 traefik=3.7.1"));
    for name in ["kube-proxy", "coredns", "traefik"] {
        let image = work.join("out").join(name);
        fs::create_dir_all(&image).unwrap();
        run(Command::new("strip").arg("-o").arg(image.join(name)).arg(conda.join(name)));
    }

    let postgres = work.join("out/postgres");
    symlink("busybox", postgres.join("bin/sh")).unwrap();
    write(postgres.join("etc/passwd"), format!("postgres:x:{POSTGRES_USER}:{POSTGRES_USER}::/:/bin/sh\n"));
    write(
        postgres.join("etc/resolv.conf"),
        format!("nameserver {CLUSTER_DNS}\noptions timeout:2 attempts:1\n"),
    );
    create_database(&postgres, &work.join("out/database"));
}

/// Runs `initdb` on the host, since an emulated guest would take minutes.
fn create_database(image: &Path, database: &Path) {
    fs::create_dir(image.join("data")).unwrap();
    chown(image.join("data"), Some(POSTGRES_USER), Some(POSTGRES_USER)).unwrap();
    // initdb sends output to this path, and a plain file serves.
    write(image.join("dev/null"), "");
    chown(image.join("dev/null"), Some(POSTGRES_USER), None).unwrap();
    let initdb = format!("{POSTGRES_BIN}/initdb --pgdata /data/postgres --no-locale --auth trust --no-sync");
    run_in(image, &format!("env TZ=GMT chroot --userspec {POSTGRES_USER}:{POSTGRES_USER} . {initdb}"));
    fs::write(image.join("data/postgres/pg_hba.conf"), "host all postgres 10.0.0.0/8 trust\n").unwrap();
    fs::remove_file(image.join("dev/null")).unwrap();
    fs::rename(image.join("data"), database).unwrap();
}
