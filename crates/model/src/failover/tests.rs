use super::*;
use crate::testing::workloads_and_facts;

const DRIVERS: &str = "\
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: smb.csi.k8s.io}, spec: {attachRequired: false}}
---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: cephfs.csi.ceph.com}, spec: {attachRequired: true}}";
const WRITER: &str = "containers: [{volumeMounts: [{name: v}]}]";
const ONCE: &str = "ReadWriteOnce";

/// Returns the obstacles of a Deployment that mounts the claim `data`.
fn obstacles(objects: &[&str], pod: &str) -> FailoverObstacles {
    let deployment = format!(
        "{{apiVersion: apps/v1, kind: Deployment, spec: {{template: {{spec: {{{pod}, \
         volumes: [{{name: v, persistentVolumeClaim: {{claimName: data}}}}]}}}}}}}}"
    );
    let (workloads, facts) = workloads_and_facts(&[objects, &[&deployment]].concat().join("\n---\n"));
    FailoverObstacles::of(&workloads[0], &facts, &Table::default())
}

fn claim(mode: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data}}, spec: {{accessModes: [{mode}], {spec}}}}}"
    )
}

fn volume(spec: &str) -> String {
    format!("{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: pv}}, spec: {{{spec}}}}}")
}

fn class(provisioner: &str) -> String {
    format!(
        "{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: c}}, provisioner: {provisioner}}}"
    )
}

fn gets_a_second_writer(mode: &str, source: &str, pod: &str) -> bool {
    let objects = [DRIVERS, &claim(mode, "volumeName: pv"), &volume(source)];
    obstacles(&objects, pod).second_writer_mount().is_some()
}

#[test]
fn a_claim_for_one_node_that_nothing_attaches_gets_a_second_writer() {
    for source in [
        "nfs: {}",
        "nfs: {}, accessModes: [ReadWriteOnce, ReadWriteMany]",
        "cephfs: {}",
        "csi: {driver: smb.csi.k8s.io}",
        "csi: {driver: smb.csi.k8s.io}, volumeMode: Block",
        "csi: {driver: cephfs.csi.ceph.com}, accessModes: [ReadWriteOnce, ReadWriteMany]",
    ] {
        assert!(gets_a_second_writer(ONCE, source, WRITER), "{source}");
    }
}

#[test]
fn an_attached_volume_a_host_path_a_reader_and_a_claim_for_many_nodes_get_no_second_writer() {
    for source in ["csi: {driver: cephfs.csi.ceph.com}", "hostPath: {path: /var/log}", "local: {}"] {
        assert!(!gets_a_second_writer(ONCE, source, WRITER), "{source}");
    }
    assert!(!gets_a_second_writer(
        ONCE,
        "nfs: {}",
        "containers: [{volumeMounts: [{name: v, readOnly: true}]}]"
    ));
    assert!(!gets_a_second_writer("ReadWriteMany", "nfs: {}", WRITER));
}

#[test]
fn a_claim_for_one_pod_keeps_the_second_writer_away_only_with_a_grace_period() {
    let without_grace = format!("{WRITER}, terminationGracePeriodSeconds: 0");
    assert!(!gets_a_second_writer("ReadWriteOncePod", "csi: {driver: smb.csi.k8s.io}", WRITER));
    assert!(gets_a_second_writer("ReadWriteOncePod", "csi: {driver: smb.csi.k8s.io}", &without_grace));
}

#[test]
fn an_unbound_claim_is_unsafe_where_its_class_or_a_free_volume_may_be_a_share() {
    let is_unsafe = |mode: &str, class_name: &str, beside: &str| {
        let objects = [DRIVERS, &claim(mode, &format!("storageClassName: {class_name}")), beside];
        obstacles(&objects, WRITER).mounts[0].may_become_unsafe
    };
    for provisioner in [
        "smb.csi.k8s.io",
        "nfs.csi.k8s.io",
        "cluster.local/nfs-subdir-external-provisioner",
        "example.com/files",
    ] {
        assert!(is_unsafe(ONCE, "c", &class(provisioner)), "{provisioner}");
        assert!(!is_unsafe("ReadWriteMany", "c", &class(provisioner)), "{provisioner}");
    }
    for provisioner in
        ["driver.longhorn.io", "cephfs.csi.ceph.com", "kubernetes.io/aws-ebs", "rancher.io/local-path"]
    {
        assert!(!is_unsafe(ONCE, "c", &class(provisioner)), "{provisioner}");
    }
    let free_share = volume("nfs: {}, storageClassName: static");
    assert!(is_unsafe(ONCE, "static", &free_share));
    assert!(!is_unsafe(ONCE, "longhorn", &free_share));
    assert!(
        is_unsafe(ONCE, "nfs-client", &class("driver.longhorn.io")),
        "the name of an unknown class counts"
    );
}

#[test]
fn a_claim_that_is_not_known_is_unsafe_where_any_class_gives_shares() {
    let is_unsafe =
        |provisioner| obstacles(&[DRIVERS, &class(provisioner)], WRITER).mounts[0].may_become_unsafe;
    assert!(is_unsafe("smb.csi.k8s.io"));
    assert!(!is_unsafe("driver.longhorn.io"));
}
