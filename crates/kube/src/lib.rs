//! Talks to the API server, and builds the client for other HTTP servers, for `outlive` and for `outlive-certs`.

mod client;
pub mod connection;
pub mod http_client;
mod paging;
mod servers;
pub mod watch;

pub use client::{Api, ApiError, Query};
pub use servers::ApiServers;
