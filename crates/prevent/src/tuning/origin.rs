//! Distinguishes the toleration that the API server added from an equal one that the Pod's author wrote.

use outlive_model::ObjectKind;
use outlive_model::failover::NodeLossTaint;
use outlive_model::workload::Workload;

/// `default` is the seconds that the API server adds. `source` is the Pod's workload, if that is known.
pub fn is_the_api_servers(
    pod: &Workload,
    taint: NodeLossTaint,
    default: i64,
    source: Option<&Workload>,
) -> bool {
    let list = &pod.pod_spec().tolerations;
    let Some((index, entry)) = taint.first_match(list) else { return false };
    if pod.kind != ObjectKind::Pod || !taint.is_default(entry, default) {
        return false;
    }
    if !pod.meta.managed.tolerations {
        return true;
    }
    // The client sent at least the first toleration. The API server appends its own after those, in a fixed order.
    let mut up_to_it = NodeLossTaint::BOTH.into_iter().zip(&list[..=index]);
    let leads_the_list = up_to_it.all(|(taint, entry)| taint.is_default(entry, default));
    let out_of_order =
        taint == NodeLossTaint::Unreachable && !NodeLossTaint::NotReady.gets_default(&list[index..]);
    let in_template = source.is_some_and(|source| !taint.gets_default(&source.pod_spec().tolerations));
    let suppressed = !taint.gets_default(&list[..index]);
    !(leads_the_list || out_of_order || in_template || suppressed)
}
