//! Shows a finding only once if several overlays get it from the same object of a base.

use std::collections::{BTreeMap, HashMap};

use outlive_model::text::{count, few};
use outlive_prevent::manifest::Manifests;

use crate::report::findings::FindingsReport;

/// Keeps the row of the first overlay, and adds a notice that names the other overlays.
pub(super) fn remove(report: &mut FindingsReport, manifests: &Manifests) {
    let mut overlays_by_finding = HashMap::<_, Vec<String>>::new();
    report.rows.retain(|row| {
        let Some((overlay, _)) = &row.origin else { return true };
        let Some(written) = manifests.written_object(overlay, row.kind, &row.name) else { return true };
        let finding = (written, row.found.rule.id, row.found.level.name(), row.found.finding.pointer.clone());
        let overlays = overlays_by_finding.entry(finding).or_default();
        if !overlays.contains(overlay) {
            overlays.push(overlay.clone());
        }
        let is_the_first = overlays[0] == *overlay;
        if !is_the_first && let Some(number) = report.levels.get_mut(&row.found.level) {
            *number -= 1;
        }
        is_the_first
    });
    let mut shared = BTreeMap::<_, usize>::new();
    for overlays in overlays_by_finding.into_values().filter(|overlays| overlays.len() > 1) {
        *shared.entry(overlays).or_default() += 1;
    }
    for (overlays, number) in shared {
        report.notices.push(format!(
            "{} shares {} with {}. Each is shown only once",
            overlays[0],
            count(number, "finding"),
            few(&overlays[1..])
        ));
    }
}
