//! What happens to one Pod of a dead node, up to the point where its replacement needs a place.

use std::collections::HashMap;

use super::index::Index;
use super::outage::{Death, FORCED_DETACH, Outage};
use super::scheduler::NoRoom;
use super::{Fate, Outcome};
use crate::model::ObjectKind;
use crate::model::cluster::{Controller, Full, Pod, Quota};
use crate::model::facts::Table;
use crate::model::failover::{Hold, HostTie, HostUse, Mount, Pin};
use crate::text::{count, quoted};

pub enum Verdict {
    Final(Fate),
    Replaced(Replacement),
}

pub struct Replacement {
    pub pod: usize,
    pub fate: Fate,
    /// When it can be scheduled; `None` for only once the node is released.
    pub due: Option<i64>,
    /// How long it then waits for its volumes; `None` for until the node is released.
    pub attach: Option<i64>,
    /// Why no node took it before the release.
    pub no_room: Option<NoRoom>,
    /// Why it may do harm, or not work, on a node that takes it; and the remedy.
    pub hazard: Option<(String, &'static str)>,
}

/// Judges the Pods of one outage, which draw on the same quotas and the same Jobs' retries.
pub struct Judge<'a> {
    index: &'a Index<'a>,
    outage: &'a Outage,
    quotas: HashMap<&'a str, Vec<Quota>>,
}

/// Go's durations overflow here, and the Pod is then evicted at once.
const OVERFLOW: i64 = i64::MAX / 1_000_000_000;

impl<'a> Judge<'a> {
    pub fn new(index: &'a Index<'a>, outage: &'a Outage) -> Self {
        Judge { index, outage, quotas: HashMap::new() }
    }

    pub fn verdict(&mut self, id: usize, death: &Death) -> Verdict {
        let pod = self.index.pod(id);
        let mut fate = Fate {
            outcome: Outcome::Unknown,
            seconds: None,
            margin_seconds: death.margin,
            tainted_at: death.tainted_at.filter(|_| self.outage.headless.is_none()),
            evicted_at: None,
            causes: Vec::new(),
            remedy: None,
        };
        let kind = pod.view.known_owner();
        if pod.view.is_mirror_pod() || kind == Some(ObjectKind::DaemonSet) {
            let cause =
                "it belongs to the node. It keeps showing Running: that is stale status, not a live Pod";
            return Verdict::Final(fate.ending(Outcome::PerNode, cause, ""));
        }
        self.evict(pod, death, &mut fate);
        let mounts = self.index.cluster.inventory.facts.mounts(&pod.view, &Table::default());
        let controller = match self.controller(pod, &mounts, fate.evicted_at.is_some()) {
            Ok(controller) => controller,
            Err((outcome, cause, remedy)) => return Verdict::Final(fate.ending(outcome, cause, remedy)),
        };
        let mut replacement =
            Replacement { pod: id, due: fate.evicted_at, attach: Some(0), no_room: None, hazard: None, fate };
        let checked = self
            .wait_for_owner(controller, &mut replacement)
            .and_then(|()| self.wait_for_quota(pod, &mut replacement));
        match checked.and_then(|()| wait_for_volumes(pod, &mounts, &mut replacement)) {
            Ok(()) => {
                let moves_by_itself = replacement.due.is_some() && replacement.attach.is_some();
                replacement.hazard = hazard(pod, &mounts, moves_by_itself);
                Verdict::Replaced(replacement)
            }
            Err((outcome, cause, remedy)) => Verdict::Final(replacement.fate.ending(outcome, cause, remedy)),
        }
    }

    fn evict(&self, pod: &Pod, death: &Death, fate: &mut Fate) {
        let taint = death.taint.short_name();
        let Some(tainted_at) = fate.tainted_at else {
            return fate.causes.extend(
                self.outage
                    .headless
                    .is_none()
                    .then(|| "too many nodes are down, so Kubernetes stops evicting".into()),
            );
        };
        let seconds = match death.taint.first_match(&pod.view.pod().tolerations) {
            None => Some(0),
            Some((_, entry)) => {
                entry.toleration_seconds.map(|seconds| if seconds > OVERFLOW { 0 } else { seconds.max(0) })
            }
        };
        fate.evicted_at =
            seconds.map(|seconds| tainted_at + seconds).or(pod.is_terminating().then_some(tainted_at));
        fate.because(match seconds {
            None => {
                format!("it tolerates {taint} for ever, so it is never evicted and keeps showing Running")
            }
            Some(0) => {
                format!("it does not tolerate {taint}, so it is evicted as soon as the node is tainted")
            }
            Some(seconds) => format!("it tolerates {taint} for {seconds} s, and is then evicted"),
        });
        if death.margin > 0 {
            fate.because(format!(
                "a zone's nodes are tainted one at a time, in no known order: ±{} s",
                death.margin
            ));
        }
    }

