//! A smart plug that speaks Tasmota's protocol, and really switches something.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;

use crate::wait::must;

/// Dropping it closes its port.
pub struct Plug {
    address: SocketAddr,
    relay: Arc<Mutex<Relay>>,
}

struct Relay {
    is_on: bool,
    hangs: bool,
    is_dropped: bool,
    commands: Vec<bool>,
    load: Box<dyn FnMut(bool) + Send>,
}

impl Plug {
    /// It starts on. It reads Off only once `load` has returned.
    #[track_caller]
    pub fn new(host: IpAddr, load: impl FnMut(bool) + Send + 'static) -> Plug {
        let port = must(TcpListener::bind((host, 0)).context("the plug cannot listen"));
        let address = must(port.local_addr().context("the plug has no address"));
        let relay = Relay {
            is_on: true,
            hangs: false,
            is_dropped: false,
            commands: Vec::new(),
            load: Box::new(load),
        };
        let relay = Arc::new(Mutex::new(relay));
        let shared = relay.clone();
        std::thread::spawn(move || {
            for stream in port.incoming().flatten().take_while(|_| !lock(&shared).is_dropped) {
                let relay = shared.clone();
                std::thread::spawn(move || answer(&stream, &relay));
            }
        });
        Plug { address, relay }
    }

    /// Its entry under `power`.
    pub fn entry(&self) -> String {
        format!("tasmota: {{url: 'http://{}'}}", self.address)
    }

    /// Presses its button.
    pub fn set(&self, on: bool) {
        lock(&self.relay).set(on);
    }

    pub fn is_on(&self) -> bool {
        lock(&self.relay).is_on
    }

    /// It then takes each call, and never answers.
    pub fn set_hanging(&self, hangs: bool) {
        lock(&self.relay).hangs = hangs;
    }

    /// What it has been told over the network; `true` is on.
    pub fn commands(&self) -> Vec<bool> {
        lock(&self.relay).commands.clone()
    }
}

impl Drop for Plug {
    fn drop(&mut self) {
        lock(&self.relay).is_dropped = true;
        let _ = TcpStream::connect(self.address);
    }
}

impl Relay {
    fn set(&mut self, on: bool) {
        if std::mem::replace(&mut self.is_on, on) != on {
            (self.load)(on);
        }
    }
}

fn lock(relay: &Mutex<Relay>) -> MutexGuard<'_, Relay> {
    relay.lock().unwrap_or_else(PoisonError::into_inner)
}

fn answer(mut stream: &TcpStream, relay: &Mutex<Relay>) -> io::Result<()> {
    let head: Vec<_> =
        BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    if lock(relay).hangs {
        return io::copy(&mut stream, &mut io::sink()).map(drop);
    }
    let mut relay = lock(relay);
    for (command, on) in [("cmnd=Power1%20On", true), ("cmnd=Power1%20Off", false)] {
        if head.first().is_some_and(|line| line.contains(command)) {
            relay.commands.push(on);
            relay.set(on);
        }
    }
    write!(stream, "HTTP/1.0 200 OK\r\n\r\n{{\"POWER\":\"{}\"}}", if relay.is_on { "ON" } else { "OFF" })
}
