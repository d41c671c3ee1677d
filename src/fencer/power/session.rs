//! Holds what the drivers keep about each device from one call to the next.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use outlive_recover::fence::config::device::PowerDevice;
use parking_lot::Mutex;

use super::connection::DeviceConnection;
use super::home_assistant::HomeAssistantSession;
use super::redfish::RedfishSystem;
use super::shelly::ShellyChallenge;

/// While a node sends no heartbeats, the fencer reads its device every few seconds, and a kept connection saves a
/// handshake each time. It reads a healthy node's device once a minute, and by then a firewall may have dropped the
/// connection without telling either side.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(30);
/// Each connection has buffers of some tens of KiB.
const MAX_CONNECTIONS: usize = 32;
/// A device that is not called for this long has left the configuration.
const SESSION_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct DeviceSession {
    /// The identity in the last reading that had one.
    pub identity: Option<String>,
    /// A BMC described `redfish_system` on this connection.
    pub connection: Option<DeviceConnection>,
    pub redfish_system: Option<RedfishSystem>,
    pub shelly_challenge: Option<Box<ShellyChallenge>>,
    pub home_assistant: HomeAssistantSession,
}

impl DeviceSession {
    /// Remembers a reading's identity. Once a device has given one, a reading without one is an error, because any
    /// device could have sent it.
    pub fn check_identity(&mut self, identity: Option<&str>) -> Result<()> {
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

/// A session belongs to a whole entry under `power`, so a new address or pin starts a new session. The list is in the
/// order of last use, with the oldest first.
#[derive(Default)]
pub struct DeviceSessions(Mutex<Vec<IdleSession>>);

struct IdleSession {
    device: PowerDevice,
    last_used: Instant,
    session: Box<DeviceSession>,
}

impl DeviceSessions {
    pub fn take(&self, device: &PowerDevice) -> Box<DeviceSession> {
        let mut sessions = self.0.lock();
        sessions.retain(|idle| idle.last_used.elapsed() < SESSION_LIFETIME);
        for idle in sessions.iter_mut().take_while(|idle| idle.last_used.elapsed() >= CONNECTION_LIFETIME) {
            idle.session.connection = None;
        }
        match sessions.iter().position(|idle| idle.device == *device) {
            Some(position) => sessions.remove(position).session,
            None => Box::default(),
        }
    }

    pub fn put_back(&self, device: &PowerDevice, session: Box<DeviceSession>) {
        let mut sessions = self.0.lock();
        sessions.retain(|idle| idle.device != *device);
        sessions.push(IdleSession { device: device.clone(), last_used: Instant::now(), session });
        let connected_newest_first =
            sessions.iter_mut().rev().filter(|idle| idle.session.connection.is_some());
        for idle in connected_newest_first.skip(MAX_CONNECTIONS) {
            idle.session.connection = None;
        }
    }
}
