//! Tests Leases, and what a new Pod needs in order to start.
