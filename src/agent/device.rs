//! The watchdog device, and the thread that feeds it.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use outlive_recover::watchdog::agent::DeviceState;
use outlive_recover::watchdog::fitness::{self, DeviceCapabilities};
use outlive_recover::watchdog::lease::{WatchdogFault, WatchdogFaultKind};
use outlive_recover::watchdog::timing::TIMING;
use watchdog_device::{OptionFlags, SetOptionFlags, Watchdog};

use super::host;
use super::machine::Machine;

const FEED: Duration = Duration::from_millis(500);

pub struct Feeder {
    number: u8,
    /// As it was when the agent started.
    name: String,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    open: Option<Watchdog>,
    feeds_until: Option<Duration>,
}

impl Feeder {
    /// The thread does nothing else, so neither a slow call nor a full log holds it up.
    pub fn start(number: u8) -> Feeder {
        let shared = Arc::new(Mutex::new(Shared::default()));
        let fed = shared.clone();
        std::thread::spawn(move || {
            loop {
                if let Shared { open: Some(watchdog), feeds_until: Some(until) } = &mut *lock(&fed)
                    && host::now() <= *until
                {
                    // A device that takes no food resets the node, which breaks no promise.
                    let _ = watchdog.keep_alive();
                }
                std::thread::sleep(FEED);
            }
        });
        Feeder { number, name: Machine::this().name_of_watchdog(number), shared }
    }

    pub fn path(&self) -> String {
        format!("/dev/watchdog{}", self.number)
    }

    pub fn feed_until(&self, time: Option<Duration>) {
        lock(&self.shared).feeds_until = time;
    }

    /// What shows without opening it.
    pub fn inspect(&self) -> Option<WatchdogFault> {
        let path = self.path();
        if !Path::new(&path).exists() {
            return Some(fitness::missing(&path));
        }
        let can_stop = self.read("nowayout") != "1";
        fitness::check_unopened(&path, &self.read("identity"), can_stop, self.read("state") == "active").err()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn read(&self, attribute: &str) -> String {
        Machine::this().attribute_of_watchdog(self.number, attribute)
    }

    /// This starts it. One with a fault is stopped again, if it can be.
    pub fn open(&self) -> Result<(), (WatchdogFault, DeviceState)> {
        let path = self.path();
        // A driver that was loaded since may have taken the number, and nobody has tested that one.
        let name = Machine::this().name_of_watchdog(self.number);
        if name != self.name {
            return Err((fitness::renumbered(&self.name, &name), DeviceState::Closed));
        }
        let watchdog = Watchdog::new_by_id(self.number).map_err(|error| {
            let fault = match error.kind() {
                ErrorKind::NotFound => fitness::missing(&path),
                ErrorKind::ResourceBusy => fitness::busy(&path),
                _ => WatchdogFault::new(
                    WatchdogFaultKind::Missing,
                    format!("{path} cannot be opened: {error}"),
                ),
            };
            (fault, DeviceState::Closed)
        })?;
        let checked = set_up(&watchdog)
            .map_err(|error| {
                WatchdogFault::new(
                    WatchdogFaultKind::Unfit,
                    format!("{path} does not answer as a watchdog: {error}"),
                )
            })
            .and_then(|driver| driver.check(&path, TIMING.timeout));
        lock(&self.shared).open = Some(watchdog);
        checked.map_err(|fault| {
            (fault, if self.stop().is_ok() { DeviceState::Closed } else { DeviceState::Stuck })
        })
    }

    /// It stays open where it cannot be stopped.
    pub fn stop(&self) -> Result<(), WatchdogFault> {
        let shared = &mut *lock(&self.shared);
        let Some(watchdog) = &mut shared.open else { return Ok(()) };
        // The close alone would not tell whether it has stopped.
        if watchdog.set_option(&SetOptionFlags::DisableCard).is_err() || watchdog.magic_close().is_err() {
            return Err(fitness::cannot_stop(&self.path()));
        }
        shared.open = None;
        Ok(())
    }
}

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
        outlives_its_process: watchdog.is_option_supported(&OptionFlags::MagicClose)?,
        resets: !watchdog.is_option_supported(&OptionFlags::AlarmOnly)?,
        can_be_fed: watchdog.is_option_supported(&OptionFlags::KeepalivePing)?,
        timeout: watchdog.get_timeout()?,
    })
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
