//! The `cloudevents` plugin between a real API server and the official CloudEvents SDK for Python. Its corner cases
//! are in the test files of `plugins/cloudevents`.

mod bridge;
mod receiving;
mod sending;

const MODES: [&str; 2] = ["binary", "structured"];
