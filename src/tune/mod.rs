//! Tunes the Pods that run already, for `outlive tune` and for the monitor.

pub mod apply;
pub mod decide;
