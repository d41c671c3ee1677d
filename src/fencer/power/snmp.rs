//! Reads and switches a switch's PoE port (RFC 3621) or an APC PDU's outlet, over SNMP v2c.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::select_all;
use outlive_recover::fence::config::device::{Measurement, Power};
use outlive_recover::fence::config::snmp::{Outlet, Snmp};
use snmp2::{AsyncSession, Oid, Value};

use super::credentials::Credentials;
use super::driver::{PowerDriver, TIME_TO_READ_A_FAST_DEVICE, TIME_TO_SWITCH_A_RELAY};
use super::identity;
use super::session::DeviceSession;

/// The MIB calls these pethPsePortAdminEnable and pethPsePortDetectionStatus.
const POE_ENABLE: &[u64] = &[1, 3, 6, 1, 2, 1, 105, 1, 1, 1, 3];
const POE_DETECTION: &[u64] = &[1, 3, 6, 1, 2, 1, 105, 1, 1, 1, 6];
/// The MIB calls these rPDUOutletControlOutletCommand and rPDUOutletStatusOutletState.
const APC_COMMAND: &[u64] = &[1, 3, 6, 1, 4, 1, 318, 1, 1, 12, 3, 3, 1, 1, 4];
const APC_STATE: &[u64] = &[1, 3, 6, 1, 4, 1, 318, 1, 1, 12, 3, 5, 1, 1, 4];
/// The MIBs call these dot1dBaseBridgeAddress, rPDUIdentSerialNumber and sysUpTime.
const BRIDGE_ADDRESS: &[u64] = &[1, 3, 6, 1, 2, 1, 17, 1, 1, 0];
const APC_SERIAL_NUMBER: &[u64] = &[1, 3, 6, 1, 4, 1, 318, 1, 1, 12, 1, 6, 0];
const UPTIME: &[u64] = &[1, 3, 6, 1, 2, 1, 1, 3, 0];

const ON: i64 = 1;
const OFF: i64 = 2;
const POE_DISABLED: i64 = 1;
const POE_SEARCHING: i64 = 2;
const POE_DELIVERING: i64 = 3;
const POE_FAULT: i64 = 4;
const POE_OTHER_FAULT: i64 = 6;
/// RFC 3621 has no meter for a port. This is the most that a port delivers under IEEE 802.3af.
const POE_NOMINAL_WATTS: f64 = 15.4;

const TRIES: u32 = 4;
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_secs(1);

impl PowerDriver for Snmp {
    const TIME_TO_READ: Duration = TIME_TO_READ_A_FAST_DEVICE;
    const TIME_TO_SWITCH: Duration = TIME_TO_SWITCH_A_RELAY;

    async fn read(&self, credentials: &Credentials, _: &mut DeviceSession) -> Result<Measurement> {
        let outlet = self.outlet().context("the entry names no outlet")?;
        let (states, identity_oid) = match outlet {
            Outlet::Poe { .. } => {
                (vec![cell(POE_ENABLE, outlet)?, cell(POE_DETECTION, outlet)?], BRIDGE_ADDRESS)
            }
            Outlet::Apc(_) => (vec![cell(APC_STATE, outlet)?], APC_SERIAL_NUMBER),
        };
        let all = [states.clone(), vec![oid(identity_oid)?, oid(UPTIME)?]].concat();
        let mut answer = retransmit(|| get(self, credentials, &all)).await?;
        // Some agents refuse a whole request for one object that they lack.
        if answer.error_status != 0 {
            answer = retransmit(|| get(self, credentials, &states)).await?;
        }
        check_status(answer.error_status)?;
        let mut numbers = Vec::new();
        for (position, asked) in states.iter().enumerate() {
            match answer.values.get(position) {
                Some(SnmpValue::Integer(number)) => numbers.push(*number),
                _ => bail!("it has no such port or outlet: it gives no number for {asked}"),
            }
        }
        let (power, watts) = power_and_watts(outlet, &numbers)?;
        let identity = match (outlet, answer.values.get(states.len())) {
            (Outlet::Poe { .. }, Some(SnmpValue::Octets(address))) => identity::mac_of_bytes(address),
            (Outlet::Apc(_), Some(SnmpValue::Octets(text))) => identity::serial_number(text),
            _ => None,
        };
        let uptime = match answer.values.get(states.len() + 1) {
            Some(SnmpValue::Time(uptime)) => Some(*uptime),
            _ => None,
        };
        Ok(Measurement { identity, watts, uptime, ..power.into() })
    }

