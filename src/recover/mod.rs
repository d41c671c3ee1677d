//! Freeing what waits on a dead node: when that is safe, what it costs, what is written, and when it has worked.

pub mod awaited;
pub mod effects;
pub mod heartbeat;
pub mod taint;
