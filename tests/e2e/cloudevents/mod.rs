//! The `cloudevents` plugin between a real API server and the official CloudEvents SDK for Python. Its corner cases
//! are in `plugins/cloudevents/cloudevents.test.yaml`.

mod bridge;
mod receiving;
mod sending;

const MODES: [&str; 2] = ["binary", "structured"];
