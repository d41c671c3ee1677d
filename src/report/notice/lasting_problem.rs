//! Writes the messages about the verdict and about power devices. Nothing is down, so none of them is urgent.

use jiff::Timestamp;
use outlive_model::text::few;

use super::join_lines;
use crate::doctor::Verdict;
use crate::monitor::decide::lasting_problems::{ProblemEvent, ProblemPost};
use crate::monitor::decide::message::{HookMessage, MessageBody};
use crate::monitor::decide::site_reading::{DeviceReading, SiteReading};

pub fn problem_message(
    post: ProblemPost,
    verdict: &Verdict,
    reading: &SiteReading,
    at: Timestamp,
) -> HookMessage {
    let (event, lines, nodes) = match &post.event {
        ProblemEvent::SiteNotReady => ("site-not-ready", site_not_ready(verdict), &[][..]),
        ProblemEvent::SiteReady => {
            ("site-ready", vec!["The site is ready for the loss of a node again.".into()], &[][..])
        }
        ProblemEvent::DevicesOutOfReach(nodes) => {
            ("device-out-of-reach", out_of_reach(nodes, reading), &nodes[..])
        }
        ProblemEvent::DevicesAnswer(nodes) => {
            ("device-answers", vec![format!("outlive can read {} again.", devices_of(nodes))], &nodes[..])
        }
    };
    let message = HookMessage::new(post.id, at, event, MessageBody::Text(join_lines(&lines)));
    if let [node] = nodes { message.about(node) } else { message }
}

fn site_not_ready(verdict: &Verdict) -> Vec<String> {
    let mut lines = vec!["The site is no longer ready for the loss of a node.".into(), verdict.headline()];
    lines.extend(verdict.fixes.first().map(|fix| format!("The most useful fix: {}", fix.text)));
    lines.push("No need to get up. Later, run: outlive doctor".into());
    lines
}

fn out_of_reach(nodes: &[String], reading: &SiteReading) -> Vec<String> {
    let mut lines = vec![format!("outlive cannot read {}.", devices_of(nodes))];
    lines.extend(nodes.iter().find_map(|node| match reading.devices.get(node)? {
        DeviceReading::OutOfReach { cause } => Some(format!("For {node}, {}", cause.as_ref()?)),
        DeviceReading::Answers | DeviceReading::Explained => None,
    }));
    lines
        .push("If a node dies while its device is out of reach, its workloads may wait for a person.".into());
    lines.push("No need to get up. Later, run: outlive fence status".into());
    lines
}

fn devices_of(nodes: &[String]) -> String {
    format!("the power {} of {}", if nodes.len() == 1 { "device" } else { "devices" }, few(nodes))
}
