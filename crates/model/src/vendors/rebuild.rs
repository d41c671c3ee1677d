//! Tells from a volume's replicas whether its storage system is restoring one of them.

use super::VolumeReplica;

#[derive(Debug, PartialEq)]
pub enum Rebuild<'a> {
    /// The replica on this node is being filled, or is next in line for that.
    Running { node: &'a str },
    /// The replica on this node has failed, and will be repaired or replaced.
    Waiting { node: &'a str },
}

/// Returns `None` if waiting would give the volume no more replicas. So a replica that no node has taken does not count.
pub fn rebuild_of(replicas: &[VolumeReplica], is_in_service: impl Fn(&str) -> bool) -> Option<Rebuild<'_>> {
    // A new volume has nothing to copy from.
    let source = replicas.iter().find(|replica| replica.is_healthy())?;
    let is_being_filled = |replica: &&VolumeReplica| !replica.was_healthy && !replica.has_failed;
    if let Some(replica) =
        replicas.iter().filter(is_being_filled).find(|replica| is_in_service(&replica.node))
    {
        return Some(Rebuild::Running { node: &replica.node });
    }
    // Only an attached volume is rebuilt.
    if !source.should_run {
        return None;
    }
    let failed: Vec<_> =
        replicas.iter().filter(|replica| replica.has_failed && replica.may_be_reused).collect();
    let last = failed
        .iter()
        .filter(|replica| is_in_service(&replica.node))
        .max_by_key(|replica| replica.failed_at)?;
    // A failed replica stays for up to days after a new one has taken its place.
    let first_failure = failed.iter().filter_map(|replica| replica.failed_at).min();
    let is_a_replacement = |replica: &&VolumeReplica| {
        replica.was_healthy
            && first_failure.zip(replica.created).is_some_and(|(failure, created)| created >= failure)
    };
    if replicas.iter().filter(is_a_replacement).count() >= failed.len() {
        return None;
    }
    Some(Rebuild::Waiting { node: &last.node })
}
