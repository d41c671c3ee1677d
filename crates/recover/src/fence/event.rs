//! The Events that the fencer records about a node. Each also goes into the log and into the stored history.

use strum::{EnumCount, EnumMessage, IntoStaticStr, VariantArray};

#[derive(Debug, Clone, PartialEq)]
pub struct FenceEvent {
    pub node: String,
    pub reason: EventReason,
    pub message: String,
}

/// Events, the stored state and a metric's label hold each reason's string, so that string must never change.
/// Each comment is the reason's entry in `docs/fence-codes.md`.
#[derive(Debug, Clone, Copy, PartialEq, EnumCount, EnumMessage, IntoStaticStr, VariantArray)]
pub enum EventReason {
    /// A node has stopped sending heartbeats, and the fencer does not release it. The message gives the reason.
    #[strum(serialize = "NotFenced")]
    NotFenced,
    /// The mode is `observe`. Under `enforce`, the fencer would have released the node.
    #[strum(serialize = "WouldRelease")]
    WouldRelease,
    /// The mode is `observe`. Under `enforce`, the fencer would have switched the machine off.
    #[strum(serialize = "WouldSwitchOff")]
    WouldSwitchOff,
    /// The node sends heartbeats again, after an outage that had an Event.
    #[strum(serialize = "HeardAgain")]
    HeardAgain,
    /// The fencer tells the node's power devices to switch off.
    #[strum(serialize = "SwitchingOff")]
    SwitchingOff,
    /// The devices still read On after the commands to switch off. The fencer tries again later.
    #[strum(serialize = "SwitchOffFailed")]
    SwitchOffFailed,
    /// The fencer has set the out-of-service taint, so the node's Pods and volumes can move.
    #[strum(serialize = "Released")]
    Released,
    /// Workloads of the released node are Ready on other nodes.
    #[strum(serialize = "WorkloadsBack")]
    WorkloadsBack,
    /// Some workloads are still not Ready 10 minutes after the release. Run `outlive why`.
    #[strum(serialize = "WorkloadsNotBack")]
    WorkloadsNotBack,
    /// The fencer switches on again what it switched off.
    #[strum(serialize = "SwitchingOn")]
    SwitchingOn,
    /// A device refused a command, or the fencer could not send the command.
    #[strum(serialize = "SwitchFailed")]
    SwitchFailed,
    /// The fencer's taint is gone from the node. The message says whether the node is in service again.
    #[strum(serialize = "Returned")]
    Returned,
    /// A device said that the machine has no power while the machine kept running. The fencer does not trust the
    /// node's devices until they pass `outlive fence test`.
    #[strum(serialize = "WiringWrong")]
    WiringWrong,
    /// A released node is back without a reboot, so it was never off. Two Pods may have written to one volume.
    /// Check the data.
    #[strum(serialize = "NeverOff")]
    NeverOff,
    /// `outlive fence test` switches the machine off, or lets its watchdog reset it.
    #[strum(serialize = "TestStarted")]
    TestStarted,
    /// The node's devices or its watchdog passed the test, and the fencer trusts them.
    #[strum(serialize = "TestPassed")]
    TestPassed,
    /// The test failed. The message gives the cause.
    #[strum(serialize = "TestFailed")]
    TestFailed,
    /// The node went down while its watchdog was running. Either the watchdog reset it, or it lost power.
    #[strum(serialize = "WatchdogReset")]
    WatchdogReset,
    /// The watchdog was not armed. If it had been armed, it would have reset the node.
    #[strum(serialize = "WouldReset")]
    WouldReset,
    /// The node still sent heartbeats after its watchdog should have reset it. The fencer does not trust the
    /// watchdog until it passes a test.
    #[strum(serialize = "WatchdogFailed")]
    WatchdogFailed,
    /// Another node went down when the fencer switched off this node's device. The fencer switches the device on
    /// again, and releases nothing. Check the cables.
    #[strum(serialize = "WrongMachine")]
    WrongMachine,
    /// A different device answers at the address of a trusted device.
    #[strum(serialize = "DeviceChanged")]
    DeviceChanged,
    /// The fencer leaves a silent machine on, because it has the last healthy replica of a volume, or a mon or an
    /// OSD that Ceph needs. A person must look at the machine.
    #[strum(serialize = "LastCopy")]
    LastCopy,
    /// A machine may be off, and the fencer cannot switch it on again. Switch it on by hand.
    #[strum(serialize = "SwitchOnFailed")]
    SwitchOnFailed,
    /// A plug measured no power while its machine kept running. The fencer ignores that meter until the node passes
    /// a test.
    #[strum(serialize = "MeterUnreliable")]
    MeterUnreliable,
    /// The machine was cordoned or shut down, so the fencer does not start it again. The message names the plug to
    /// switch on.
    #[strum(serialize = "LeftOff")]
    LeftOff,
    /// `outlive drill` cuts the power of a healthy node. The message says by when the power is on again.
    #[strum(serialize = "DrillStarted")]
    DrillStarted,
    /// The fencer's part of a drill is over. The message says whether the drill ended early, and why.
    #[strum(serialize = "DrillEnded")]
    DrillEnded,
}

