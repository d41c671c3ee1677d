//! Opens and stops the watchdog device, and feeds it from a thread of its own.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use outlive_recover::watchdog::agent::DeviceState;
use outlive_recover::watchdog::fitness::{self, DeviceCapabilities};
use outlive_recover::watchdog::lease::{WatchdogFault, WatchdogFaultKind};
use outlive_recover::watchdog::timing::TIMING;
use parking_lot::Mutex;
use watchdog_device::{OptionFlags, SetOptionFlags, Watchdog};

use super::host;
use super::sysfs::Sysfs;

const FEED_PERIOD: Duration = Duration::from_millis(500);

pub struct Feeder {
    /// This is the N of `/dev/watchdogN`.
    number: u8,
    /// The device had this name when the agent started.
    device_name: String,
    feeding: Arc<Mutex<Feeding>>,
}

/// The agent shares this with the thread that feeds the device.
#[derive(Default)]
struct Feeding {
    open_device: Option<Watchdog>,
    until: Option<Duration>,
}

/// The device could not be opened or stopped.
pub struct DeviceError {
    pub fault: WatchdogFault,
    /// The failed attempt has left the device in this state.
    pub state: DeviceState,
}

impl Feeder {
    /// The thread does nothing but feed, so neither a slow API call nor a blocked log can delay it.
    pub fn start(number: u8) -> Feeder {
        let feeding = Arc::new(Mutex::new(Feeding::default()));
        let shared = feeding.clone();
        std::thread::spawn(move || {
            loop {
                shared.lock().feed_if_allowed();
                std::thread::sleep(FEED_PERIOD);
            }
        });
        Feeder { number, device_name: Sysfs::of_this_machine().name_of_watchdog(number), feeding }
    }

    pub fn device_name(&self) -> &str {
        &self.device_name
    }

    /// With `None`, the thread stops feeding.
    pub fn feed_until(&self, time: Option<Duration>) {
        self.feeding.lock().until = time;
    }

    /// Returns a fault that shows without opening the device.
    pub fn inspect(&self) -> Option<WatchdogFault> {
        let path = self.path();
        if !Path::new(&path).exists() {
            return Some(fitness::missing(&path));
        }
        let can_stop = self.attribute("nowayout") != "1";
        let identity = self.attribute("identity");
        let is_in_use = self.attribute("state") == "active";
        fitness::check_unopened(&path, &identity, can_stop, is_in_use).err()
    }

    /// Opens the device, which starts it. A device that has a fault is stopped again, if that is possible.
    pub fn open(&self) -> Result<(), DeviceError> {
        let watchdog = self.open_file().map_err(|fault| DeviceError { fault, state: DeviceState::Closed })?;
        let path = self.path();
        let checked = match set_up(&watchdog) {
            Ok(capabilities) => capabilities.check(&path, TIMING.timeout),
            Err(error) => {
                let cause = format!("{path} does not answer as a watchdog: {error}");
                Err(WatchdogFault::new(WatchdogFaultKind::Unfit, cause))
            }
        };
        self.feeding.lock().open_device = Some(watchdog);
        let Err(fault) = checked else { return Ok(()) };
        let state = match self.stop() {
            Ok(()) => DeviceState::Closed,
            Err(error) => error.state,
        };
        Err(DeviceError { fault, state })
    }

    /// A device that cannot be stopped stays open, so that the thread can go on feeding it.
    pub fn stop(&self) -> Result<(), DeviceError> {
        let mut feeding = self.feeding.lock();
        let Some(watchdog) = &mut feeding.open_device else { return Ok(()) };
        // The magic close alone would not report whether the device has stopped.
        if watchdog.set_option(&SetOptionFlags::DisableCard).is_err() || watchdog.magic_close().is_err() {
            return Err(DeviceError {
                fault: fitness::cannot_stop(&self.path()),
                state: DeviceState::Unstoppable,
            });
        }
        feeding.open_device = None;
        Ok(())
    }

    fn open_file(&self) -> Result<Watchdog, WatchdogFault> {
        // A driver that was loaded after the agent started may have taken the number. That device is not tested.
        let current_name = Sysfs::of_this_machine().name_of_watchdog(self.number);
        if current_name != self.device_name {
            return Err(fitness::renumbered(&self.device_name, &current_name));
        }
        let path = self.path();
        Watchdog::new_by_id(self.number).map_err(|error| match error.kind() {
            ErrorKind::NotFound => fitness::missing(&path),
            ErrorKind::ResourceBusy => fitness::busy(&path),
            _ => WatchdogFault::new(WatchdogFaultKind::Missing, format!("{path} cannot be opened: {error}")),
        })
    }

    fn path(&self) -> String {
        format!("/dev/watchdog{}", self.number)
    }

    fn attribute(&self, name: &str) -> String {
        Sysfs::of_this_machine().attribute_of_watchdog(self.number, name)
    }
}

impl Feeding {
    fn feed_if_allowed(&mut self) {
        if let Some(watchdog) = &mut self.open_device
            && let Some(until) = self.until
            && host::now() <= until
        {
            // If the feed fails, the device resets the node. That breaks no promise.
            let _ = watchdog.keep_alive();
        }
    }
}

/// Finds out whether the device can be stopped, sets its timeout, and reads what its driver supports.
fn set_up(watchdog: &Watchdog) -> std::io::Result<DeviceCapabilities> {
    let can_stop = watchdog.set_option(&SetOptionFlags::DisableCard).is_ok();
    let identity: String = watchdog.get_driver_identity()?.trim_end_matches('\0').into();
    if can_stop {
        watchdog.set_option(&SetOptionFlags::EnableCard)?;
        fitness::choose_a_timeout(&identity, TIMING.timeout, |seconds| watchdog.set_timeout(seconds).ok());
    }
    Ok(DeviceCapabilities {
        identity,
        can_stop,
        has_magic_close: watchdog.is_option_supported(&OptionFlags::MagicClose)?,
        resets: !watchdog.is_option_supported(&OptionFlags::AlarmOnly)?,
        can_be_fed: watchdog.is_option_supported(&OptionFlags::KeepalivePing)?,
        timeout_seconds: watchdog.get_timeout()?,
    })
}
