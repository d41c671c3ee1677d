//! Tests what refuses a replacement.
