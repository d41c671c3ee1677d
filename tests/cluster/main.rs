//! Tests the webhook through a real API server, installed from `manifests/install.yaml`.

mod audit;
mod bad_input;
mod bare_pods;
mod cases;
mod cluster;
mod compatibility;
mod connection;
mod events;
mod faults;
mod fence;
mod modes;
mod objects;
mod outage;
mod policies;
mod preview;
mod registration;
mod release;
mod rewrite;
mod scan;
mod snapshots;
mod status;
mod storage;
mod tolerations;
mod updates;
mod why;
