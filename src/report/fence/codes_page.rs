//! Generates `docs/fence-codes.md` from the enums. The comment on a variant is its explanation on that page.

use std::path::Path;

use outlive_recover::fence::decide::wait_reason::{WaitCode, WaitTopic};
use outlive_recover::fence::event::EventReason;
use outlive_recover::fence::status::coverage::Evidence;
use outlive_recover::fence::status::report::{NodeState, PowerSummary};
use strum::{EnumMessage, VariantArray};

const PATH: &str = "docs/fence-codes.md";

const INTRODUCTION: &str = "# The fencer's codes

This page explains the codes in `outlive fence status`, in the fencer's Events and in its metrics. A code never changes,
so scripts and alerts can match on it. The sentence beside a code may change.
[How the fencer decides](fence-decisions.md) has the rules behind the codes.

This page is generated from `crates/recover/src/fence` by `OUTLIVE_UPDATE=1 cargo test --lib generated`.
";

const STATES: &str = "
## States of a node

The column `STATE` shows a node's state. In the JSON, it is under `state`.
";

const POWER: &str = "
## Power

The column `POWER` shows what the node's devices read. In the JSON, it is under `power`. If a device cannot be read, the
column shows `?`, and the JSON has null.
";

const COVERAGE: &str = "
## How a node would be released

In the JSON, `afterPowerLoss.by` and `afterHang.by` say which proof the fencer would get.
";

const REASONS: &str = "
## Reasons to wait

A reason says why the fencer does not act on a node, or why it would not act if the node failed now. In the JSON, the
`code` is under `waiting`, `notFenceable`, `notForceable`, `delayed` and `watchdog.notArmed`.
";

const EVENTS: &str = "
## Events

The fencer records these Events on the Node. Each is also in the fencer's log, and in the history that
`outlive fence status --history` shows. The history keeps the last 200 entries.

| Reason | Type | Meaning |
|---|---|---|
";

fn heading(topic: WaitTopic) -> &'static str {
    match topic {
        WaitTopic::Configuration => "The node's configuration",
        WaitTopic::Devices => "The node's power devices",
        WaitTopic::Fencer => "The fencer itself",
        WaitTopic::Outage => "On the way to a release",
        WaitTopic::PowerOff => "Why a machine is left on",
        WaitTopic::Return => "After a release",
        WaitTopic::Arming => "Why a watchdog is not armed",
        WaitTopic::WatchdogProof => "Why a watchdog gives no proof yet",
    }
}

fn meaning(variant: impl EnumMessage + Copy + Into<&'static str>) -> String {
    let code = variant.into();
    let comment =
        variant.get_documentation().unwrap_or_else(|| panic!("{code} needs a comment that explains it"));
    comment.trim().replace('\n', " ")
}

fn table<T: EnumMessage + Copy + Into<&'static str>>(variants: &[T]) -> String {
    let mut table = "\n| Code | Meaning |\n|---|---|\n".to_owned();
    for &variant in variants {
        table += &format!("| `{}` | {} |\n", variant.into(), meaning(variant));
    }
    table
}

fn page() -> String {
    let mut page = [INTRODUCTION, STATES, &table(NodeState::VARIANTS)].concat();
    page += &[POWER, &table(PowerSummary::VARIANTS), COVERAGE, &table(Evidence::VARIANTS), REASONS].concat();
    for &topic in WaitTopic::VARIANTS {
        let mut codes = WaitCode::VARIANTS.to_vec();
        codes.retain(|code| code.properties().topic == topic);
        page += &format!("\n### {}\n{}", heading(topic), table(&codes));
    }
    page += EVENTS;
    for &reason in EventReason::VARIANTS {
        let kind = if reason.is_warning() { "Warning" } else { "Normal" };
        page += &format!("| `{}` | {kind} | {} |\n", reason.name(), meaning(reason));
    }
    page
}

#[test]
fn the_generated_page_of_fence_codes_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(PATH);
    if std::env::var_os("OUTLIVE_UPDATE").is_some() {
        std::fs::write(&path, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).is_ok_and(|stored| stored == page()),
        "{PATH} is stale: set OUTLIVE_UPDATE=1"
    );
}
