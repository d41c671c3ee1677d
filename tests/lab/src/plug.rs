//! Simulates a smart plug that speaks Tasmota's protocol, and switches a simulated node or a virtual machine.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::{Value, json};

use crate::wait::must;

const THREE_DAYS: Duration = Duration::from_secs(3 * 86_400);

/// Dropping a plug closes its port.
pub struct Plug {
    address: SocketAddr,
    state: Arc<Mutex<PlugState>>,
    /// This plug answers at `address`. It is `None` once the port is closed.
    at_address: Arc<Mutex<Option<Arc<Mutex<PlugState>>>>>,
}

struct PlugState {
    mac: String,
    is_on: bool,
    /// The meter shows this while the relay is on.
    watts: Option<f64>,
    /// The uptime had the first value at the second.
    uptime: (Duration, Instant),
    hangs: bool,
    lies: bool,
    commands_to_lose: usize,
    commands: Vec<bool>,
    load: Box<dyn FnMut(bool) + Send>,
}

impl Plug {
    /// The plug starts on, has run for days, and measures 12 W. It reads Off only once `load` has returned.
    #[track_caller]
    pub fn new(host: IpAddr, load: impl FnMut(bool) + Send + 'static) -> Plug {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let [a, b, c, d] = MADE.fetch_add(1, Ordering::Relaxed).to_be_bytes();
        let port = must(TcpListener::bind((host, 0)).context("the plug cannot listen"));
        let address = must(port.local_addr().context("the plug has no address"));
        let state = Arc::new(Mutex::new(PlugState {
            mac: format!("02:AB:{a:02X}:{b:02X}:{c:02X}:{d:02X}"),
            is_on: true,
            watts: Some(12.0),
            uptime: (THREE_DAYS, Instant::now()),
            hangs: false,
            lies: false,
            commands_to_lose: 0,
            commands: Vec::new(),
            load: Box::new(load),
        }));
        let at_address = Arc::new(Mutex::new(Some(state.clone())));
        let shared = at_address.clone();
        std::thread::spawn(move || {
            for stream in port.incoming().flatten() {
                let Some(state) = lock(&shared).clone() else { return };
                std::thread::spawn(move || answer(&stream, &state));
            }
        });
        Plug { address, state, at_address }
    }

    /// Returns the address that the plug had at first.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Returns the plug's entry under `power`, with the address that it had at first.
    pub fn entry(&self) -> String {
        format!("tasmota: {{url: '{}'}}", self.url())
    }

    /// Presses its button.
    pub fn set(&self, on: bool) {
        lock(&self.state).set(on);
    }

    pub fn is_on(&self) -> bool {
        lock(&self.state).is_on
    }

    /// Sets what its meter shows while the relay is on.
    pub fn set_watts(&self, watts: f64) {
        lock(&self.state).watts = Some(watts);
    }

    pub fn remove_meter(&self) {
        lock(&self.state).watts = None;
    }

    /// The plug's uptime starts again. The relay stays as it is.
    pub fn restart(&self) {
        lock(&self.state).uptime = (Duration::ZERO, Instant::now());
    }

    /// Each address then answers as the other plug. Both plugs keep their machines.
    pub fn swap_addresses(&self, other: &Plug) {
        std::mem::swap(&mut *lock(&self.at_address), &mut *lock(&other.at_address));
    }

    /// A hanging plug accepts each call, and never answers.
    pub fn set_hanging(&self, hangs: bool) {
        lock(&self.state).hangs = hangs;
    }

    /// The next commands get no answer, have no effect, and do not appear in [`Plug::commands`].
    pub fn lose_next_commands(&self, number: usize) {
        lock(&self.state).commands_to_lose = number;
    }

    /// The next reading says Off and 0 W, whatever the relay does.
    pub fn lie_once(&self) {
        lock(&self.state).lies = true;
    }

    /// Returns the commands that the plug has received over the network. `true` is on.
    pub fn commands(&self) -> Vec<bool> {
        lock(&self.state).commands.clone()
    }
}

impl Drop for Plug {
    fn drop(&mut self) {
        *lock(&self.at_address) = None;
        let _ = TcpStream::connect(self.address);
    }
}

impl PlugState {
    fn set(&mut self, on: bool) {
        if std::mem::replace(&mut self.is_on, on) != on {
            (self.load)(on);
        }
    }

    /// Returns the answer to `Power1 On` or `Power1 Off`, unless the command is lost.
    fn command(&mut self, on: bool) -> Option<Value> {
        if self.commands_to_lose > 0 {
            self.commands_to_lose -= 1;
            return None;
        }
        self.commands.push(on);
        self.set(on);
        Some(json!({"POWER": state_text(on)}))
    }

    /// Returns the answer to `Status 0`.
    fn status(&mut self) -> Value {
        let lies = std::mem::take(&mut self.lies);
        let is_on = self.is_on && !lies;
        let sensors = match self.watts {
            Some(watts) if is_on => json!({"ENERGY": {"Power": watts, "Voltage": 230}}),
            Some(_) => json!({"ENERGY": {"Power": 0, "Voltage": 0}}),
            None => json!({}),
        };
        let (uptime, at) = self.uptime;
        json!({
            "StatusNET": {"Mac": self.mac},
            "StatusSNS": sensors,
            "StatusSTS": {"UptimeSec": (uptime + at.elapsed()).as_secs(), "POWER": state_text(is_on)},
        })
    }
}

fn state_text(is_on: bool) -> &'static str {
    if is_on { "ON" } else { "OFF" }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn answer(mut stream: &TcpStream, state: &Mutex<PlugState>) -> io::Result<()> {
    let head: Vec<_> =
        BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    if lock(state).hangs {
        return io::copy(&mut stream, &mut io::sink()).map(drop);
    }
    let body = match head.first().and_then(|line| line.split([' ', '&']).nth(1)) {
        Some("/cm?cmnd=Status%200") => Some(lock(state).status()),
        Some("/cm?cmnd=Power1%20On") => lock(state).command(true),
        Some("/cm?cmnd=Power1%20Off") => lock(state).command(false),
        _ => Some(json!({"Command": "Unknown"})),
    };
    match body {
        Some(body) => stream.write_all(format!("HTTP/1.0 200 OK\r\n\r\n{body}").as_bytes()),
        None => Ok(()),
    }
}
