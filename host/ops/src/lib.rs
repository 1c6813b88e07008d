//! What a host serves to the network.

mod inbound;

pub use inbound::{InboundListener, ListenError, TlsFiles};