impl EventReason {
    pub const ALL: [EventReason; Self::COUNT] = *Self::VARIANTS.first_chunk().unwrap();

    pub fn name(self) -> String {
        <&str>::from(self).into()
    }

    /// Whether the Event's type is `Warning`. Otherwise it is `Normal`.
    pub fn is_warning(self) -> bool {
        match self {
            Self::HeardAgain
            | Self::WorkloadsBack
            | Self::SwitchingOn
            | Self::Returned
            | Self::TestStarted
            | Self::TestPassed
            | Self::DrillStarted
            | Self::DrillEnded => false,
            Self::NotFenced
            | Self::WouldRelease
            | Self::WouldSwitchOff
            | Self::SwitchingOff
            | Self::SwitchOffFailed
            | Self::Released
            | Self::WorkloadsNotBack
            | Self::SwitchFailed
            | Self::WiringWrong
            | Self::NeverOff
            | Self::TestFailed
            | Self::WatchdogReset
            | Self::WouldReset
            | Self::WatchdogFailed
            | Self::WrongMachine
            | Self::DeviceChanged
            | Self::LastCopy
            | Self::SwitchOnFailed
            | Self::MeterUnreliable
            | Self::LeftOff => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::EventReason;

    #[test]
    fn each_reason_keeps_the_string_that_events_and_the_state_store() {
        let stored = [
            (EventReason::NotFenced, "NotFenced"),
            (EventReason::WouldRelease, "WouldRelease"),
            (EventReason::WouldSwitchOff, "WouldSwitchOff"),
            (EventReason::HeardAgain, "HeardAgain"),
            (EventReason::SwitchingOff, "SwitchingOff"),
            (EventReason::SwitchOffFailed, "SwitchOffFailed"),
            (EventReason::Released, "Released"),
            (EventReason::WorkloadsBack, "WorkloadsBack"),
            (EventReason::WorkloadsNotBack, "WorkloadsNotBack"),
            (EventReason::SwitchingOn, "SwitchingOn"),
            (EventReason::SwitchFailed, "SwitchFailed"),
            (EventReason::Returned, "Returned"),
            (EventReason::WiringWrong, "WiringWrong"),
            (EventReason::NeverOff, "NeverOff"),
            (EventReason::TestStarted, "TestStarted"),
            (EventReason::TestPassed, "TestPassed"),
            (EventReason::TestFailed, "TestFailed"),
            (EventReason::WatchdogReset, "WatchdogReset"),
            (EventReason::WouldReset, "WouldReset"),
            (EventReason::WatchdogFailed, "WatchdogFailed"),
            (EventReason::WrongMachine, "WrongMachine"),
            (EventReason::DeviceChanged, "DeviceChanged"),
            (EventReason::LastCopy, "LastCopy"),
            (EventReason::SwitchOnFailed, "SwitchOnFailed"),
            (EventReason::MeterUnreliable, "MeterUnreliable"),
            (EventReason::LeftOff, "LeftOff"),
            (EventReason::DrillStarted, "DrillStarted"),
            (EventReason::DrillEnded, "DrillEnded"),
        ];
        for (reason, name) in stored {
            assert_eq!(reason.name(), name);
        }
        assert_eq!(EventReason::ALL, stored.map(|(reason, _)| reason));
    }
}
