//! What the drivers keep of each device from one call to the next.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use http_auth::PasswordClient;
use outlive_recover::fence::config::device::PowerDevice;

use super::http::Connection;

/// A silent node's device is read every few seconds, and that is when a handshake costs. A healthy node's is read
/// once a minute, by when a firewall may have dropped the connection without a word.
const CONNECTION_LASTS: Duration = Duration::from_secs(30);
/// Each has buffers of some tens of KiB.
const MAX_CONNECTIONS: usize = 32;
/// A device that is not called for this long has left the configuration.
const SESSION_LASTS: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Session {
    /// The identity in the last reading that had one.
    pub identity: Option<String>,
    /// The connection on which a BMC described `system`.
    pub connection: Option<Connection>,
    pub system: Option<System>,
    pub challenge: Option<Box<Challenge>>,
}

/// A Redfish system.
pub struct System {
    pub path: String,
    pub uuid: Option<String>,
    /// The path of its action `ComputerSystem.Reset`.
    pub reset: Option<String>,
}

/// A Shelly's last request for a password. It holds the nonce, and counts the uses of that.
pub struct Challenge {
    pub mac: String,
    pub client: PasswordClient,
}

impl Session {
    /// An answer without the identity could be any device's.
    pub fn see_identity(&mut self, identity: Option<&str>) -> Result<()> {
        match (identity, &self.identity) {
            (Some(identity), _) => self.identity = Some(identity.into()),
            (None, Some(earlier)) => bail!(
                "it gave the identity {earlier} before, and now gives none; if it was replaced, restart the fencer"
            ),
            (None, None) => {}
        }
        Ok(())
    }
}

/// A session belongs to a whole entry, so a new address or pin starts a new one. The last one used comes last.
#[derive(Default)]
pub struct Sessions(Mutex<Vec<Kept>>);

struct Kept {
    device: PowerDevice,
    used: Instant,
    session: Box<Session>,
}

impl Sessions {
    pub fn take(&self, device: &PowerDevice) -> Box<Session> {
        let mut all = self.lock();
        all.retain(|kept| kept.used.elapsed() < SESSION_LASTS);
        for kept in all.iter_mut().take_while(|kept| kept.used.elapsed() >= CONNECTION_LASTS) {
            kept.session.connection = None;
        }
        match all.iter().position(|kept| kept.device == *device) {
            Some(at) => all.remove(at).session,
            None => Box::default(),
        }
    }

    pub fn put_back(&self, device: &PowerDevice, session: Box<Session>) {
        let mut all = self.lock();
        all.retain(|kept| kept.device != *device);
        all.push(Kept { device: device.clone(), used: Instant::now(), session });
        let connected = all.iter_mut().rev().filter(|kept| kept.session.connection.is_some());
        for kept in connected.skip(MAX_CONNECTIONS) {
            kept.session.connection = None;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Kept>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
