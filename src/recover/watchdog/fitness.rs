//! Whether a watchdog device can keep the promise, and if not, what to tell its owner.

use std::time::Duration;

use super::lease::{Fault, FaultKind};

/// What `softdog` calls itself.
const SOFTWARE: &str = "Software Watchdog";

/// What an open device says of itself.
pub struct Driver {
    pub identity: String,
    pub can_stop: bool,
    /// It has the magic close.
    pub outlives_its_process: bool,
    pub resets: bool,
    pub can_be_fed: bool,
    /// In seconds, after it was set.
    pub timeout: i64,
}

impl Driver {
    pub fn check(&self, path: &str, timeout: Duration) -> Result<(), Fault> {
        check_unopened(path, &self.identity, self.can_stop, false)?;
        let wanted = timeout.as_secs() as i64;
        let (kind, cause) = if !self.outlives_its_process {
            (
                FaultKind::Unfit,
                format!("{path} would stop if its agent crashed, since its driver has no magic close"),
            )
        } else if !self.resets {
            (FaultKind::Unfit, format!("{path} only raises an alarm, and resets nothing"))
        } else if !self.can_be_fed {
            (FaultKind::Unfit, format!("{path} has a driver that takes no keep-alive call"))
        } else if self.timeout != wanted {
            (
                FaultKind::Timeout,
                format!(
                    "{path} was given a timeout of {wanted} s, and reports {} s, so it cannot be used",
                    self.timeout
                ),
            )
        } else {
            return Ok(());
        };
        Err(Fault::new(kind, cause))
    }
}

pub fn check_unopened(path: &str, identity: &str, can_stop: bool, is_in_use: bool) -> Result<(), Fault> {
    if identity == SOFTWARE {
        let cause =
            format!("{path} is softdog, a timer that hangs with the kernel; use the board's own watchdog");
        Err(Fault::new(FaultKind::Software, cause))
    } else if is_in_use {
        Err(busy(path))
    } else if !can_stop {
        Err(cannot_stop(path))
    } else {
        Ok(())
    }
}

pub fn missing(path: &str) -> Fault {
    Fault::new(FaultKind::Missing, format!("there is no {path}; load its driver, and delete the agent's Pod"))
}

pub fn busy(path: &str) -> Fault {
    Fault::new(
        FaultKind::Busy,
        format!("another program holds {path}; for systemd, set RuntimeWatchdogSec=0"),
    )
}

pub fn cannot_stop(path: &str) -> Fault {
    let cause = format!(
        "{path} cannot be stopped: once it runs, the node is reset when its agent ends; drain it, and boot it with the driver's nowayout=0"
    );
    Fault::new(FaultKind::Unfit, cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_hardware_watchdog_that_stops_on_request_alone_and_takes_the_timeout_is_fit() {
        let fault = |spoil: fn(&mut Driver)| {
            let identity = "Broadcom BCM2835 Watchdog timer".into();
            let mut driver = Driver {
                identity,
                can_stop: true,
                outlives_its_process: true,
                resets: true,
                can_be_fed: true,
                timeout: 8,
            };
            spoil(&mut driver);
            driver.check("/dev/watchdog0", Duration::from_secs(8)).err().map(|fault| fault.kind)
        };
        assert_eq!(fault(|_| {}), None);
        assert_eq!(fault(|driver| driver.identity = "Software Watchdog".into()), Some(FaultKind::Software));
        assert_eq!(fault(|driver| driver.can_stop = false), Some(FaultKind::Unfit));
        assert_eq!(fault(|driver| driver.outlives_its_process = false), Some(FaultKind::Unfit));
        assert_eq!(fault(|driver| driver.resets = false), Some(FaultKind::Unfit));
        assert_eq!(fault(|driver| driver.can_be_fed = false), Some(FaultKind::Unfit));
        assert_eq!(fault(|driver| driver.timeout = 60), Some(FaultKind::Timeout));
        assert_eq!(fault(|driver| driver.timeout = 1), Some(FaultKind::Timeout));
    }
}
