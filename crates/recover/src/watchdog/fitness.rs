//! Decides whether a watchdog device is safe to arm, and words each fault for the machine's owner.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::lease::{WatchdogFault, WatchdogFaultKind};

/// The driver `softdog` reports this identity.
const SOFTDOG: &str = "Software Watchdog";
/// Intel's timer can run out twice before it resets the machine. Its driver allows for that only on the oldest chips.
const INTEL_TCO: &str = "iTCO_wdt";
/// The timeouts of `dw_wdt`, as on Rockchip boards, are powers of two of a clock. The driver reports them
/// rounded down.
const DESIGNWARE: &str = "Synopsys DesignWare Watchdog";
/// With a shorter timeout, a brief stall of the agent would reset the node.
const SHORTEST_TIMEOUT_SECONDS: i32 = 4;

/// The driver of an open device reports these facts.
pub struct DeviceCapabilities {
    pub identity: String,
    pub can_stop: bool,
    /// With the magic close, the device keeps running when the process that opened it dies.
    pub has_magic_close: bool,
    pub resets: bool,
    pub can_be_fed: bool,
    /// The driver reported this after the agent had set the timeout.
    pub timeout_seconds: i32,
}

impl DeviceCapabilities {
    pub fn check(&self, path: &str, timeout: Duration) -> Result<(), WatchdogFault> {
        let is_in_use = false;
        check_unopened(path, &self.identity, self.can_stop, is_in_use)?;
        let safe = safe_timeouts(&self.identity, timeout);
        let (kind, cause) = if !self.has_magic_close {
            (
                WatchdogFaultKind::Unfit,
                format!("{path} would stop if its agent crashed, since its driver has no magic close"),
            )
        } else if !self.resets {
            (WatchdogFaultKind::Unfit, format!("{path} only raises an alarm, and resets nothing"))
        } else if !self.can_be_fed {
            (WatchdogFaultKind::Unfit, format!("{path} has a driver that takes no keep-alive call"))
        } else if !safe.contains(&self.timeout_seconds) {
            (
                WatchdogFaultKind::Timeout,
                format!(
                    "{path} was given a timeout of at most {} s, and reports {} s, so it cannot be used",
                    safe.end(),
                    self.timeout_seconds
                ),
            )
        } else {
            return Ok(());
        };
        Err(WatchdogFault::new(kind, cause))
    }
}

/// Returns the timeouts, in seconds, that a driver may report and still reset the machine within `promised`.
fn safe_timeouts(identity: &str, promised: Duration) -> RangeInclusive<i32> {
    let promised = promised.as_secs() as i32;
    let longest = match identity {
        INTEL_TCO => promised / 2,
        DESIGNWARE => promised - 1,
        _ => promised,
    };
    SHORTEST_TIMEOUT_SECONDS..=longest
}

/// Sets the longest safe timeout that the driver takes, since some round a request up. `set` returns what the driver
/// then reports, or `None` if it refuses.
pub fn choose_a_timeout(identity: &str, promised: Duration, mut set: impl FnMut(i32) -> Option<i32>) {
    let safe = safe_timeouts(identity, promised);
    for seconds in safe.clone().rev() {
        if set(seconds).is_some_and(|reported| safe.contains(&reported)) {
            return;
        }
    }
}

/// Looks for the faults that sysfs shows while the device is closed.
pub fn check_unopened(
    path: &str,
    identity: &str,
    can_stop: bool,
    is_in_use: bool,
) -> Result<(), WatchdogFault> {
    if identity == SOFTDOG {
        let cause =
            format!("{path} is softdog, a timer that hangs with the kernel; use the board's own watchdog");
        Err(WatchdogFault::new(WatchdogFaultKind::Software, cause))
    } else if is_in_use {
        Err(busy(path))
    } else if !can_stop {
        Err(cannot_stop(path))
    } else {
        Ok(())
    }
}

pub fn missing(path: &str) -> WatchdogFault {
    let cause = format!(
        "there is no {path}; load its driver, and delete the agent's Pod. Ubuntu deny-lists these drivers, so on \
         Ubuntu load it with modprobe"
    );
    WatchdogFault::new(WatchdogFaultKind::Missing, cause)
}

pub fn busy(path: &str) -> WatchdogFault {
    let cause = format!(
        "another program holds {path}; for systemd, set RuntimeWatchdogSec=0 in \
         /etc/systemd/system.conf.d/99-outlive.conf, and on Talos remove the WatchdogTimerConfig"
    );
    WatchdogFault::new(WatchdogFaultKind::Busy, cause)
}

