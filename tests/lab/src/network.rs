//! Gives each lab a loopback /24 of its own, so that labs can run side by side.

use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::{Context, Result, bail};

/// Whoever listens on this port of a range's first address owns the range, until it exits.
const LOCK_PORT: u16 = 17443;

pub(crate) struct Network {
    /// The control plane listens on this address, the first of the range. Services get the others.
    pub host: Ipv4Addr,
    _lock: Option<TcpListener>,
}

impl Network {
    pub fn reserve() -> Result<Self> {
        for attempt in 0..100 {
            let [a, b, ..] = RandomState::new().hash_one(attempt).to_le_bytes();
            let host = Ipv4Addr::new(127, 64 + a % 128, b, 1);
            match TcpListener::bind((host, LOCK_PORT)) {
                Ok(lock) => return Ok(Self { host, _lock: Some(lock) }),
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                Err(error) => bail!("cannot listen on {host}: {error}; the lab needs Linux's 127.0.0.0/8"),
            }
        }
        bail!("port {LOCK_PORT} is taken on every loopback address tried")
    }

    /// Takes no lock, so it is only for a network namespace that no other lab is in.
    pub fn at(host: Ipv4Addr) -> Self {
        Self { host, _lock: None }
    }

    pub fn service_range(&self) -> String {
        let [a, b, c, _] = self.host.octets();
        format!("{a}.{b}.{c}.0/24")
    }

    /// Returns distinct free ports. No other lab uses this host, so they stay free.
    pub fn free_addresses<const N: usize>(&self) -> Result<[SocketAddr; N]> {
        let mut addresses = [SocketAddr::from((self.host, 0)); N];
        let mut held = Vec::new();
        for address in &mut addresses {
            let listener = TcpListener::bind(*address).context("cannot find a free port")?;
            *address = listener.local_addr()?;
            held.push(listener);
        }
        Ok(addresses)
    }
}
