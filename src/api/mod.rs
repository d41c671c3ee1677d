//! Every call to the API server.

pub mod cache;
mod client;
pub mod cluster;
mod connect;
pub mod events;
pub mod health;
mod paging;
mod resource;
pub mod survey;
mod waiting;
mod watch;

pub use client::{Api, Error, Query};
pub use connect::Connection;
