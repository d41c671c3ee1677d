//! What the fencer tells of a node: in an Event, in its log and in its history.

#[derive(Debug, Clone, PartialEq)]
pub struct FenceEvent {
    pub node: String,
    pub reason: EventReason,
    pub message: String,
}

/// The reason of an Event.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EventReason {
    NotFenced,
    WouldRelease,
    WouldSwitchOff,
    HeardAgain,
    SwitchingOff,
    SwitchOffFailed,
    Released,
    WorkloadsBack,
    WorkloadsNotBack,
    SwitchingOn,
    SwitchFailed,
    Returned,
    WiringWrong,
    NeverOff,
    TestStarted,
    TestPassed,
    TestFailed,
    WatchdogReset,
    WouldReset,
    WatchdogFailed,
    WrongMachine,
    DeviceChanged,
    LastCopy,
    SwitchOnFailed,
    MeterUnreliable,
    LeftOff,
}

impl EventReason {
    pub const ALL: [EventReason; 26] = [
        Self::NotFenced,
        Self::WouldRelease,
        Self::WouldSwitchOff,
        Self::HeardAgain,
        Self::SwitchingOff,
        Self::SwitchOffFailed,
        Self::Released,
        Self::WorkloadsBack,
        Self::WorkloadsNotBack,
        Self::SwitchingOn,
        Self::SwitchFailed,
        Self::Returned,
        Self::WiringWrong,
        Self::NeverOff,
        Self::TestStarted,
        Self::TestPassed,
        Self::TestFailed,
        Self::WatchdogReset,
        Self::WouldReset,
        Self::WatchdogFailed,
        Self::WrongMachine,
        Self::DeviceChanged,
        Self::LastCopy,
        Self::SwitchOnFailed,
        Self::MeterUnreliable,
        Self::LeftOff,
    ];

    /// Events, the stored state and a metric's label hold this string, so it must not change with the variant's name.
    pub fn name(self) -> String {
        let name = match self {
            Self::NotFenced => "NotFenced",
            Self::WouldRelease => "WouldRelease",
            Self::WouldSwitchOff => "WouldSwitchOff",
            Self::HeardAgain => "HeardAgain",
            Self::SwitchingOff => "SwitchingOff",
            Self::SwitchOffFailed => "SwitchOffFailed",
            Self::Released => "Released",
            Self::WorkloadsBack => "WorkloadsBack",
            Self::WorkloadsNotBack => "WorkloadsNotBack",
            Self::SwitchingOn => "SwitchingOn",
            Self::SwitchFailed => "SwitchFailed",
            Self::Returned => "Returned",
            Self::WiringWrong => "WiringWrong",
            Self::NeverOff => "NeverOff",
            Self::TestStarted => "TestStarted",
            Self::TestPassed => "TestPassed",
            Self::TestFailed => "TestFailed",
            Self::WatchdogReset => "WatchdogReset",
            Self::WouldReset => "WouldReset",
            Self::WatchdogFailed => "WatchdogFailed",
            Self::WrongMachine => "WrongMachine",
            Self::DeviceChanged => "DeviceChanged",
            Self::LastCopy => "LastCopy",
            Self::SwitchOnFailed => "SwitchOnFailed",
            Self::MeterUnreliable => "MeterUnreliable",
            Self::LeftOff => "LeftOff",
        };
        name.into()
    }

    pub fn is_a_warning(self) -> bool {
        !matches!(
            self,
            Self::HeardAgain
                | Self::WorkloadsBack
                | Self::SwitchingOn
                | Self::Returned
                | Self::TestStarted
                | Self::TestPassed
        )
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
        ];
        for (reason, name) in stored {
            assert_eq!(reason.name(), name);
        }
        assert_eq!(EventReason::ALL, stored.map(|(reason, _)| reason));
    }
}
