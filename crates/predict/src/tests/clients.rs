//! Tests what a client of a Service or a host meets.
