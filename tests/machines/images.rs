//! Packs the two images that the guests run, with no container engine: outlive's own, and busybox.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use outlive_lab::{Lab, cargo, eventually, on_path};
use serde_json::{Value, json};

use crate::guest::Guest;
use crate::shell::{run, run_in, write};
use crate::site::PATIENCE;

const BINARIES: [&str; 3] = ["outlive", "outlive-certs", "outlive-watchdog"];

fn static_binary(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("static-{name}"))
}

/// Makes debug builds. The flags reach the last crate alone, so the libraries are not built again.
pub fn build_static_binaries() {
    for name in BINARIES {
        let package = if name == "outlive-certs" { "outlive-certs" } else { "outlive" };
        let mut command = cargo();
        command.args(["rustc", "--quiet", "--locked", "--package", package, "--bin", name, "--"]);
        command.args(["-Ctarget-feature=+crt-static", "-Cstrip=symbols"]);
        run(&mut command);
        fs::copy(Path::new(env!("CARGO_BIN_EXE_outlive")).with_file_name(name), static_binary(name)).unwrap();
    }
}

/// Returns the guest's root disk, with both images imported. That takes a guest a minute, so the tests share the result.
pub fn root_with_images(lab: &Lab, guest: &Guest) -> PathBuf {
    let mut contents = DefaultHasher::new();
    let binaries = BINARIES.map(|name| fs::read(static_binary(name)).unwrap());
    (include_str!("images.rs"), guest.file("root.img"), binaries).hash(&mut contents);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("root-with-images");
    let root = folder.join(format!("{:016x}.img", contents.finish()));
    if !root.exists() {
        // This removes the disk of an earlier build.
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        let unfinished = folder.join("unfinished.img");
        run(Command::new("cp").arg("--sparse=always").arg(guest.file("root.img")).arg(&unfinished));
        import(lab, guest, &unfinished);
        fs::rename(unfinished, &root).unwrap();
    }
    root
}

fn import(lab: &Lab, guest: &Guest, root: &Path) {
    let args = format!(
        "{} -no-reboot -drive 'file={},format=raw,if=virtio,readonly=on'",
        guest.qemu_args(root, "job=import"),
        pack(lab.folder(), guest).display()
    );
    let mut qemu = lab.spawn(on_path("qemu-system-x86_64").unwrap(), &args, Path::new(""));
    eventually("a guest has imported the images", PATIENCE, || !qemu.is_running());
    assert!(qemu.logs().contains("lab: imported"), "the import failed:\n{}", qemu.logs());
}

/// Returns an archive as `docker save` writes it.
fn pack(folder: &Path, guest: &Guest) -> PathBuf {
    let work = folder.join("images");
    fs::create_dir_all(work.join("outlive")).unwrap();
    for name in BINARIES {
        fs::copy(static_binary(name), work.join("outlive").join(name)).unwrap();
    }
    fs::create_dir_all(work.join("busybox/bin")).unwrap();
    fs::copy(guest.file("busybox"), work.join("busybox/bin/busybox")).unwrap();
    for applet in ["sh", "sleep"] {
        symlink("busybox", work.join("busybox/bin").join(applet)).unwrap();
    }
    // The Dockerfile sets the same.
    let outlive = json!({"User": "65532:65532", "Entrypoint": ["/outlive"]});
    let busybox = json!({"Entrypoint": ["/bin/sleep", "2147483647"]});
    let manifest = [
        image(&work, "outlive", env!("CARGO_PKG_VERSION"), outlive),
        image(&work, "busybox", "lab", busybox),
    ];
    write(work.join("manifest.json"), json!(manifest).to_string());
    run_in(&work, "tar -cf all.tar manifest.json outlive.json outlive.tar busybox.json busybox.tar");
    work.join("all.tar")
}

/// Makes one layer of the folder `name`, and returns the image's entry in the manifest.
fn image(work: &Path, name: &str, tag: &str, config: Value) -> Value {
    run_in(work, &format!("tar -cf {name}.tar --mode=755 -C {name} ."));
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
