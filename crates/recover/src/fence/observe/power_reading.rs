//! One reading of a node and of its devices.

use std::time::Duration;

use outlive_model::object::node::{Lease, Node};

use crate::fence::config::device::{DeviceReading, Power};

/// The slow devices, then the Node, then its Lease, then the other devices.
#[derive(Debug, Clone)]
pub struct PowerReading {
    /// When the first device was asked, if that was a slow one. Otherwise the same as `began`.
    pub asked: Duration,
    /// No answer came, and the Node was not read, before this.
    pub began: Duration,
    pub ended: Duration,
    pub node: Node,
    pub lease: Option<Lease>,
    pub devices: Vec<DeviceReading>,
}

impl PowerReading {
    /// Never of a node that has no device.
    pub fn all_read(&self, power: Power) -> bool {
        !self.devices.is_empty() && self.entries_that_read(power).len() == self.devices.len()
    }

    pub fn any_reads(&self, power: Power) -> bool {
        !self.entries_that_read(power).is_empty()
    }

    pub fn reads(&self, entry: usize, power: Power) -> bool {
        self.devices[entry].as_ref().is_ok_and(|measured| measured.power == power)
    }

    /// How long the device that started last has run, where any device tells that.
    pub fn shortest_uptime(&self) -> Option<Duration> {
        self.devices.iter().flatten().filter_map(|measured| measured.uptime).min()
    }

    /// What the machine draws through all its relays together, since a spare supply may draw nothing.
    pub fn watts(&self) -> Option<f64> {
        let mut total = 0.0;
        for reading in &self.devices {
            let measured = reading.as_ref().ok()?;
            if measured.power == Power::On {
                total += measured.watts?;
            }
        }
        self.any_reads(Power::On).then_some(total)
    }

    pub fn entries_that_read(&self, power: Power) -> Vec<usize> {
        (0..self.devices.len()).filter(|&entry| self.reads(entry, power)).collect()
    }
}