    async fn switch(&self, credentials: &Credentials, _: &mut DeviceSession, to: Power) -> Result<()> {
        let outlet = self.outlet().context("the entry names no outlet")?;
        let oid = match outlet {
            Outlet::Poe { .. } => cell(POE_ENABLE, outlet)?,
            Outlet::Apc(_) => cell(APC_COMMAND, outlet)?,
        };
        let number = match to {
            Power::On => ON,
            Power::Off => OFF,
        };
        retransmit(|| set(self, credentials, &oid, number)).await
    }

    fn hint_after_a_timeout(&self) -> Option<&'static str> {
        Some("a device also ignores a wrong community")
    }
}

fn power_and_watts(outlet: Outlet, numbers: &[i64]) -> Result<(Power, Option<f64>)> {
    Ok(match (outlet, numbers) {
        (Outlet::Apc(_), [OFF]) => (Power::Off, None),
        (Outlet::Apc(_), [ON]) => (Power::On, None),
        (Outlet::Poe { .. }, [OFF, POE_DISABLED]) => (Power::Off, Some(0.0)),
        (Outlet::Poe { .. }, [ON, POE_DELIVERING]) => (Power::On, Some(POE_NOMINAL_WATTS)),
        // An enabled port that delivers nothing is not Off: it delivers again as soon as it finds a machine.
        (Outlet::Poe { .. }, [ON, POE_DISABLED | POE_SEARCHING | POE_FAULT | POE_OTHER_FAULT]) => {
            (Power::On, Some(0.0))
        }
        (Outlet::Poe { .. }, [ON, _]) => (Power::On, None),
        _ => bail!("it answers {numbers:?}, which is neither on nor off"),
    })
}

fn oid(parts: &[u64]) -> Result<Oid<'static>> {
    Oid::from(parts).map_err(|error| anyhow!("cannot make its OID: {error:?}"))
}

/// Returns the OID of the outlet's row in a column of a table.
fn cell(column: &[u64], outlet: Outlet) -> Result<Oid<'static>> {
    let mut parts = column.to_vec();
    match outlet {
        Outlet::Poe { group, port } => parts.extend([u64::from(group), u64::from(port)]),
        Outlet::Apc(number) => parts.push(number.into()),
    }
    oid(&parts)
}

/// snmp2 sends a request only once, and UDP may lose it. The earlier tries keep listening, so a slow answer counts too.
async fn retransmit<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> Result<T> {
    let mut tries = Vec::new();
    for earlier_tries in 0..TRIES {
        let request = request();
        tries.push(Box::pin(async move {
            tokio::time::sleep(PAUSE_BETWEEN_TRIES * earlier_tries).await;
            request.await
        }));
    }
    let (first_result, ..) = select_all(tries).await;
    first_result
}

struct SnmpAnswer {
    error_status: u32,
    /// The values are in the order of the request.
    values: Vec<SnmpValue>,
}

enum SnmpValue {
    Integer(i64),
    Octets(Vec<u8>),
    Time(Duration),
    Other,
}

async fn get(settings: &Snmp, credentials: &Credentials, oids: &[Oid<'static>]) -> Result<SnmpAnswer> {
    let mut session = open(settings, credentials).await?;
    let answer = session.get_many(&Vec::from_iter(oids)).await.context("SNMP fails")?;
    let mut values = Vec::new();
    for ((answered, value), asked) in answer.varbinds.zip(oids) {
        values.push(match value {
            _ if answered != *asked => SnmpValue::Other,
            Value::Integer(number) => SnmpValue::Integer(number),
            Value::OctetString(octets) => SnmpValue::Octets(octets.into()),
            Value::Timeticks(hundredths) => {
                SnmpValue::Time(Duration::from_millis(u64::from(hundredths) * 10))
            }
            _ => SnmpValue::Other,
        });
    }
    Ok(SnmpAnswer { error_status: answer.error_status, values })
}

async fn set(settings: &Snmp, credentials: &Credentials, oid: &Oid<'static>, number: i64) -> Result<()> {
    let mut session = open(settings, credentials).await?;
    check_status(session.set(&[(oid, Value::Integer(number))]).await.context("SNMP fails")?.error_status)
}

/// Each request gets its own socket and id, so that a late answer to an earlier request cannot pass for its answer.
async fn open(settings: &Snmp, credentials: &Credentials) -> Result<AsyncSession> {
    let community = credentials.line(&settings.credentials)?;
    let session =
        AsyncSession::new_v2c(&settings.address.0, community.as_bytes(), fastrand::i32(1..i32::MAX));
    session.await.context("cannot connect")
}

fn check_status(error_status: u32) -> Result<()> {
    ensure!(
        error_status == 0,
        "it answers with the SNMP error {error_status}; check the port or outlet, and that the community may write"
    );
    Ok(())
}
