//! The in-memory cluster's schemas and defaults, against the API server's.

mod defaults;
mod table;
mod writes;
