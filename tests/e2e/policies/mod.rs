//! The shipped policies against a real API server. Their corner cases are in `plugins/*/*.test.yaml`.

mod admission;
mod dangling_refs;
mod owners;
mod pod_security;
mod pods;
mod rights;
