use jiff::Timestamp;
use outlive_prevent::testing::seeded;
use proptest::prelude::*;

use super::*;
use crate::monitor::decide::message::{HookMessage, MessageBody};

const WAIT_MINUTES: usize = 10;
const NODES: [&str; 2] = ["a", "b"];

/// This says whether the site is ready, and whether the device of each node answers. `None` is unknown.
type Facts = [Option<bool>; 3];

#[derive(Default)]
struct Record {
    posted: PostedProblems,
    outbox: Outbox,
}

#[derive(Default)]
struct Replica {
    timers: ProblemTimers,
    record: Record,
    in_maintenance: Vec<String>,
}

impl Replica {
    fn decide(&mut self, [is_ready, devices @ ..]: Facts, minute: usize) {
        let device = |answers| match answers {
            Some(true) => DeviceReading::Answers,
            Some(false) => DeviceReading::OutOfReach { cause: None },
            None => DeviceReading::Explained,
        };
        let devices = NODES.map(String::from).into_iter().zip(devices.map(device)).collect();
        let [now, wait] = [minute, WAIT_MINUTES].map(|minutes| Duration::from_secs(60 * minutes as u64));
        let Record { posted, outbox } = &mut self.record;
        let reading = SiteReading { is_ready, devices, in_maintenance: self.in_maintenance.clone() };
        let Some(post) = self.timers.update(posted, Some(outbox), &reading, now, wait) else { return };
        let (is_well, subjects) = match post.event {
            ProblemEvent::SiteNotReady => (false, vec!["site".into()]),
            ProblemEvent::SiteReady => (true, vec!["site".into()]),
            ProblemEvent::DevicesOutOfReach(nodes) => (false, nodes),
            ProblemEvent::DevicesAnswer(nodes) => (true, nodes),
        };
        let body = MessageBody::Text(serde_json::to_string(&(minute, is_well, subjects)).unwrap());
        outbox.add(HookMessage::new(post.id, Timestamp::UNIX_EPOCH, "test", body));
    }

    fn sync(&mut self, stored: &mut Record) {
        self.record.posted.merge(&stored.posted);
        self.record.outbox.merge(&stored.outbox);
        *stored = Record { posted: self.record.posted.clone(), outbox: self.record.outbox.clone() };
    }
}

/// Returns the minute of each message about the subject, and whether its news is good.
fn messages(record: &Record, subject: &str) -> Vec<(usize, bool)> {
    let mut found = Vec::new();
    for message in record.outbox.waiting() {
        let MessageBody::Text(text) = &message.body else { panic!("{message:?}") };
        let (minute, is_well, subjects): (usize, bool, Vec<String>) = serde_json::from_str(text).unwrap();
        if subjects.iter().any(|named| named == subject) {
            found.push((minute, is_well));
        }
    }
    found
}

fn run(replica: &mut Replica, phases: &[(Facts, usize)]) {
    let minutes = phases.iter().flat_map(|&(facts, minutes)| vec![facts; minutes]);
    minutes.enumerate().for_each(|(minute, facts)| replica.decide(facts, minute));
}

const WELL: Facts = [Some(true); 3];
const NOT_READY: Facts = [Some(false), Some(true), Some(true)];

#[test]
fn a_site_that_never_was_ready_and_a_rollout_are_no_news() {
    let mut replica = Replica::default();
    run(&mut replica, &[(NOT_READY, 60), (WELL, 1), (NOT_READY, 9), (WELL, 30), (NOT_READY, 50), (WELL, 11)]);
    assert_eq!(messages(&replica.record, "site"), [(110, false), (160, true)]);
}

#[test]
fn reboots_in_turn_are_no_news_but_a_forgotten_cordon_hides_nothing() {
    let mut replica = Replica::default();
    replica.decide(WELL, 0);
    // Each of five nodes is away for 20 minutes, and the last one stays cordoned.
    for minute in 1..200 {
        replica.in_maintenance = vec![format!("n{}", (minute / 20).min(4))];
        replica.decide(NOT_READY, minute);
    }
    assert_eq!(messages(&replica.record, "site"), [(80 + 30 + 10, false)]);
}

#[test]
fn devices_that_fail_together_share_a_message() {
    let mut replica = Replica::default();
    run(&mut replica, &[([Some(true), Some(false), Some(false)], 30)]);
    assert_eq!(NODES.map(|node| messages(&replica.record, node)), [[(10, false)]; 2]);
    assert_eq!(replica.record.outbox.waiting().len(), 1);
}

#[test]
fn a_message_is_not_taken_for_an_old_one_after_the_revision_was_lost() {
    let mut replica = Replica::default();
    run(&mut replica, &[(WELL, 1), (NOT_READY, 11), (WELL, 11)]);
    replica.record.posted = PostedProblems::default();
    run(&mut replica, &[(WELL, 30), (NOT_READY, 11)]);
    assert_eq!(messages(&replica.record, "site"), [(11, false), (22, true), (40, false)]);
}

proptest! {
    #![proptest_config(seeded(300))]

    /// In each minute a replica may restart, and both decide before either has seen the other's post.
    #[test]
    fn each_lasting_change_is_posted_once_and_no_other_whichever_replica_restarts(
        phases in proptest::collection::vec(
            (proptest::array::uniform3(proptest::option::weighted(0.9, any::<bool>())), 1..25_usize),
            1..12,
        ),
        chances in proptest::collection::vec(0..40_usize, 301),
    ) {
        let mut timeline = vec![WELL];
        timeline.extend(phases.iter().flat_map(|&(facts, minutes)| vec![facts; minutes]));
        let (mut replicas, mut stored) = (<[Replica; 2]>::default(), Record::default());
        let mut started = [0; 2];
        for (minute, (&facts, &chance)) in timeline.iter().zip(&chances).enumerate() {
            if chance < 2 {
                (replicas[chance], started[chance]) = (Replica::default(), minute);
            }
            replicas.iter_mut().for_each(|replica| replica.sync(&mut stored));
            replicas.iter_mut().for_each(|replica| replica.decide(facts, minute));
            replicas[chance % 2].sync(&mut stored);
            replicas[1 - chance % 2].sync(&mut stored);

            // A change may wait for three other posts, which take a round each.
            let Some(from) = minute.checked_sub(WAIT_MINUTES + 3) else { continue };
            for (fact, subject) in ["site", "a", "b"].into_iter().enumerate() {
                let has_lasted = timeline[from..=minute].iter().all(|earlier| earlier[fact] == facts[fact]);
                if has_lasted && started.iter().any(|&start| start <= from) && let Some(is_well) = facts[fact] {
                    let last_news = messages(&stored, subject).last().is_none_or(|&(_, is_well)| is_well);
                    prop_assert_eq!(last_news, is_well, "{} in minute {}", subject, minute);
                }
            }
        }
        for (fact, subject) in ["site", "a", "b"].into_iter().enumerate() {
            for (number, (minute, is_well)) in messages(&stored, subject).into_iter().enumerate() {
                prop_assert_eq!(is_well, number % 2 == 1, "the news about {} repeats itself", subject);
                let before = &timeline[minute - WAIT_MINUTES..=minute];
                prop_assert!(before.iter().all(|facts| facts[fact] == Some(is_well)), "{} flaps", subject);
            }
        }
    }
}
