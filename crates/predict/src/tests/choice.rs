//! Tests the owner's choice in `outlive.dev/on-node-loss`.
