//! Generates `docs/forecast-codes.md` from the comments on the forecast's enums.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use outlive_model::vendors::Vendor;
use outlive_predict::{CauseKind, DrainObstacleKind, Outcome, PlatformRole, RemedyKind};
use strum::{EnumMessage, IntoEnumIterator};

use crate::report::text::wrap;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const INTRODUCTION: &str = "\
# The forecast's codes

With `--format json`, `outlive what-if` and `outlive why` print a code beside each sentence. The sentences may change
from one version to the next, but a code never does, so scripts should match on the codes. A later version may add
codes. [Forecasting](forecast.md) explains the commands and the rest of their JSON.

This example lists the workloads that would wait for a volume if `edge-1` died:

```sh
outlive what-if edge-1 -o json | jq -r '.workloads[] | select(any(.codes[]; . == \"multi-attach\")) | .name'
```

This page is generated from `crates/predict` by `OUTLIVE_UPDATE=1 cargo test --lib generated`.
";

struct CodeEntry {
    code: String,
    meaning: String,
}

fn entry(code: &str, variant: impl EnumMessage) -> CodeEntry {
    let comment =
        variant.get_documentation().unwrap_or_else(|| panic!("the variant for {code} needs a comment"));
    CodeEntry { code: code.into(), meaning: comment.trim().replace('\n', " ") }
}

fn entries<T: EnumMessage + Copy + Into<&'static str>>(
    variants: impl IntoIterator<Item = T>,
) -> Vec<CodeEntry> {
    variants.into_iter().map(|variant| entry(variant.into(), variant)).collect()
}

fn causes() -> Vec<CodeEntry> {
    let deleters = Vendor::all().filter_map(Vendor::pod_deleter);
    let deleter_codes: BTreeSet<_> = deleters.map(|deleter| deleter.cause_code).collect();
    let roles = Vendor::all().flat_map(Vendor::daemon_roles);
    let daemon_codes: BTreeSet<_> = roles.map(|role| role.cause_code).collect();
    let mut causes = Vec::new();
    for kind in CauseKind::iter() {
        if kind == CauseKind::FreedByStorage {
            causes.extend(deleter_codes.iter().map(|code| entry(code, kind)));
        } else if kind == CauseKind::StorageServesWithoutIt {
            causes.extend(daemon_codes.iter().map(|code| entry(code, kind)));
        } else {
            causes.push(entry(kind.into(), kind));
        }
    }
    causes
}

fn alphabetical(mut entries: Vec<CodeEntry>) -> Vec<CodeEntry> {
    entries.sort_by(|a, b| a.code.cmp(&b.code));
    entries
}

fn section(title: &str, place: &str, entries: &[CodeEntry]) -> String {
    let mut out = format!("\n## {title}\n\n{}\n\n| Code | Meaning |\n|---|---|\n", wrap(place, 120));
    let mut seen = BTreeSet::new();
    for CodeEntry { code, meaning } in entries {
        assert!(seen.insert(code), "two entries have the code {code}");
        // Without `serialize`, strum uses the variant's own name.
        assert!(!code.contains(char::is_uppercase), "{code} needs a code of its own");
        out += &format!("| `{code}` | {meaning} |\n");
    }
    out
}

fn page() -> String {
    let sections = [
        section(
            "Outcomes",
            "Each row of `workloads`, `dependents`, `platform` and `services` has one of these in `outcome`. They are \
             also the keys of `nodes[].outcomes`. The worst comes first.",
            &entries(Outcome::ALL),
        ),
        section(
            "Causes",
            "Each row of `workloads` and `dependents` lists these in `codes`, in the order in which they happen. The \
             sentence for each code is at the same position in `causes`.",
            &alphabetical(causes()),
        ),
        section(
            "Remedies",
            "Each row of `workloads` and `dependents` has one of these in `remedyCode`, or null. Its sentence is in \
             `remedy`.",
            &alphabetical(entries(RemedyKind::iter())),
        ),
        section(
            "Platform roles",
            "Each row of `platform` has one of these in `role`.",
            &entries(PlatformRole::iter()),
        ),
        section(
            "Drain obstacles",
            "With `--drain`, each entry of `drain.obstacles` has one of these in `code`, and its sentence in `message`.",
            &entries(DrainObstacleKind::iter()),
        ),
    ];
    INTRODUCTION.to_owned() + &sections.concat()
}

#[test]
fn the_generated_page_of_forecast_codes_is_current() {
    let path = Path::new(ROOT).join("docs/forecast-codes.md");
    let page = page();
    if std::env::var_os("OUTLIVE_UPDATE").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(&path).is_ok_and(|stored| stored == page),
        "docs/forecast-codes.md is stale: set OUTLIVE_UPDATE=1"
    );
}
