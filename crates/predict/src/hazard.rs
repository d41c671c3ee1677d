//! Why a replacement may do harm, or not work, on a node that takes it.

use outlive_model::cluster::{Pod, Pull};
use outlive_model::facts::HostUse;
use outlive_model::failover::Obstacles;
use outlive_model::text::quoted;

use super::cause::Cause;
use super::index::Index;
use super::outage::Outage;
use super::pod_forecast::{Ending, Outcome};
use super::remedy::Remedy;

/// `may_overlap` says that it can start while the old Pod still runs.
pub fn hazard(
    index: &Index,
    outage: &Outage,
    pod: &Pod,
    obstacles: &Obstacles,
    may_overlap: bool,
) -> Option<Ending> {
    let (cause, remedy) = if let Some(tie) = obstacles.host_ties.first() {
        let label = tie.label.clone();
        match tie.what {
            HostUse::Data => (Cause::HostData { label }, Remedy::MoveDataOrPin),
            HostUse::Device => (Cause::HostDevice { label }, Remedy::PinToDevice),
        }
    } else if let Some(mount) = obstacles.unfenced_mount().filter(|_| may_overlap) {
        (Cause::UnfencedVolume { label: mount.label.clone() }, Remedy::UseReadWriteOncePod)
    } else if let Some(cause) = few_copies(index, outage, pod) {
        (cause, Remedy::FindCopies)
    } else {
        (missing_image(index, outage, pod)?, Remedy::ProvideImage)
    };
    Some(Ending::new(Outcome::Unknown, cause, remedy))
}

fn few_copies(index: &Index, outage: &Outage, pod: &Pod) -> Option<Cause> {
    pod.spec().claim_names().find_map(|claim| {
        let volume = index.cluster.facts().claims.get(pod.namespace(), claim)?.volume.as_deref()?;
        let &copies =
            index.site.unplaced_copies.get(volume).filter(|&&copies| copies <= outage.deaths.len())?;
        Some(Cause::FewCopies { label: format!("claim {}", quoted(claim)), copies })
    })
}

/// The scheduler only prefers a node that has the image.
fn missing_image(index: &Index, outage: &Outage, pod: &Pod) -> Option<Cause> {
    let may_take_it = |&&node: &&usize| {
        outage.is_alive(index, node)
            && index.node(node).takes(&pod.spec().tolerations)
            && pod.selects(index.node(node))
    };
    let image = pod.images.iter().filter(|image| image.pull == Pull::Never).find(|image| {
        index
            .by_room
            .iter()
            .filter(may_take_it)
            .any(|&node| !index.cluster.machines[node].images.contains(&image.name))
    })?;
    Some(Cause::NeverPulled { image: image.name.to_string() })
}
