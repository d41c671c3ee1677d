//! Keeps fragile shapes out, and shortens the wait: the rules, and what the webhook and `fix` do about them.

pub mod admission;
pub mod engine;
pub mod finding;
pub mod fix;
pub mod health;
pub mod manifest;
pub mod policy;
pub mod rewrite;
pub mod rules;
pub mod running;
pub mod tuning;
