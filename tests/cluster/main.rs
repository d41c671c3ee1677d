//! Tests the webhook through a real API server, installed from `manifests/install.yaml`.

mod audit;
mod bad_input;
mod bare_pods;
mod cases;
mod cluster;
mod faults;
mod modes;
mod objects;
mod outage;
mod policies;
mod preview;
mod registration;
mod rewrite;
mod scan;
mod status;
mod storage;
mod tolerations;
mod updates;
