//! Tests what each vendor does after a node's loss.
