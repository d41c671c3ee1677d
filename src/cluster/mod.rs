//! Every call to the API server.

mod api;
pub mod cache;
mod connect;
pub mod events;
pub mod health;
mod paging;
pub mod resource;
pub mod snapshot;
pub mod survey;
mod waiting;
mod watch;

pub use api::{Api, Error, Query};
pub use connect::Connection;
