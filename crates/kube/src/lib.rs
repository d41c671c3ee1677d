//! Talks to the API server, for `outlive` and for `outlive-certs`.

mod client;
pub mod connection;
mod paging;
mod servers;
pub mod watch;

pub use client::{Api, ApiError, Query};
pub use servers::ApiServers;
