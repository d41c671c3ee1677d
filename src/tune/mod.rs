//! Tunes the Pods that already run, for `outlive tune` and for the monitor.

pub mod apply;
pub mod decide;
