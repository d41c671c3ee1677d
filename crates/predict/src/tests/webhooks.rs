//! Tests the webhooks that stand in the way of a recovery.
