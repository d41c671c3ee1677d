//! Holds `src/` to its layout: data flows one way, and what decides does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Each module with all that it may import.
const LAYOUT: [(&str, &[&str]); 12] = [
    ("text", &[]),
    ("yaml", &["text"]),
    ("model", &["text", "yaml"]),
    ("prevent", &["text", "yaml", "model"]),
    ("predict", &["text", "yaml", "model"]),
    ("recover", &["text", "yaml", "model", "predict"]),
    ("oversee", &["text", "yaml", "model", "prevent", "predict", "recover"]),
    ("report", &["text", "yaml", "model", "prevent", "predict", "recover", "oversee"]),
    ("api", &["text", "yaml", "model", "prevent", "predict", "recover", "oversee", "report"]),
    ("power", &["text", "recover"]),
    (
        "daemon",
        &["text", "yaml", "model", "prevent", "predict", "recover", "oversee", "report", "api", "power"],
    ),
    (
        "cli",
        &[
            "text", "yaml", "model", "prevent", "predict", "recover", "oversee", "report", "api", "power",
            "daemon",
        ],
    ),
];
const MAY_DO_IO: [&str; 4] = ["api", "power", "daemon", "cli"];
/// Files that are no part of the product's flow.
const OUTSIDE: [&str; 5] = ["lib", "main", "agreement", "fuzz", "testing"];

/// Words that show a file, the network, the environment, a clock or a log in use.
const IO: [&str; 23] = [
    "std::fs",
    "fs::read",
    "std::net",
    "std::env",
    "std::process",
    "std::thread",
    "stdin()",
    "stdout()",
    "stderr()",
    "print!",
    "println!",
    "::now()",
    ".elapsed()",
    ".exists()",
    ".canonicalize()",
    ".is_file()",
    ".is_dir()",
    "async ",
    "tokio",
    "kube::",
    "rustix",
    "tracing",
    "walkdir",
];

struct Source {
    /// Such as `["prevent", "rules", "bare_pod"]`.
    module: Vec<String>,
    /// Without comments and tests.
    code: String,
}

impl Source {
    fn new(path: &str, text: &str) -> Source {
        let module =
            path.trim_end_matches(".rs").trim_end_matches("/mod").split('/').map(String::from).collect();
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines: Vec<_> = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        Source { module, code: lines.join("\n") }
    }

    /// The first name of each path that follows `prefix`, also where several stand in braces.
    fn names_after(&self, prefix: &str) -> BTreeSet<String> {
        let first_word = |text: &str| -> String {
            text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
        };
        let mut names = BTreeSet::new();
        for rest in self.code.split(prefix).skip(1) {
            let Some(group) = rest.strip_prefix('{') else {
                names.insert(first_word(rest));
                continue;
            };
            names.insert(first_word(group));
            let mut depth = 0;
            for (at, character) in group.char_indices() {
                match character {
                    '{' => depth += 1,
                    '}' if depth == 0 => break,
                    '}' => depth -= 1,
                    ',' if depth == 0 => drop(names.insert(first_word(&group[at + 1..]))),
                    _ => {}
                }
            }
        }
        names.remove("");
        names
    }

    fn faults(&self) -> Vec<String> {
        let (top, name) = (self.module[0].as_str(), self.module.join("::"));
        let Some((_, allowed)) = LAYOUT.iter().find(|(module, _)| *module == top) else {
            return vec![format!("{name} has no place in the layout")];
        };
        let mut imports = self.names_after("crate::");
        // Enough of them lead to the crate's root too.
        imports.extend(self.names_after(&"super::".repeat(self.module.len())));
        let mut faults = Vec::new();
        for import in imports {
            if import != top && import != "testing" && !allowed.contains(&import.as_str()) {
                faults.push(format!("{name} imports {import}"));
            }
        }
        if !MAY_DO_IO.contains(&top) {
            faults.extend(
                IO.iter().filter(|word| self.code.contains(**word)).map(|word| format!("{name} uses {word}")),
            );
        }
        faults
    }
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        Source::new(path.strip_prefix(&root).unwrap().to_str().unwrap(), &text)
    };
    let mut all: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).map(read).collect();
    all.retain(|each| {
        !OUTSIDE.contains(&each.module[0].as_str()) && !each.module.iter().any(|name| name == "tests")
    });
    all
}

/// The files that reach themselves through their siblings.
fn in_circles(sources: &[Source]) -> Vec<String> {
    let mut imports = BTreeMap::new();
    for source in sources {
        let folder = &source.module[..source.module.len() - 1];
        let siblings = source.names_after("super::").into_iter().map(|name| [folder, &[name]].concat());
        imports.insert(source.module.clone(), siblings.collect::<Vec<_>>());
    }
    let reaches_itself = |start: &Vec<String>| {
        let mut seen = BTreeSet::new();
        let mut next: Vec<_> = imports[start].iter().collect();
        while let Some(module) = next.pop() {
            if seen.insert(module) {
                next.extend(imports.get(module).into_iter().flatten());
            }
        }
        seen.contains(start)
    };
    imports.keys().filter(|module| reaches_itself(module)).map(|module| module.join("::")).collect()
}

#[test]
fn no_module_imports_against_the_order_and_none_that_decides_does_io() {
    let sources = sources();
    assert_eq!(sources.iter().flat_map(Source::faults).collect::<Vec<_>>(), [""; 0]);
    for (module, _) in LAYOUT {
        assert!(sources.iter().any(|source| source.module[0] == module), "{module} is an empty room");
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(in_circles(&sources()), [""; 0]);
}

#[test]
fn each_kind_of_fault_is_seen() {
    let faults = |path, text| Source::new(path, text).faults();
    assert_eq!(
        faults("predict/a.rs", "use crate::{model::{a, cli}, prevent};"),
        ["predict::a imports prevent"]
    );
    assert_eq!(faults("model/mod.rs", "use super::api::Api;"), ["model imports api"]);
    assert_eq!(faults("recover/a.rs", "let now = Timestamp::now();"), ["recover::a uses ::now()"]);
    assert_eq!(faults("utils.rs", ""), ["utils has no place in the layout"]);
    let pair = [Source::new("api/a.rs", "use super::b::B;"), Source::new("api/b.rs", "use super::{X, a};")];
    assert_eq!(in_circles(&pair), ["api::a", "api::b"]);
}