    /// The controller that would make a replacement with some hope of running.
    fn controller(&self, pod: &Pod, mounts: &[Mount], evicted: bool) -> Result<&'a Controller, Ending> {
        let Some(owner) = pod.view.meta.controller() else {
            let remedy = if pod.view.pod().runs_once() {
                "use a Job"
            } else {
                "use a Deployment: outlive fix converts the file"
            };
            return Err((Outcome::Lost, "it has no controller, so nothing recreates it".into(), remedy));
        };
        if let Some(what) = self.outage.headless {
            return Err((
                Outcome::Stranded,
                format!("{what} is down too, so nothing replaces it"),
                "run three control-plane nodes",
            ));
        }
        let title = format!("{} {}", owner.kind, quoted(&owner.name));
        if pod.view.known_owner().is_none() {
            return Err((
                Outcome::Unknown,
                format!("the operator behind {title} decides"),
                "see what that operator does on node loss",
            ));
        }
        let Some(controller) = self.index.cluster.controller(pod) else {
            return Err((
                Outcome::Unknown,
                format!("{title} was not read"),
                "include the controllers in the dump, or get the right to list them",
            ));
        };
        if !evicted && pod.outlasts_release() {
            let cause = "it tolerates every taint, so a release does not remove it either".into();
            return Err((
                Outcome::Stranded,
                cause,
                "replace the wildcard toleration with the keys that it needs",
            ));
        }
        let mut template = pod.view.clone();
        template.template.spec.node_name.clone_from(&controller.node_name);
        match Pin::of(&template, mounts).filter(|pin| pin.certain) {
            Some(pin) if pin.by_storage => {
                Err((Outcome::Stranded, pin.cause, "use networked storage; until then, bring the node back"))
            }
            Some(pin) if controller.node_name.is_empty() => {
                Err((Outcome::Stranded, pin.cause, "select a label that several nodes carry"))
            }
            Some(pin) => Err((
                Outcome::Stranded,
                pin.cause + ": each replacement is bound to it again",
                "remove nodeName, or scale it to 0 meanwhile",
            )),
            None => match pod.unmodelled.or(controller.gated.then_some("a scheduling gate")) {
                Some(what) => Err((Outcome::Unknown, format!("it uses {what}, which is not modelled"), "")),
                None => Ok(controller),
            },
        }
    }

    fn wait_for_owner(&self, controller: &Controller, replacement: &mut Replacement) -> Result<(), Ending> {
        let (pod, fate) = (self.index.pod(replacement.pod), &mut replacement.fate);
        let lingers = !pod.view.pod().vanishes_on_eviction();
        if controller.kind == ObjectKind::Job {
            return self.wait_for_job(controller, replacement);
        } else if controller.kind == ObjectKind::StatefulSet && lingers {
            fate.because(format!(
                "Pod {} stays Terminating, and a StatefulSet makes no second Pod of a name",
                pod.name()
            ));
            replacement.due = None;
        } else if controller.kind == ObjectKind::StatefulSet {
            fate.because(
                "with a grace period of 0 it is replaced unconfirmed; on a partition two copies run",
            );
        } else if lingers
            && controller.replicas == 0
            && self.index.cluster.parent(pod).is_some_and(|parent| parent.recreates)
        {
            fate.because(format!(
                "a Recreate rollout waits for Pod {} to end, and starts nothing",
                pod.name()
            ));
            replacement.due = None;
        }
        Ok(())
    }

    fn wait_for_job(&self, controller: &Controller, replacement: &mut Replacement) -> Result<(), Ending> {
        let (index, job, pod) = (self.index, &controller.job, self.index.pod(replacement.pod));
        // A Job that does not wait has counted its Terminating Pods already.
        let fails = |&&other: &&usize| {
            let (sibling, dead) = (
                index.pod(other),
                index.node_of[other].is_some_and(|node| self.outage.deaths.contains_key(&node)),
            );
            dead && sibling.view.meta.controller() == pod.view.meta.controller()
                && (job.waits || !sibling.is_terminating())
        };
        let failures = job.failed
            + index.members[index.workload_of[replacement.pod]].iter().filter(fails).count() as i64;
        match (failures > job.backoff_limit, job.intricate, job.waits) {
            (true, false, false) => {
                let cause = format!(
                    "the Job then has {}, more than its backoffLimit, and fails",
                    count(failures as usize, "failed Pod")
                );
                Err((Outcome::Lost, cause, "raise backoffLimit"))
            }
            (true, ..) | (_, true, _) => {
                Err((Outcome::Unknown, "the Job's failure rules or its deadline decide".into(), ""))
            }
            (false, false, true) => {
                replacement.fate.because(format!(
                    "the Job waits for Pod {} to end, which a dead node never reports",
                    pod.name()
                ));
                replacement.due = None;
                Ok(())
            }
            (false, false, false) => {
                // The Job's back-off counts from when the Pod stopped being ready.
                let back_off = (10 << (failures - 1).clamp(0, 6)).min(600) + self.outage.timers.grace_period;
                replacement.fate.because("the Job uses up a retry");
                replacement.due = replacement.due.map(|due| due.max(back_off));
                Ok(())
            }
        }
    }

    fn wait_for_quota(&mut self, pod: &'a Pod, replacement: &mut Replacement) -> Result<(), Ending> {
        let grace = pod.view.pod().termination_grace_period_seconds.unwrap_or(30);
        let Some(due) = replacement.due.filter(|_| grace > 0) else { return Ok(()) };
        let stored =
            || self.index.cluster.quotas.within(pod.namespace()).map(|(_, quota)| quota.clone()).collect();
        let quotas = self.quotas.entry(pod.namespace()).or_insert_with(stored);
        let Some((full, name)) = quotas
            .iter_mut()
            .filter_map(|quota| Some((quota.take(pod)?, quoted(&quota.metadata.name))))
            .max()
        else {
            return Ok(());
        };
        let fate = &mut replacement.fate;
        fate.remedy = Some("leave room in the quota for one more Pod".into());
        match full {
            Full::Perhaps => {
                return Err((
                    Outcome::Unknown,
                    format!("quota {name} is full, and its scopes are not modelled"),
                    "",
                ));
            }
            Full::UntilItIsGone => {
                fate.because(format!("quota {name} is full, and count/pods counts the Terminating Pod"));
                replacement.due = None;
            }
            Full::UntilItsGracePeriodEnds => {
                let (earliest, latest) = super::quota::wait(grace, self.outage.timers.quota_sync);
                fate.because(format!(
                    "quota {name} is full until the old Pod's share is freed, {earliest} to {latest} s later"
                ));
                fate.margin_seconds += (latest - earliest) / 2;
                replacement.due = Some(due.saturating_add(earliest.midpoint(latest)));
            }
        }
        Ok(())
    }
}

