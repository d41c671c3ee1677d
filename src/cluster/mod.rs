//! The reads and changes of a live cluster that several commands and programs share.

pub mod evictions;
pub mod health;
pub mod installation;
pub mod node;
pub mod snapshot;
pub mod survey;
