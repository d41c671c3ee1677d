//! Says once what a toleration, a volume, a pin or a controller does when a node dies.

mod host;
mod pin;
mod toleration;
mod volume;

pub use host::{HostTie, HostUse};
pub use pin::Pin;
pub use toleration::Taint;
pub use volume::{Hold, Mount};
