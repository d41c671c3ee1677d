//! Validates the policies and the fencer's configurations in a file, as the webhook and the fencer would.

use jiff::Timestamp;
use outlive_model::yaml::config::{ConfigProblem, ConfigTree};
use outlive_prevent::manifest::written_config::ConfigKind;
use outlive_prevent::manifest::{FileError, KnownConfig, ManifestFile, SourceFile};
use outlive_prevent::policy;
use outlive_recover::fence::config::{self as fence, FenceConfig};

use crate::report::FindingsReport;

struct ConfigProblems {
    errors: Vec<ConfigProblem>,
    warnings: Vec<ConfigProblem>,
}

impl ConfigProblems {
    fn of_errors(errors: impl IntoIterator<Item = ConfigProblem>) -> ConfigProblems {
        ConfigProblems { errors: errors.into_iter().collect(), warnings: Vec::new() }
    }
}

impl FindingsReport {
    pub(super) fn add_configs(&mut self, file: &ManifestFile, now: Timestamp) {
        let source = &file.source;
        for config in &file.configs {
            let (name, title) = match config.kind {
                ConfigKind::Policy => (policy::NAME, "policy"),
                ConfigKind::Fence => (fence::NAME, "fence configuration"),
            };
            let here = place(source, source.location(config.node.span.clone()).line);
            let problems = match config.known(&source.text, name) {
                Ok(KnownConfig::Whole(tree)) => check_whole(config.kind, &tree, now),
                Ok(KnownConfig::Part(tree, why)) => {
                    self.unchecked.push(format!("a part of the {title} at {here}: {why}"));
                    ConfigProblems::of_errors(check_part(config.kind, &tree).err())
                }
                Ok(KnownConfig::Nothing(why)) => {
                    self.unchecked.push(format!("the {title} at {here}: {why}"));
                    continue;
                }
                Err(problem) => ConfigProblems::of_errors([problem]),
            };
            self.configs += 1;
            for ConfigProblem { line, cause } in problems.errors {
                self.broken.push(FileError {
                    file: source.name.clone(),
                    location: Some(source.location_of_line(line)),
                    cause: format!("invalid {title}: {cause}"),
                });
            }
            for ConfigProblem { line, cause } in problems.warnings {
                self.notices.push(format!("the {title} at {}: {cause}", place(source, line)));
            }
        }
    }
}

fn check_whole(kind: ConfigKind, tree: &ConfigTree, now: Timestamp) -> ConfigProblems {
    match kind {
        ConfigKind::Policy => match policy::read_new(tree, now) {
            Ok(parsed) => ConfigProblems { errors: Vec::new(), warnings: parsed.warnings },
            Err(errors) => ConfigProblems::of_errors(errors),
        },
        ConfigKind::Fence => match FenceConfig::read(tree) {
            Ok(config) => ConfigProblems { errors: config.refused_devices, warnings: config.warnings },
            Err(error) => ConfigProblems::of_errors([error]),
        },
    }
}

fn check_part(kind: ConfigKind, tree: &ConfigTree) -> Result<(), ConfigProblem> {
    match kind {
        ConfigKind::Policy => policy::check_part(tree),
        ConfigKind::Fence => FenceConfig::check_part(tree),
    }
}

/// A line of rendered text is no line of the file that it is named after.
fn place(source: &SourceFile, line: usize) -> String {
    if source.is_rendered { source.name.clone() } else { format!("{}:{line}", source.name) }
}
