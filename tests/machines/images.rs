//! Packs the images that the guests run, with no container engine.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use outlive_lab::{Lab, cargo, eventually, on_path};
use serde_json::{Value, json};

use crate::guest::Guest;
use crate::real_site::programs::{IMAGES, Programs};
use crate::shell::{run, run_in, write};

const BINARIES: [&str; 3] = ["outlive", "outlive-certs", "outlive-watchdog"];

/// An emulated CPU computes each layer's checksum twice.
const IMPORT_PATIENCE: Duration = Duration::from_secs(900);

/// A guest has busybox, and one of these sets of images.
#[derive(Clone, Copy)]
pub enum Images {
    Outlive,
    RealSite,
}

impl Images {
    /// Builds or downloads the images' files, which can need the network.
    pub fn prepare(self) {
        match self {
            Images::Outlive => build_static_binaries(),
            Images::RealSite => drop(Programs::cached()),
        }
    }
}

fn static_binary(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("static-{name}"))
}

/// Makes debug builds. The flags reach the last crate alone, so the libraries are not built again.
fn build_static_binaries() {
    for name in BINARIES {
        let package = if name == "outlive-certs" { "outlive-certs" } else { "outlive" };
        let mut command = cargo();
        command.args(["rustc", "--quiet", "--locked", "--package", package, "--bin", name, "--"]);
        command.args(["-Ctarget-feature=+crt-static", "-Cstrip=symbols"]);
        run(&mut command);
        fs::copy(Path::new(env!("CARGO_BIN_EXE_outlive")).with_file_name(name), static_binary(name)).unwrap();
    }
}

/// Returns the guest's root disk, with the images imported. That takes a guest minutes, so the tests share the result.
pub fn root_with_images(lab: &Lab, guest: &Guest, images: Images) -> PathBuf {
    let mut contents = DefaultHasher::new();
    (include_str!("images.rs"), guest.file("root.img")).hash(&mut contents);
    let folder = match images {
        Images::Outlive => {
            BINARIES.map(|name| fs::read(static_binary(name)).unwrap()).hash(&mut contents);
            "root-with-images"
        }
        Images::RealSite => {
            IMAGES.map(|name| Programs::cached().folder(name)).hash(&mut contents);
            "root-of-real-site"
        }
    };
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder);
    let root = folder.join(format!("{:016x}.img", contents.finish()));
    if !root.exists() {
        // This removes the disk of an earlier build.
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        let unfinished = folder.join("unfinished.img");
        run(Command::new("cp").arg("--sparse=always").arg(guest.file("root.img")).arg(&unfinished));
        import(lab, guest, &unfinished, images);
        fs::rename(unfinished, &root).unwrap();
    }
    root
}

fn import(lab: &Lab, guest: &Guest, root: &Path, images: Images) {
    let args = format!(
        "{} -no-reboot -drive 'file={},format=raw,if=virtio,readonly=on'",
        guest.qemu_args(root, "job=import"),
        pack(lab.folder(), guest, images).display()
    );
    let mut qemu = lab.spawn(on_path("qemu-system-x86_64").unwrap(), &args, Path::new(""));
    eventually("a guest has imported the images", IMPORT_PATIENCE, || !qemu.is_running());
    assert!(qemu.logs().contains("lab: imported"), "the import failed:\n{}", qemu.logs());
}

/// Returns an archive as `docker save` writes it.
fn pack(folder: &Path, guest: &Guest, images: Images) -> PathBuf {
    let work = folder.join("images");
    fs::create_dir_all(work.join("archive")).unwrap();
    let busybox = work.join("busybox");
    fs::create_dir_all(busybox.join("bin")).unwrap();
    fs::copy(guest.file("busybox"), busybox.join("bin/busybox")).unwrap();
    for applet in ["sh", "sleep"] {
        symlink("busybox", busybox.join("bin").join(applet)).unwrap();
    }
    let archive = work.join("archive");
    let sleeps = json!({"Entrypoint": ["/bin/sleep", "2147483647"]});
    let mut manifest = vec![image(&archive, &busybox, "busybox", "lab", sleeps)];
    match images {
        Images::Outlive => {
            let outlive = work.join("outlive");
            fs::create_dir_all(&outlive).unwrap();
            for name in BINARIES {
                fs::copy(static_binary(name), outlive.join(name)).unwrap();
            }
            // The Dockerfile sets the same.
            let config = json!({"User": "65532:65532", "Entrypoint": ["/outlive"]});
            manifest.push(image(&archive, &outlive, "outlive", env!("CARGO_PKG_VERSION"), config));
        }
        Images::RealSite => {
            let programs = Programs::cached();
            manifest
                .extend(IMAGES.map(|name| image(&archive, &programs.folder(name), name, "lab", json!({}))));
        }
    }
    write(archive.join("manifest.json"), json!(manifest).to_string());
    run_in(&work, "tar -cf all.tar -C archive .");
    work.join("all.tar")
}

/// Makes one layer of the folder `files` in the folder `work`, and returns the image's entry in the manifest.
fn image(work: &Path, files: &Path, name: &str, tag: &str, config: Value) -> Value {
    let layer = work.join(format!("{name}.tar"));
    run(Command::new("tar").arg("-cf").arg(layer).args(["--mode=755", "."]).current_dir(files));
    let checksum = run_in(work, &format!("sha256sum {name}.tar"));
    let layer = format!("sha256:{}", checksum.split(' ').next().unwrap());
    let rootfs = json!({"type": "layers", "diff_ids": [layer]});
    let config = json!({"architecture": "amd64", "os": "linux", "config": config, "rootfs": rootfs});
    write(work.join(format!("{name}.json")), config.to_string());
    json!({
        "Config": format!("{name}.json"),
        "RepoTags": [format!("docker.io/library/{name}:{tag}")],
        "Layers": [format!("{name}.tar")],
    })
}
