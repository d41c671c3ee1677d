//! One reading of a node and of its devices.

use std::time::Duration;

use outlive_model::object::node::{Lease, Node};

use crate::fence::config::device::{DeviceReading, Power};

/// The fencer reads the slow devices, then the Node, then its Lease, and then the other devices.
#[derive(Debug, Clone)]
pub struct PowerReading {
    /// When the first device was asked, if that was a slow one. Otherwise this is the same as `began`.
    pub asked: Duration,
    /// No device answered before this time, and the Node was not read before it. The reading's age counts from here.
    pub began: Duration,
    pub ended: Duration,
    pub node: Node,
    pub lease: Option<Lease>,
    /// The results, in the order of the node's `power` list.
    pub devices: Vec<DeviceReading>,
}

impl PowerReading {
    /// This is false for a node that has no device.
    pub fn all_read(&self, power: Power) -> bool {
        !self.devices.is_empty() && self.entries_that_read(power).len() == self.devices.len()
    }

    pub fn any_reads(&self, power: Power) -> bool {
        !self.entries_that_read(power).is_empty()
    }

    /// A device whose Off has a doubt reads neither On nor Off.
    pub fn reads(&self, entry: usize, power: Power) -> bool {
        match power {
            Power::On => self.devices[entry].as_ref().is_ok_and(|measured| measured.power == Power::On),
            Power::Off => self.says_off(entry) && self.doubt(entry).is_none(),
        }
    }

    /// Whether the device says Off, with or without proof.
    pub fn says_off(&self, entry: usize) -> bool {
        self.devices[entry].as_ref().is_ok_and(|measured| measured.power == Power::Off)
    }

    pub fn doubt(&self, entry: usize) -> Option<&str> {
        self.devices[entry].as_ref().ok()?.doubt.as_deref()
    }

    pub fn has_a_doubt(&self) -> bool {
        self.devices.iter().flatten().any(|measured| measured.doubt.is_some())
    }

    /// How long a change may take to show in all devices.
    pub fn longest_delay(&self) -> Duration {
        self.devices.iter().flatten().map(|measured| measured.delay).max().unwrap_or_default()
    }

    /// How long the device that started last has been running, if any device reports that.
    pub fn shortest_uptime(&self) -> Option<Duration> {
        self.devices.iter().flatten().filter_map(|measured| measured.uptime).min()
    }

    /// What the machine draws through all its relays together. The sum counts, because a spare supply may draw nothing.
    pub fn watts(&self) -> Option<f64> {
        let mut total = 0.0;
        for result in &self.devices {
            let measured = result.as_ref().ok()?;
            if measured.power == Power::On {
                total += measured.watts?;
            }
        }
        if self.any_reads(Power::On) { Some(total) } else { None }
    }

    pub fn entries_that_read(&self, power: Power) -> Vec<usize> {
        (0..self.devices.len()).filter(|&entry| self.reads(entry, power)).collect()
    }
}
