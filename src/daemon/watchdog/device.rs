//! The watchdog device, and the thread that feeds it.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use watchdog_device::{OptionFlags, SetOptionFlags, Watchdog};

use super::host;
use crate::recover::watchdog::agent::Device;
use crate::recover::watchdog::fitness::{self, Driver};
use crate::recover::watchdog::lease::{Fault, FaultKind};
use crate::recover::watchdog::timing::TIMING;

const FEED: Duration = Duration::from_secs(1);

pub struct Feeder {
    number: u8,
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
        Feeder { number, shared }
    }

    pub fn path(&self) -> String {
        format!("/dev/watchdog{}", self.number)
    }

    pub fn feed_until(&self, time: Option<Duration>) {
        lock(&self.shared).feeds_until = time;
    }

    /// What shows without opening it.
    pub fn inspect(&self) -> Option<Fault> {
        let path = self.path();
        if !Path::new(&path).exists() {
            return Some(fitness::missing(&path));
        }
        let can_stop = self.read("nowayout") != "1";
        fitness::check_unopened(&path, &self.read("identity"), can_stop, self.read("state") == "active").err()
    }

    /// With its driver, since a board with two watchdogs may number them differently in its next boot.
    pub fn name(&self) -> String {
        match self.read("identity").as_str() {
            "" => self.path(),
            identity => format!("{} ({identity})", self.path()),
        }
    }

    /// Empty where the kernel has no such file.
    fn read(&self, name: &str) -> String {
        let text = std::fs::read_to_string(format!("/sys/class/watchdog/watchdog{}/{name}", self.number));
        text.unwrap_or_default().trim().into()
    }

    /// This starts it. One with a fault is stopped again, if it can be.
    pub fn open(&self) -> Result<(), (Fault, Device)> {
        let path = self.path();
        let watchdog = Watchdog::new_by_id(self.number).map_err(|error| {
            let fault = match error.kind() {
                ErrorKind::NotFound => fitness::missing(&path),
                ErrorKind::ResourceBusy => fitness::busy(&path),
                _ => Fault::new(FaultKind::Missing, format!("{path} cannot be opened: {error}")),
            };
            (fault, Device::Closed)
        })?;
        let checked = set_up(&watchdog)
            .map_err(|error| {
                Fault::new(FaultKind::Unfit, format!("{path} does not answer as a watchdog: {error}"))
            })
            .and_then(|driver| driver.check(&path, TIMING.timeout));
        lock(&self.shared).open = Some(watchdog);
        checked.map_err(|fault| (fault, if self.stop().is_ok() { Device::Closed } else { Device::Stuck }))
    }

    /// It stays open where it cannot be stopped.
    pub fn stop(&self) -> Result<(), Fault> {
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

fn set_up(watchdog: &Watchdog) -> std::io::Result<Driver> {
    let can_stop = watchdog.set_option(&SetOptionFlags::DisableCard).is_ok();
    if can_stop {
        watchdog.set_option(&SetOptionFlags::EnableCard)?;
        // What counts is the timeout that is read back.
        let _ = watchdog.set_timeout(TIMING.timeout.as_secs() as i32);
    }
    Ok(Driver {
        identity: watchdog.get_driver_identity()?.trim_end_matches('\0').into(),
        can_stop,
        outlives_its_process: watchdog.is_option_supported(&OptionFlags::MagicClose)?,
        resets: !watchdog.is_option_supported(&OptionFlags::AlarmOnly)?,
        can_be_fed: watchdog.is_option_supported(&OptionFlags::KeepalivePing)?,
        timeout: watchdog.get_timeout()?.into(),
    })
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
