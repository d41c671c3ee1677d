//! Takes one step that the decision has chosen, by calling the API server or the node's power devices.

use std::time::Duration;

use futures::future::join_all;
use outlive_kube::ApiError;
use outlive_recover::fence::config::device::Power;
use outlive_recover::fence::decide::DISTRUST_ANNOTATION;
use outlive_recover::fence::decide::step::{FenceStep, NodeChange, PowerCommand};
use outlive_recover::fence::decide::wait_reason::WaitReason;
use outlive_recover::fence::event::{EventReason, FenceEvent};
use outlive_recover::fence::observe::node::WorkloadReading;

use super::NodeWorker;
use crate::fencer::api::node;
use crate::fencer::power_reading::PowerReader;
use crate::fencer::{pods, watchdogs};

/// For this long after its taint, a node's slow devices are not read, so that its workloads do not wait for them.
const TIME_TO_COMPLETE_A_RELEASE: Duration = Duration::from_secs(9);

impl NodeWorker {
    pub(super) async fn take(&mut self, step: FenceStep) -> Result<(), ApiError> {
        match step {
            FenceStep::Wait(WaitReason::Healthy) => {
                self.refresh_healthy_node().await;
                Ok(())
            }
            FenceStep::Wait(reason) => {
                self.publish(&reason);
                Ok(())
            }
            FenceStep::ReadPower => self.read_power().await,
            FenceStep::ReadWorkloads => self.read_workloads().await,
            FenceStep::Change { what, by } => self.change(what, by).await,
            FenceStep::MarkPods => self.mark_pods().await,
            FenceStep::KeepPods(edits) => pods::keep(&self.replica, &mut self.observed, &edits).await,
            FenceStep::RestorePods(edits) => {
                pods::restore(&self.replica, &self.name, &mut self.observed, &edits).await
            }
            FenceStep::FinishEvictions => {
                pods::finish_evictions(&self.replica, &self.name, &mut self.observed).await
            }
            FenceStep::Write(write) => {
                // A write holds a copy of the whole state, and all workers may wait for the lock at once.
                drop(write);
                self.write().await
            }
            FenceStep::EditLease(edit) => watchdogs::edit(&self.replica, &self.name, &edit).await,
            FenceStep::AnnotateDistrust(value) => {
                self.observed.invalidate_power_reading();
                node::annotate(&self.replica.api(), &self.name, DISTRUST_ANNOTATION, value.as_deref()).await
            }
            FenceStep::EmergencyPowerOn => {
                self.emergency_power_on().await;
                Ok(())
            }
        }
    }

    async fn emergency_power_on(&mut self) {
        tracing::warn!(
            node = self.name,
            "the machine may be off and the fencer cannot store its next step, so it is switched on again"
        );
        let entries = (0..self.machine.power.len()).collect();
        let refusals = self.send(PowerCommand { to: Power::On, entries, by: Duration::MAX }).await;
        refusals.iter().for_each(|refusal| tracing::warn!(node = self.name, "{refusal}"));
        self.observed.see_emergency_power_on(refusals.is_empty(), self.replica.now());
    }

    async fn read_power(&mut self) -> Result<(), ApiError> {
        let last = self.observed.last_power_reading();
        let completes_a_release =
            self.released_at.is_some_and(|at| self.replica.now() < at + TIME_TO_COMPLETE_A_RELEASE);
        let reader =
            PowerReader { replica: &self.replica, node: &self.name, devices: &self.machine.power, last };
        let Some((reading, version)) = reader.read(completes_a_release).await? else {
            self.released_at = None;
            return Ok(());
        };
        self.observed.see_power(reading);
        self.version = Some(version);
        Ok(())
    }

    async fn read_workloads(&mut self) -> Result<(), ApiError> {
        let replica = &self.replica;
        let _permit = replica.workload_readings.acquire().await;
        let began = replica.now();
        let release = replica.data().site.state().record(&self.name).release.clone();
        let awaited = release.map(|release| release.awaited).unwrap_or_default();
        let workloads = pods::read_workloads(replica, &self.name, &mut self.observed, &awaited)
            .await
            .map_err(|error| error.to_string());
        self.observed.see_workloads(WorkloadReading { began, ended: replica.now(), workloads });
        Ok(())
    }

    async fn change(&mut self, what: NodeChange, by: Duration) -> Result<(), ApiError> {
        self.observed.invalidate_power_reading();
        let (Some(version), Some(time_left)) = (self.version.take(), by.checked_sub(self.replica.now()))
        else {
            return Ok(());
        };
        if matches!(what, NodeChange::Taint | NodeChange::TaintAroundKeptPods) {
            self.released_at = Some(self.replica.now());
        }
        let api = self.replica.api().with_time_limit(time_left);
        node::change(&api, &self.name, &version, what, self.replica.clock()).await
    }

    async fn mark_pods(&mut self) -> Result<(), ApiError> {
        let Some(WorkloadReading { workloads: Ok(workloads), .. }) = &mut self.observed.workloads else {
            return Ok(());
        };
        for pod in workloads.pods.iter_mut().filter(|pod| pod.ready) {
            node::mark_not_ready(&self.replica.api(), pod, self.replica.clock()).await?;
            pod.ready = false;
        }
        Ok(())
    }

    async fn write(&mut self) -> Result<(), ApiError> {
        let replica = self.replica.clone();
        let mut version = replica.state_version.lock().await;
        // Another worker may have written while this one waited for the lock, so the write is decided again.
        let Some(FenceStep::Write(write)) = self.decide() else { return Ok(()) };
        if !replica.write_state(&mut version, write.state).await? {
            return Ok(());
        }
        drop(version);
        if let Some(event) = write.event {
            replica.record_event(event);
        }
        match write.command {
            Some(command) => self.switch(command).await,
            None => Ok(()),
        }
    }

    /// Returns a sentence for each device that did not take the command.
    async fn send(&mut self, PowerCommand { to, entries, by }: PowerCommand) -> Vec<String> {
        self.observed.invalidate_power_reading();
        let replica = &self.replica;
        let switch = async |entry: usize| {
            let device = &self.machine.power[entry];
            let switched = if replica.now() < by {
                replica.power.switch(device, to).await
            } else {
                Err("the reading had become too old, so no command was sent".into())
            };
            switched.err().map(|cause| format!("Cannot switch {device} {}: {cause}.", to.name()))
        };
        join_all(entries.into_iter().map(switch)).await.into_iter().flatten().collect()
    }

    /// Sends the command, and records an Event for each refusal that the last command did not get too.
    async fn switch(&mut self, command: PowerCommand) -> Result<(), ApiError> {
        self.released_at = None;
        let mut refusals = self.send(command).await;
        let earlier = std::mem::replace(&mut self.refusals, refusals.clone());
        refusals.retain(|message| !earlier.contains(message));
        let replica = &self.replica;
        for message in refusals {
            let event = FenceEvent { node: self.name.clone(), reason: EventReason::SwitchFailed, message };
            replica.record_event(event.clone());
            let mut version = replica.state_version.lock().await;
            let mut state = replica.data().site.state().clone();
            if replica.data().site.state_problem.is_none() {
                state.writes += 1;
                state.add_to_history(&event, replica.clock());
                replica.write_state(&mut version, state).await?;
            }
        }
        Ok(())
    }
}
