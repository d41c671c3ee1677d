//! Compares the waits before and after a fix, as a score and in words.

use std::collections::BTreeSet;

use outlive_model::text::count;
use outlive_predict::PlatformRole;

use super::waits::{Subject, Wait, Waits, is_a_job};

/// In a score, a wait for a person lasts this much longer than the time that is allowed.
const PERSON_SECONDS: i64 = 900;

/// A gain holds only what was too late before the fix.
#[derive(Default)]
pub struct Gain {
    /// This is the sum of the seconds that each subject gains, times its weight.
    pub score: i64,
    improvements: Vec<Improvement>,
}

#[derive(Clone)]
struct Improvement {
    subject: Subject,
    effect: Effect,
    score: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    KeepsServing,
    RunsAgain,
    NeedsNoPerson,
    Sooner(i64),
}

impl Gain {
    pub fn between(before: &Waits, after: &Waits, nodes: &[&str], within: i64) -> Gain {
        let seconds = |wait: Wait| wait.seconds().unwrap_or(within + PERSON_SECONDS);
        let mut improvements = Vec::new();
        for node in nodes {
            for (subject, old) in before.late(node, within) {
                let new = after.get(node, subject);
                if new >= old {
                    continue;
                }
                let saved = (seconds(old) - seconds(new)).max(1);
                let is_job = matches!(subject, Subject::Workload(name) if is_a_job(&name.kind));
                let effect = if is_job && new == Wait::NONE {
                    Effect::RunsAgain
                } else if new == Wait::NONE {
                    Effect::KeepsServing
                } else if old == Wait::ForAPerson {
                    Effect::NeedsNoPerson
                } else {
                    Effect::Sooner(saved)
                };
                let score = saved.saturating_mul(weight(subject));
                improvements.push(Improvement { subject: subject.clone(), effect, score });
            }
        }
        Gain::of(improvements)
    }

    fn of(improvements: Vec<Improvement>) -> Gain {
        Gain { score: improvements.iter().map(|each| each.score).fold(0, i64::saturating_add), improvements }
    }

    /// Returns the part of the gain that goes to these subjects.
    pub fn share(&self, is_included: impl Fn(&Subject) -> bool) -> Gain {
        Gain::of(self.improvements.iter().filter(|each| is_included(&each.subject)).cloned().collect())
    }

    /// Returns sentences such as "DNS and 10 hosts come back 270 s sooner."
    pub fn words(&self) -> String {
        let mut saved = BTreeSet::new();
        let (mut rescued, mut serving, mut sooner) = (Names::default(), Names::default(), Names::default());
        let mut jobs = Names::default();
        for Improvement { subject, effect, .. } in &self.improvements {
            match *effect {
                Effect::KeepsServing => serving.add(subject),
                Effect::RunsAgain => jobs.add(subject),
                Effect::NeedsNoPerson => rescued.add(subject),
                Effect::Sooner(seconds) => {
                    sooner.add(subject);
                    saved.insert(seconds);
                }
            }
        }
        let up_to = if saved.len() > 1 { "up to " } else { "" };
        let sentences = [
            rescued.sentence("come", "back without a person"),
            jobs.sentence("run", "again without a person"),
            serving.sentence("keep", "serving"),
            sooner.sentence("come", &format!("back {up_to}{} s sooner", saved.last().unwrap_or(&0))),
        ];
        sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// Nearly every workload needs DNS, and people notice a host sooner than a workload.
fn weight(subject: &Subject) -> i64 {
    match subject {
        Subject::ControlPlane(_) | Subject::Platform(PlatformRole::Dns, _) => 20,
        Subject::Platform(PlatformRole::Ingress, _) => 10,
        Subject::Host { .. } => 3,
        Subject::Platform(..) | Subject::Service { .. } | Subject::Workload(_) => 1,
    }
}

/// These are the subjects of one sentence.
#[derive(Default)]
struct Names {
    /// These workloads are the cluster's DNS.
    dns: BTreeSet<String>,
    hosts: BTreeSet<String>,
    workloads: BTreeSet<String>,
    services: BTreeSet<String>,
}

impl Names {
    fn add(&mut self, subject: &Subject) {
        let group = match subject {
            Subject::Platform(PlatformRole::Dns, _) => &mut self.dns,
            Subject::ControlPlane(_) | Subject::Platform(..) | Subject::Workload(_) => &mut self.workloads,
            Subject::Host { .. } => &mut self.hosts,
            Subject::Service { .. } => &mut self.services,
        };
        group.insert(subject.name());
    }

    /// `verb` is in the plural.
    fn sentence(&self, verb: &str, rest: &str) -> Option<String> {
        let has_dns = !self.dns.is_empty();
        let workloads = &self.workloads - &self.dns;
        let mut groups = vec![(&self.hosts, "host"), (&workloads, "workload")];
        // A Service comes back with its workload, so it is named only when nothing else is.
        if !has_dns && self.hosts.is_empty() && workloads.is_empty() {
            groups.push((&self.services, "Service"));
        }
        let mut parts = Vec::from_iter(has_dns.then(|| "DNS".to_owned()));
        let mut subjects = parts.len();
        for (names, noun) in groups {
            subjects += names.len();
            if names.len() > 2 {
                parts.push(count(names.len(), noun));
            } else {
                parts.extend(names.iter().cloned());
            }
        }
        let last = parts.pop()?;
        let all = if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) };
        Some(format!("{all} {verb}{} {rest}.", if subjects == 1 { "s" } else { "" }))
    }
}
