//! Tests of the `stile` binary from outside. They are one executable, so that they link once.
