//! Makes a disk that every machine can mount and nothing fences, and reads the records on it from the host.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::shell::run;

const BLANK_SIZE: u64 = 32 << 20;
const FILLED_SIZE: u64 = 256 << 20;

pub struct Disk {
    /// The disk's PersistentVolume and its claim have this name too.
    pub name: &'static str,
    pub image: PathBuf,
    pub wwn: String,
}

/// A record is one line that the workload has written and synced. Its number follows the last one on the disk.
#[derive(Debug, Clone, PartialEq)]
pub struct DiskRecord {
    pub number: usize,
    pub machine: String,
}

impl Disk {
    /// The disk is blank, and the first kubelet to mount it formats it.
    pub fn blank(folder: &Path, name: &'static str, number: usize) -> Disk {
        let image = folder.join(format!("{name}.disk"));
        File::create(&image).unwrap().set_len(BLANK_SIZE).unwrap();
        Disk { name, image, wwn: format!("5{number:015}") }
    }

    /// The disk has a file system that holds the contents of the folder `files`.
    pub fn filled(folder: &Path, name: &'static str, number: usize, files: &Path) -> Disk {
        let disk = Disk::blank(folder, name, number);
        File::create(&disk.image).unwrap().set_len(FILLED_SIZE).unwrap();
        run(Command::new("mkfs.ext4").args(["-q", "-b", "4096", "-d"]).arg(files).arg(&disk.image));
        disk
    }

    /// Returns a ReadWriteOnce volume and its claim.
    pub fn objects(&self) -> Value {
        let metadata = json!({"name": self.name});
        let size = json!({"storage": self.image.metadata().unwrap().len().to_string()});
        let modes = ["ReadWriteOnce"];
        let fc = json!({"wwids": [format!("3{}", self.wwn)], "fsType": "ext4"});
        let volume = json!({"accessModes": modes, "capacity": size, "storageClassName": "", "fc": fc});
        let claim = json!({"accessModes": modes, "resources": {"requests": size}, "storageClassName": "", "volumeName": self.name});
        json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": volume},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim},
        ]})
    }

    /// Reads a copy, after replaying its journal. While a machine writes, the copy can be torn: ask again.
    pub fn records(&self) -> Vec<DiskRecord> {
        let copy = self.image.with_extension("copy");
        fs::copy(&self.image, &copy).unwrap();
        // The exit status is ignored, because e2fsck also fails after it replays a journal, and on a blank disk.
        Command::new("e2fsck").args(["-y", "-E", "journal_only"]).arg(&copy).output().unwrap();
        let text = run(Command::new("debugfs").args(["-R", "cat /records"]).arg(&copy));
        let record = |line: &str| {
            let (number, machine) = line.split_once(' ')?;
            Some(DiskRecord { number: number.parse().ok()?, machine: machine.into() })
        };
        text.lines().map_while(record).collect()
    }
}

/// Says what is wrong unless `now` holds all of `earlier`, and is numbered without a gap or a repeat.
pub fn check_whole(earlier: &[DiskRecord], now: &[DiskRecord]) -> Result<(), String> {
    if let Some((_, lost)) = earlier.iter().enumerate().find(|(at, record)| now.get(*at) != Some(record)) {
        return Err(format!("{lost:?} is lost"));
    }
    match now.iter().zip(1..).find(|(record, expected)| record.number != *expected) {
        Some((record, expected)) => Err(format!("{record:?} stands in the place of number {expected}")),
        None => Ok(()),
    }
}

#[test]
fn a_lost_a_replaced_and_a_skipped_record_are_each_seen() {
    let records = |list: &[(usize, &str)]| -> Vec<_> {
        list.iter().map(|&(number, machine)| DiskRecord { number, machine: machine.into() }).collect()
    };
    let is_whole =
        |now: &[(usize, &str)]| check_whole(&records(&[(1, "a"), (2, "a")]), &records(now)).is_ok();
    assert!(is_whole(&[(1, "a"), (2, "a"), (3, "b")]));
    assert!(!is_whole(&[(1, "a")]));
    assert!(!is_whole(&[(1, "b"), (2, "b"), (3, "b")]));
    assert!(!is_whole(&[(1, "a"), (2, "a"), (4, "b")]));
}
