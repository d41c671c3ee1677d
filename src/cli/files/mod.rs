//! Finds, reads and replaces the files that commands are given.

mod baseline;
mod dump;
mod exclude;
mod fence_file;
mod find;
pub mod inputs;
mod layout;
mod overlays;
mod policy;
mod read;
mod render;
mod replace;

pub use baseline::read_baseline;
pub use dump::Dump;
pub use fence_file::{FenceFile, FenceFileKind};
pub use inputs::Inputs;
pub use policy::PolicyFiles;
pub use read::STDIN;
pub use replace::Replacer;
