//! A switch's PoE port (RFC 3621) or an APC PDU's outlet, over SNMP v2c.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::select_all;
use outlive_recover::fence::config::device::{Measurement, Outlet, Power, Snmp};
use snmp2::{AsyncSession, Oid, Value};

use super::credentials::Credentials;
use super::session::Session;
use super::{Driver, identity};

/// pethPsePortAdminEnable and pethPsePortDetectionStatus.
const POE_ENABLE: &[u64] = &[1, 3, 6, 1, 2, 1, 105, 1, 1, 1, 3];
const POE_DETECTION: &[u64] = &[1, 3, 6, 1, 2, 1, 105, 1, 1, 1, 6];
/// rPDUOutletControlOutletCommand and rPDUOutletStatusOutletState.
const APC_COMMAND: &[u64] = &[1, 3, 6, 1, 4, 1, 318, 1, 1, 12, 3, 3, 1, 1, 4];
const APC_STATE: &[u64] = &[1, 3, 6, 1, 4, 1, 318, 1, 1, 12, 3, 5, 1, 1, 4];
/// dot1dBaseBridgeAddress, rPDUIdentSerialNumber and sysUpTime.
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
/// RFC 3621 has no meter for a port. This is the most that one delivers under IEEE 802.3af.
const POE_NOMINAL_WATTS: f64 = 15.4;

const TRIES: u32 = 4;
const BETWEEN_TRIES: Duration = Duration::from_secs(1);

impl Driver for Snmp {
    async fn read(&self, credentials: &Credentials, _: &mut Session) -> Result<Measurement> {
        let outlet = self.outlet().context("the entry names no outlet")?;
        let (states, name) = match outlet {
            Outlet::Poe { .. } => {
                (vec![cell(POE_ENABLE, outlet)?, cell(POE_DETECTION, outlet)?], BRIDGE_ADDRESS)
            }
            Outlet::Apc(_) => (vec![cell(APC_STATE, outlet)?], APC_SERIAL_NUMBER),
        };
        let all = [states.clone(), vec![oid(name)?, oid(UPTIME)?]].concat();
        let mut answer = retransmit(|| get(self, credentials, &all)).await?;
        // Some agents refuse a whole request for one object that they lack.
        if answer.error_status != 0 {
            answer = retransmit(|| get(self, credentials, &states)).await?;
        }
        check_status(answer.error_status)?;
        let mut numbers = Vec::new();
        for (at, asked) in states.iter().enumerate() {
            match answer.values.get(at) {
                Some(Answered::Integer(number)) => numbers.push(*number),
                _ => bail!("it has no such port or outlet: no number stands at {asked}"),
            }
        }
        let (power, watts) = power_and_watts(outlet, &numbers)?;
        let identity = match (outlet, answer.values.get(states.len())) {
            (Outlet::Poe { .. }, Some(Answered::Octets(address))) => identity::mac_of_bytes(address),
            (Outlet::Apc(_), Some(Answered::Octets(text))) => identity::serial_number(text),
            _ => None,
        };
        let uptime = match answer.values.get(states.len() + 1) {
            Some(Answered::Time(uptime)) => Some(*uptime),
            _ => None,
        };
        Ok(Measurement { power, identity, watts, uptime })
    }

    async fn switch(&self, credentials: &Credentials, _: &mut Session, to: Power) -> Result<()> {
        let outlet = self.outlet().context("the entry names no outlet")?;
        let oid = cell(if matches!(outlet, Outlet::Apc(_)) { APC_COMMAND } else { POE_ENABLE }, outlet)?;
        retransmit(|| set(self, credentials, &oid, if to == Power::On { ON } else { OFF })).await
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

fn cell(column: &[u64], outlet: Outlet) -> Result<Oid<'static>> {
    let mut parts = column.to_vec();
    match outlet {
        Outlet::Poe { group, port } => parts.extend([u64::from(group), u64::from(port)]),
        Outlet::Apc(number) => parts.push(number.into()),
    }
    oid(&parts)
}

/// snmp2 sends a request only once. The earlier tries go on listening, so that a slow agent is heard too.
async fn retransmit<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> Result<T> {
    let mut tries = Vec::new();
    for earlier in 0..TRIES {
        let request = request();
        tries.push(Box::pin(async move {
            tokio::time::sleep(BETWEEN_TRIES * earlier).await;
            request.await
        }));
    }
    select_all(tries).await.0
}

struct Answer {
    error_status: u32,
    /// In the order of the request.
    values: Vec<Answered>,
}

enum Answered {
    Integer(i64),
    Octets(Vec<u8>),
    Time(Duration),
    Nothing,
}

async fn get(entry: &Snmp, credentials: &Credentials, oids: &[Oid<'static>]) -> Result<Answer> {
    let mut session = open(entry, credentials).await?;
    let answer = session.get_many(&Vec::from_iter(oids)).await.context("SNMP fails")?;
    let mut values = Vec::new();
    for ((answered, value), asked) in answer.varbinds.zip(oids) {
        values.push(match value {
            _ if answered != *asked => Answered::Nothing,
            Value::Integer(number) => Answered::Integer(number),
            Value::OctetString(octets) => Answered::Octets(octets.into()),
            Value::Timeticks(hundredths) => Answered::Time(Duration::from_millis(u64::from(hundredths) * 10)),
            _ => Answered::Nothing,
        });
    }
    Ok(Answer { error_status: answer.error_status, values })
}

async fn set(entry: &Snmp, credentials: &Credentials, oid: &Oid<'static>, number: i64) -> Result<()> {
    let mut session = open(entry, credentials).await?;
    check_status(session.set(&[(oid, Value::Integer(number))]).await.context("SNMP fails")?.error_status)
}

/// With a socket and a request id of its own, so that no late answer to an earlier call can pass for this one's.
async fn open(entry: &Snmp, credentials: &Credentials) -> Result<AsyncSession> {
    let community = credentials.line(&entry.credentials)?;
    let session = AsyncSession::new_v2c(&entry.address.0, community.as_bytes(), fastrand::i32(1..i32::MAX));
    session.await.context("cannot connect")
}

fn check_status(error_status: u32) -> Result<()> {
    ensure!(
        error_status == 0,
        "it answers with the SNMP error {error_status}; check the port or outlet, and that the community may write"
    );
    Ok(())
}
