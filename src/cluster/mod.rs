//! Reads and changes a live cluster, for the commands and programs that share these calls.

pub mod evictions;
pub mod health;
pub mod installation;
pub mod node;
pub mod reader;
pub mod snapshot;
