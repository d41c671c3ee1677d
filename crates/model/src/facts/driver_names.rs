//! Guesses from the name of a driver, a provisioner or a StorageClass what its volumes are like.

const DISK_FILE_SYSTEMS: [&str; 10] =
    ["btrfs", "exfat", "ext2", "ext3", "ext4", "f2fs", "ntfs", "vfat", "xfs", "zfs"];
const DISK_PROTOCOLS: [&str; 5] = ["fc", "iscsi", "nvme", "nvmeof", "rbd"];
const FILE_PROTOCOLS: [&str; 8] = ["cephfs", "cifs", "efs", "glusterfs", "juicefs", "nfs", "s3", "smb"];

/// The driver's name counts too. A driver for disks formats ext4 when no type is given, and some provisioners write
/// ext4 on every volume, even on a file share.
pub fn is_disk_file_system(driver: &str, fs_type: &str) -> bool {
    if fs_type.is_empty() {
        return names_a_protocol(driver, &DISK_PROTOCOLS);
    }
    DISK_FILE_SYSTEMS.iter().any(|known| known.eq_ignore_ascii_case(fs_type)) && !is_named_as_a_share(driver)
}

fn names_a_protocol(name: &str, protocols: &[&str]) -> bool {
    name.split(['.', '-', '/']).any(|word| protocols.contains(&word))
}

/// Returns whether the name of a driver, a provisioner or a class contains a file server's protocol, as `nfs-client`
/// does.
pub fn is_named_as_a_share(name: &str) -> bool {
    names_a_protocol(name, &FILE_PROTOCOLS)
}

/// Each installation gives these provisioners its own name, which usually contains one of these words.
const NODE_BOUND_WORDS: [&str; 3] = ["local-path", "local-hostpath", "zfs-local"];
const NODE_BOUND_PROVISIONERS: [&str; 10] = [
    "rawfile.csi.openebs.io",
    "openebs.io/local",
    "local.csi.openebs.io",
    "zfs.csi.openebs.io",
    "topolvm.io",
    "topolvm.cybozu.com",
    "microk8s.io/hostpath",
    "hostpath.csi.k8s.io",
    "kubevirt.io.hostpath-provisioner",
    "directpv-min-io",
];

pub fn is_a_node_local_provisioner(name: &str) -> bool {
    NODE_BOUND_WORDS.iter().any(|word| name.contains(word)) || NODE_BOUND_PROVISIONERS.contains(&name)
}

/// Guesses from its name whether an unknown class is node-local. The names come from the provisioners' charts and
/// manuals.
pub fn is_named_as_node_bound(class: &str) -> bool {
    const NAMES: [&str; 10] = [
        "local-path",
        "local-hostpath",
        "local-storage",
        "microk8s-hostpath",
        "openebs-hostpath",
        "openebs-device",
        "openebs-lvm",
        "openebs-zfs",
        "topolvm-provisioner",
        "directpv-min-io",
    ];
    NAMES.iter().any(|name| class.starts_with(name))
}
