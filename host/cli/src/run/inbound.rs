//! The arguments that open the listener for plugins' requests.

use std::path::PathBuf;

use kubehook_ops::{InboundOptions, TlsFiles};
use kubehook_runtime::PluginFiles;
use tracing::warn;

#[derive(clap::Args)]
#[command(next_help_heading = "Requests to plugins")]
pub struct InboundArgs {
    /// Accept POST /plugins/NAME at this HOST:PORT or :PORT, for the plugins whose settings have `inbound`.
    ///
    /// The listener speaks HTTP/1.1. An address beyond loopback needs --inbound-cert or --inbound-behind-tls-proxy. It
    /// cannot go with --once.
    #[arg(long, value_name = "ADDR", conflicts_with = "once")]
    inbound_listen: Option<String>,

    /// Serve TLS on that listener, with this PEM certificate [default: no TLS]
    ///
    /// The certificate and its key are read again when they change.
    #[arg(long, value_name = "FILE", requires_all = ["inbound_listen", "inbound_key"])]
    inbound_cert: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "inbound_cert")]
    inbound_key: Option<PathBuf>,

    /// Listen beyond loopback with no TLS, since a proxy or a service mesh provides it
    #[arg(long, requires = "inbound_listen", conflicts_with = "inbound_cert")]
    inbound_behind_tls_proxy: bool,
}

impl InboundArgs {
    pub fn options(&self) -> Option<InboundOptions> {
        let tls = self.inbound_cert.clone().zip(self.inbound_key.clone());
        let tls = tls.map(|(certificate, key)| TlsFiles { certificate, key });
        Some(InboundOptions {
            address: self.inbound_listen.clone()?,
            tls,
            is_behind_tls_proxy: self.inbound_behind_tls_proxy,
        })
    }

    /// Warns about each plugin that expects requests, if there is no listener for them.
    pub fn warn_if_missing(&self, plugins: &[PluginFiles]) {
        if self.inbound_listen.is_some() {
            return;
        }
        for PluginFiles { name, settings, .. } in plugins {
            if settings.as_ref().is_ok_and(|settings| settings.inbound.is_some()) {
                warn!("plugin `{name}` has `inbound` in its settings, and gets no requests without --inbound-listen");
            }
        }
    }
}
