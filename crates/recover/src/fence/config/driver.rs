//! The questions that the settings of every power driver must answer.

/// No method has a default, so a new driver does not compile until it answers each question.
pub(super) trait DriverSettings {
    /// Names the device in messages, after the driver's name. The fencer stores the label, so it must never change.
    fn label(&self) -> String;

    /// Checks the settings against each other. An error makes the whole configuration invalid.
    fn validate(&self) -> Result<(), String>;

    /// Says why it is unsafe to call this device. The rest of the configuration stays valid.
    fn refusal(&self) -> Option<String>;

    /// Says what this entry switches, so that two nodes cannot be given the same relay, system or VM.
    fn target(&self) -> SwitchTarget;

    fn behaviour(&self) -> DeviceBehaviour;
}

/// What the fencer's decisions must know about a kind of device. The methods of `PowerDevice` with the same names
/// explain each field.
pub(super) struct DeviceBehaviour {
    pub is_slow: bool,
    pub reads_the_machine_itself: bool,
    pub may_call_a_paused_machine_off: bool,
    pub is_cached: bool,
}

impl DeviceBehaviour {
    /// A relay answers at once, and knows only its own state.
    pub const RELAY: DeviceBehaviour = DeviceBehaviour {
        is_slow: false,
        reads_the_machine_itself: false,
        may_call_a_paused_machine_off: false,
        is_cached: false,
    };
}

/// The relay, system or VM that an entry switches. Two ways to write the same thing must give the same text here.
pub(super) struct SwitchTarget {
    /// Each address under which the entry reaches the device.
    pub addresses: Vec<String>,
    /// The part of the device, such as a relay's number. `None` means that it may be any part.
    pub part: Option<String>,
}

impl SwitchTarget {
    /// Whether two entries of one driver may switch the same thing.
    pub fn overlaps(&self, other: &SwitchTarget) -> bool {
        let shares_an_address = self.addresses.iter().any(|address| other.addresses.contains(address));
        let may_be_the_same_part = self.part.is_none() || other.part.is_none() || self.part == other.part;
        shares_an_address && may_be_the_same_part
    }
}
