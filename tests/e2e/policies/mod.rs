//! The shipped policies against a real API server. Their corner cases are in `plugins/*/*.test.yaml`.

mod admission;
mod dangling_refs;
mod pod_security;
mod pods;
