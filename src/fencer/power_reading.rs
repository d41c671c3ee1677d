//! Reads one node and its devices, in the order that keeps the time from the proof to the taint short.

use std::time::Duration;

use futures::future::join_all;
use outlive_kube::ApiError;
use outlive_recover::fence::config::device::{DeviceReading, PowerDevice};
use outlive_recover::fence::observe::heartbeats::LeaseSource;
use outlive_recover::fence::observe::power_reading::PowerReading;

use super::api::node::{self, NodeVersion};
use super::replica::FencerReplica;

pub struct PowerReader<'a> {
    pub replica: &'a FencerReplica,
    pub node: &'a str,
    pub devices: &'a [PowerDevice],
    pub last: Option<&'a PowerReading>,
}

struct DeviceAnswer {
    entry: usize,
    result: DeviceReading,
    arrived: Duration,
}

impl PowerReader<'_> {
    /// A slow device is read before the Node, so a machine that has booted meanwhile shows in its Node or its Lease.
    ///
    /// While a release is being completed, the slow devices' last results are reused. No proof may rest on those, so
    /// this then returns `None` unless the Node is released. It also returns `None` if the Node is gone.
    pub async fn read(
        &self,
        completes_a_release: bool,
    ) -> Result<Option<(PowerReading, NodeVersion)>, ApiError> {
        let replica = self.replica;
        let asked = replica.now();
        let may_reuse = completes_a_release && self.devices.iter().any(PowerDevice::is_slow);
        let reused = if may_reuse { self.last } else { None };
        let mut answers = match reused {
            Some(last) => self.slow_answers_in(last),
            None => self.read_devices(PowerDevice::is_slow).await,
        };

        let permit = replica.power_readings.acquire().await;
        let api = replica.api();
        let answered = answers.iter().filter(|answer| answer.result.is_ok()).map(|answer| answer.arrived);
        let began = answered.min().unwrap_or(replica.now());
        let Some((node, version)) = node::read_node(&api, self.node).await? else {
            replica.data().site.heartbeats.retain_nodes(|name| name != self.node);
            return Ok(None);
        };
        replica.data().site.heartbeats.see_node(node.clone(), replica.now());
        if reused.is_some() && !node.is_released() {
            return Ok(None);
        }
        let lease = node::read_lease(&api, self.node).await?;
        drop(permit);
        // A heartbeat that only a direct read finds shows that the watch has stalled.
        if let Some(lease) = &lease
            && replica.data().site.heartbeats.see_lease(lease.clone(), LeaseSource::Read, replica.now())
        {
            replica.restart_watches.notify_one();
        }

        answers.extend(self.read_devices(|device| !device.is_slow()).await);
        answers.sort_by_key(|answer| answer.entry);
        let results = answers.into_iter().map(|answer| answer.result).collect();
        Ok(Some((
            PowerReading { asked, began, ended: replica.now(), node, lease, devices: results },
            version,
        )))
    }

    fn slow_answers_in(&self, last: &PowerReading) -> Vec<DeviceAnswer> {
        let slow = (0..self.devices.len()).filter(|&entry| self.devices[entry].is_slow());
        slow.map(|entry| DeviceAnswer {
            entry,
            result: last.devices[entry].clone(),
            arrived: self.replica.now(),
        })
        .collect()
    }

    async fn read_devices(&self, is_wanted: impl Fn(&PowerDevice) -> bool) -> Vec<DeviceAnswer> {
        let read = async |entry: usize| {
            let device = &self.devices[entry];
            let result = self.replica.power.read(device).await;
            if let Err(cause) = &result
                && self.last.is_none_or(|last| last.devices[entry].is_ok())
            {
                tracing::warn!(node = self.node, %device, cause, "a device cannot be read");
            }
            DeviceAnswer { entry, result, arrived: self.replica.now() }
        };
        let wanted: Vec<_> =
            (0..self.devices.len()).filter(|&entry| is_wanted(&self.devices[entry])).collect();
        join_all(wanted.into_iter().map(read)).await
    }
}
