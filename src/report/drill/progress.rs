//! Words the question before a drill, and the lines that show its progress.

use outlive_model::drill::{DRILL, DrillInProgress};
use outlive_model::text::printable;
use outlive_predict::drill::DrillEvent;

use crate::report::forecast::paragraph;

pub fn question(node: &str, by_hand: bool) -> String {
    let node = printable(node);
    if by_hand {
        format!("\nThis is a real outage. Are you at the plug of {node}, and ready to pull it? [y/N]")
    } else {
        format!("\nThis is a real outage. Cut the power of {node} now, with no drain? [y/N]")
    }
}

pub fn another_drill(node: &str, drill: &DrillInProgress) -> String {
    format!(
        "{} has begun a drill of {node}. Wait for its end. If it was stopped, run: kubectl annotate node {node} {DRILL}-",
        drill.by
    )
}

/// The note is for a drill of a node that runs an API server.
pub fn server_note(node: &str, is_the_kubeconfigs: bool, knows_others: bool) -> String {
    let subject = if is_the_kubeconfigs {
        format!("your kubeconfig points at {node}, so kubectl stops working during the drill")
    } else {
        format!("{node} runs an API server, which your kubeconfig may lead to")
    };
    let next = if knows_others {
        "This command then asks the cluster's other servers"
    } else {
        "This command knows no other server. While it gets no answer, it takes the times from the Pods afterwards"
    };
    format!("{subject}. {next}")
}

pub fn out_of_reach(node: &str, cause: &str, by_hand: bool) -> String {
    let power = if by_hand {
        format!("If no server answers for two minutes, plug {node} in again.")
    } else {
        "The fencer switches the power on without this command.".into()
    };
    format!("The cluster cannot be read: {cause}. Trying every API server. {power}")
}

pub fn event(node: &str, event: &DrillEvent) -> String {
    let timed = |seconds: i64, text: String| paragraph(&format!("{seconds:>5} s  "), &text);
    match event {
        DrillEvent::Silent => {
            paragraph("", &format!("{node} is silent. The times count from its last heartbeat."))
        }
        DrillEvent::Back { subject, seconds, is_with_the_node: false } => {
            timed(*seconds, format!("{subject} is back"))
        }
        DrillEvent::Back { subject, seconds, is_with_the_node: true } => {
            timed(*seconds, format!("{subject} is back, but only on {node}"))
        }
        DrillEvent::DownAgainstTheForecast { subject, seconds } => {
            timed(*seconds, format!("{subject} has lost a Ready Pod, which was not forecast"))
        }
        DrillEvent::Returned { seconds } => timed(*seconds, format!("{node} sends heartbeats again")),
        DrillEvent::InService { seconds } => timed(*seconds, format!("{node} is back in service")),
    }
}
