//! Says what becomes of the load balancer addresses for which the dead nodes answer.

use std::collections::{BTreeMap, BTreeSet};

use outlive_model::text::few;
use outlive_predict::{AddressFailover, AddressLoss, Forecast, Outcome};

/// Returns a sentence for each group of Services whose addresses meet the same end. The worst comes first.
pub(super) fn sentences(forecast: &Forecast) -> Vec<String> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for loss in counted(forecast) {
        groups.entry((&loss.failover, &loss.node)).or_default().push(loss);
    }
    groups.into_iter().map(|((failover, node), losses)| sentence(failover, node, &losses)).collect()
}

fn counted(forecast: &Forecast) -> impl Iterator<Item = &AddressLoss> {
    forecast.addresses.iter().filter(|loss| !loss.accepted)
}

fn sentence(failover: &AddressFailover, node: &str, losses: &[&AddressLoss]) -> String {
    let addresses = all_addresses(losses.iter().copied());
    let services: Vec<_> = losses.iter().map(|loss| format!("{}/{}", loss.namespace, loss.name)).collect();
    let services = few(&services);
    match failover {
        AddressFailover::NodeAddress { others } if others.is_empty() => {
            format!("{addresses} belongs to {node}, and does not move. No other address leads to {services}")
        }
        AddressFailover::NodeAddress { others } => {
            format!(
                "{addresses} belongs to {node}, and does not move. Clients can still reach {services} at {}",
                few(others)
            )
        }
        AddressFailover::Blocked { lease } => {
            format!("{addresses} of {services} stays down, because no other node can take Lease {lease}")
        }
        AddressFailover::Overdue { lease } => {
            format!(
                "{addresses} of {services} should have moved by now, but {node} still holds Lease {lease}"
            )
        }
        AddressFailover::Moves { seconds, .. } => {
            format!("{addresses} of {services} moves from {node} to another node after about {seconds} s")
        }
        AddressFailover::MetalLb => {
            format!("if {node} answers for {addresses} of {services}, MetalLB moves it, usually within 10 s")
        }
    }
}

fn all_addresses<'a>(losses: impl Iterator<Item = &'a AddressLoss>) -> String {
    let addresses: BTreeSet<_> = losses.flat_map(|loss| &loss.addresses).collect();
    few(&Vec::from_iter(addresses))
}

pub(super) fn needs_a_person(loss: &&AddressLoss) -> bool {
    loss.failover.outcome().is_some_and(Outcome::needs_a_person)
}

/// Lists the addresses that do not come back, and for which clients have no other. The text is empty without any.
pub(super) fn lost(forecast: &Forecast) -> String {
    all_addresses(counted(forecast).filter(needs_a_person))
}

/// Says what a person can do about the worst address, if it does not move by itself.
pub(super) fn advice(forecast: &Forecast) -> Option<String> {
    let worst = counted(forecast).min_by_key(|loss| (!needs_a_person(loss), &loss.failover))?;
    let AddressLoss { namespace, name, node, addresses, failover, .. } = worst;
    let addresses = few(addresses);
    match failover {
        AddressFailover::NodeAddress { others } => Some(match others.first() {
            Some(other) => {
                format!("optional: if a DNS record or a router points to {addresses}, change it to {other}")
            }
            None => format!(
                "change each DNS record and router from {addresses} to the address that Service {namespace}/{name} gets when its Pod has moved"
            ),
        }),
        AddressFailover::Blocked { .. } => Some(format!("bring {node} back")),
        AddressFailover::Overdue { .. } => {
            Some(format!("read the logs of kube-vip or Cilium, to see why {addresses} has not moved"))
        }
        AddressFailover::Moves { .. } | AddressFailover::MetalLb => None,
    }
}
