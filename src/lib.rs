//! outlive makes Kubernetes workloads outlive their node.
//!
//! ```text
//! reviews ─┐           ┌─ prevent ──────────────┐
//! files   ─┼─ model ───┤                        ├─ report, replies, steps to apply
//! cluster ─┘           └─ predict ─── recover ──┘
//! ```
//!
//! The product's interface is its command line and its webhook. This library offers only [`main`].

// `tests/layout.rs` holds the order in which these may import each other.
mod api;
mod cli;
mod daemon;
mod model;
mod oversee;
mod power;
mod predict;
mod prevent;
mod recover;
mod report;
mod text;
mod yaml;

#[cfg(test)]
mod agreement;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod testing;

/// Runs the command line on the process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