pub fn renumbered(before: &str, after: &str) -> WatchdogFault {
    let cause = format!(
        "the device was {before}, and is {after}; make the machine load only one watchdog driver, and delete the \
         agent's Pod"
    );
    WatchdogFault::new(WatchdogFaultKind::Unfit, cause)
}

pub fn was_suspended() -> WatchdogFault {
    let cause =
        "the machine was suspended in this boot, which stops its watchdog; mask sleep.target, and reboot";
    WatchdogFault::new(WatchdogFaultKind::Unfit, cause)
}

pub fn cannot_stop(path: &str) -> WatchdogFault {
    let cause = format!(
        "{path} cannot be stopped: once it runs, the node is reset when the agent ends; drain the node, and boot it \
         with the driver's nowayout=0"
    );
    WatchdogFault::new(WatchdogFaultKind::Unfit, cause)
}

pub fn did_not_reset(device: &str, within: Duration) -> WatchdogFault {
    let seconds = within.as_secs();
    let cause =
        format!("{device} did not reset the node within {seconds} s; see whether the firmware blocks it");
    WatchdogFault::new(WatchdogFaultKind::Timeout, cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_hardware_watchdog_that_stops_on_request_alone_and_takes_the_timeout_is_fit() {
        let fault = |change: fn(&mut DeviceCapabilities)| {
            let identity = "Broadcom BCM2835 Watchdog timer".into();
            let mut driver = DeviceCapabilities {
                identity,
                can_stop: true,
                has_magic_close: true,
                resets: true,
                can_be_fed: true,
                timeout_seconds: 8,
            };
            change(&mut driver);
            driver.check("/dev/watchdog0", Duration::from_secs(8)).err().map(|fault| fault.kind)
        };
        assert_eq!(fault(|_| {}), None);
        assert_eq!(
            fault(|driver| driver.identity = "Software Watchdog".into()),
            Some(WatchdogFaultKind::Software)
        );
        assert_eq!(fault(|driver| driver.can_stop = false), Some(WatchdogFaultKind::Unfit));
        assert_eq!(fault(|driver| driver.has_magic_close = false), Some(WatchdogFaultKind::Unfit));
        assert_eq!(fault(|driver| driver.resets = false), Some(WatchdogFaultKind::Unfit));
        assert_eq!(fault(|driver| driver.can_be_fed = false), Some(WatchdogFaultKind::Unfit));
        assert_eq!(fault(|driver| driver.timeout_seconds = 60), Some(WatchdogFaultKind::Timeout));
        assert_eq!(fault(|driver| driver.timeout_seconds = 1), Some(WatchdogFaultKind::Timeout));
    }

    /// `take` plays a driver. For a request, it returns the timeout that it reports, and the seconds until it really
    /// resets the machine. This function returns those seconds, if the device passes the check.
    fn time_to_reset(identity: &str, take: impl Fn(i32) -> Option<(i32, f64)>) -> Option<f64> {
        let promised = Duration::from_secs(8);
        let mut current = (30, 30.0);
        choose_a_timeout(identity, promised, |seconds| {
            current = take(seconds)?;
            Some(current.0)
        });
        let driver = DeviceCapabilities {
            identity: identity.into(),
            can_stop: true,
            has_magic_close: true,
            resets: true,
            can_be_fed: true,
            timeout_seconds: current.0,
        };
        driver.check("/dev/watchdog0", promised).ok().map(|()| (current.1 * 10.0).round() / 10.0)
    }

    #[test]
    fn each_driver_gets_a_timeout_that_really_ends_within_the_promise_or_is_not_used() {
        let exact = |seconds| Some((seconds, f64::from(seconds)));
        assert_eq!(time_to_reset("Broadcom BCM2835 Watchdog timer", exact), Some(8.0));
        assert_eq!(time_to_reset("it takes no timeout", |_| None), None);

        // This driver takes the first of 2^16 to 2^31 cycles whose whole seconds reach the request.
        let designware = |hertz: f64| {
            time_to_reset("Synopsys DesignWare Watchdog", |seconds| {
                let steps = (16..32).map(|power| 2f64.powi(power) / hertz);
                steps.map(|step| (step as i32, step)).find(|(whole, _)| *whole >= seconds)
            })
        };
        assert_eq!([24e6, 100e6, 32e6].map(designware), [Some(5.6), Some(5.4), Some(4.2)]);

        // This driver counts ticks of 0.6 s, twice.
        let intel = |seconds| Some((seconds, f64::from(seconds * 10 / 6) * 0.6 * 2.0));
        assert_eq!(time_to_reset("iTCO_wdt", intel), Some(7.2));
    }
}
