//! Installs the programs from their projects' releases, checking each against its published SHA-256.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::{KUBERNETES, run};

const ETCD: &str = "v3.5.21";
const HELM: &str = "v3.19.0";

pub(super) struct DownloadUrls<'a> {
    kubernetes: &'a str,
    etcd: &'a str,
    helm: &'a str,
}

pub(super) const OFFICIAL: DownloadUrls = DownloadUrls {
    kubernetes: "https://dl.k8s.io/release",
    etcd: "https://github.com/etcd-io/etcd/releases/download",
    helm: "https://get.helm.sh",
};

pub(super) fn install(urls: &DownloadUrls, version: &str, bin: &Path) -> Result<()> {
    let arch = architecture()?;
    fs::create_dir_all(bin)?;
    for name in KUBERNETES {
        let url = format!("{}/v{version}/bin/linux/{arch}/{name}", urls.kubernetes);
        download(&url, &format!("{url}.sha256"), &bin.join(name))?;
        fs::set_permissions(bin.join(name), Permissions::from_mode(0o755))?;
    }
    let (release, folder) = (format!("{}/{ETCD}", urls.etcd), format!("etcd-{ETCD}-linux-{arch}"));
    let url = format!("{release}/{folder}.tar.gz");
    unpack(&url, &format!("{release}/SHA256SUMS"), &format!("{folder}/etcd"), bin)?;
    let url = format!("{}/helm-{HELM}-linux-{arch}.tar.gz", urls.helm);
    unpack(&url, &format!("{url}.sha256sum"), &format!("linux-{arch}/helm"), bin)
}

fn architecture() -> Result<&'static str> {
    match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => Ok("amd64"),
        ("linux", "aarch64") => Ok("arm64"),
        (os, arch) => bail!("the lab runs on Linux on amd64 or arm64, not {os} on {arch}"),
    }
}

fn unpack(url: &str, sums_url: &str, member: &str, bin: &Path) -> Result<()> {
    let archive = tempfile::NamedTempFile::new_in(bin)?;
    download(url, sums_url, archive.path())?;
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(archive.path()).arg("-C").arg(bin);
    run(tar.args(["--no-same-owner", "--strip-components=1", member])).map(drop)
}

fn download(url: &str, sums_url: &str, file: &Path) -> Result<()> {
    let name = url.rsplit('/').next().unwrap_or(url);
    let sums = run(&mut curl(sums_url))?;
    let expected = checksum(&sums, name).with_context(|| format!("{sums_url} does not list {name}"))?;
    run(curl(url).arg("--output").arg(file))?;
    let mut hash = Sha256::new();
    std::io::copy(&mut File::open(file)?, &mut hash)?;
    let actual = format!("{:x}", hash.finalize());
    ensure!(actual == expected, "{url} has the checksum {actual}, but {expected} is published");
    Ok(())
}

/// Reads a lone checksum, or the lines that `sha256sum` prints.
fn checksum<'a>(sums: &'a str, name: &str) -> Option<&'a str> {
    sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next()?;
        words.next().is_none_or(|file| file.trim_start_matches('*') == name).then_some(sum)
    })
}

fn curl(url: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--silent", "--show-error", "--location", "--proto-redir", "=https"]);
    curl.args(["--connect-timeout", "20", "--speed-time", "60", "--noproxy", "127.0.0.1", url]);
    curl
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    type Files = HashMap<String, Vec<u8>>;

    fn archive(member: &str) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join(member);
        fs::create_dir(file.parent().unwrap()).unwrap();
        fs::write(file, member).unwrap();
        Command::new("tar").current_dir(&folder).args(["-czf", "-", member]).output().unwrap().stdout
    }

    fn published() -> Files {
        let arch = architecture().unwrap();
        let sum = |bytes: &[u8]| format!("{:x}", Sha256::digest(bytes));
        let mut files = Files::new();
        for name in KUBERNETES {
            let path = format!("/v1.2.3/bin/linux/{arch}/{name}");
            files.insert(format!("{path}.sha256"), sum(name.as_bytes()).into());
            files.insert(path, name.into());
        }
        let name = format!("etcd-{ETCD}-linux-{arch}");
        let etcd = archive(&format!("{name}/etcd"));
        let sums = format!("{}  other.zip\n{}  {name}.tar.gz\n", sum(b"other"), sum(&etcd));
        files.insert(format!("/{ETCD}/SHA256SUMS"), sums.into());
        files.insert(format!("/{ETCD}/{name}.tar.gz"), etcd);
        let name = format!("helm-{HELM}-linux-{arch}.tar.gz");
        let helm = archive(&format!("linux-{arch}/helm"));
        files.insert(format!("/{name}.sha256sum"), format!("{}  {name}\n", sum(&helm)).into());
        files.insert(format!("/{name}"), helm);
        files
    }

    fn install_from(files: Files, bin: &Path) -> Result<()> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let site = format!("http://{}", listener.local_addr()?);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let file = files.get(head[0].split(' ').nth(1).unwrap());
                write!(stream, "HTTP/1.0 {} -\r\n\r\n", if file.is_some() { 200 } else { 404 }).unwrap();
                stream.write_all(file.map_or(&[], Vec::as_slice)).unwrap();
            }
        });
        install(&DownloadUrls { kubernetes: &site, etcd: &site, helm: &site }, "1.2.3", bin)
    }

    #[test]
    fn every_program_is_fetched_and_unpacked() {
        let bin = tempfile::tempdir().unwrap();
        install_from(published(), bin.path()).unwrap();
        super::super::check(bin.path()).unwrap();
        assert_eq!(fs::metadata(bin.path().join("kubectl")).unwrap().permissions().mode() & 0o111, 0o111);
    }

    #[test]
    fn a_damaged_download_is_refused() {
        for name in ["/kubectl", "/etcd-", "/helm-"] {
            let mut files = published();
            let mut downloads = files.iter_mut().filter(|(path, _)| !path.contains(".sha256"));
            downloads.find(|(path, _)| path.contains(name)).unwrap().1.push(0);
            let error = install_from(files, tempfile::tempdir().unwrap().path()).unwrap_err().to_string();
            assert!(error.contains(name) && error.contains("has the checksum"), "{error}");
        }
    }

    #[test]
    fn a_download_without_a_checksum_is_refused() {
        let mut files = published();
        files.insert(format!("/{ETCD}/SHA256SUMS"), "0000  other.zip\n".into());
        let error = install_from(files, tempfile::tempdir().unwrap().path()).unwrap_err().to_string();
        assert!(error.contains("does not list etcd-"), "{error}");
    }
}