/// An outcome, its last cause, and the remedy.
type Ending = (Outcome, String, &'static str);

/// An unfenced volume is safe behind a release, which comes only once the machine is off.
fn hazard(pod: &Pod, mounts: &[Mount], moves_by_itself: bool) -> Option<(String, &'static str)> {
    if let Some(HostTie { what, label, .. }) = HostTie::all(&pod.view, mounts).first() {
        return Some(match what {
            HostUse::Data => (
                format!(
                    "the data in {label} stays behind: a replacement starts on an empty folder, or on older data"
                ),
                "use networked storage, or pin it to its node",
            ),
            HostUse::Device => (
                format!("the device behind {label} stays behind: a replacement finds none, or another one"),
                "pin it to its device, or reach that over the network",
            ),
        });
    }
    let unfenced = mounts.iter().find(|mount| mount.hold == Hold::Unfenced && moves_by_itself)?;
    let cause = format!(
        "a replacement mounts {} unfenced: if the machine still runs, two nodes write to it",
        unfenced.label
    );
    Some((cause, "make the claim ReadWriteOncePod, and keep a grace period"))
}

fn wait_for_volumes(pod: &Pod, mounts: &[Mount], replacement: &mut Replacement) -> Result<(), Ending> {
    if let Some(mount) = mounts.iter().find(|mount| !mount.complete) {
        let cause = format!("{} or its volume was not read, or it is not bound", mount.label);
        return Err((
            Outcome::Unknown,
            cause,
            "include claims and volumes in the dump, or get the right to list them",
        ));
    }
    let fate = &mut replacement.fate;
    for mount in mounts {
        let label = &mount.label;
        match mount.hold {
            Hold::Free | Hold::Unfenced | Hold::Unknown => {}
            _ if pod.view.pod().vanishes_on_eviction() && mount.attached => {
                fate.because(format!("{label} is detached by force 6 minutes after the Pod is gone"));
                replacement.attach = replacement.attach.map(|_| FORCED_DETACH);
            }
            _ if pod.view.pod().vanishes_on_eviction() => {}
            Hold::Pod => {
                fate.because(format!("{label} is ReadWriteOncePod, and the Terminating Pod keeps it"));
                replacement.due = None;
            }
            Hold::Node => {
                fate.because(format!(
                    "{label} stays attached to the dead node: the new Pod waits on Multi-Attach"
                ));
                replacement.attach = None;
            }
        }
    }
    Ok(())
}
