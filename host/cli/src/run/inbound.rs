//! The arguments that open the listener for plugins' requests.

use std::path::PathBuf;

use anyhow::Result;
use kubehook_ops::{Listener, TlsFiles};
use kubehook_runtime::PluginFiles;
use tracing::{info, warn};

#[derive(clap::Args)]
#[command(next_help_heading = "Requests to plugins")]
pub struct InboundArgs {
    /// Take POST /plugins/NAME at this HOST:PORT, for the plugins whose settings have `inbound`
    #[arg(long, value_name = "ADDR", conflicts_with = "once")]
    inbound_listen: Option<String>,

    /// Serve TLS there, with this PEM certificate
    #[arg(long, value_name = "FILE", requires_all = ["inbound_listen", "inbound_key"])]
    inbound_cert: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "inbound_cert")]
    inbound_key: Option<PathBuf>,
}

impl InboundArgs {
    pub async fn listen(&self, plugins: &[PluginFiles]) -> Result<Option<Listener>> {
        let Some(address) = &self.inbound_listen else {
            let expects_requests =
                |plugin: &&PluginFiles| plugin.settings.as_ref().is_ok_and(|own| own.inbound.is_some());
            for plugin in plugins.iter().filter(expects_requests) {
                warn!(
                    "plugin `{}` has `inbound` in its settings, and gets no requests without --inbound-listen",
                    plugin.name
                );
            }
            return Ok(None);
        };
        let tls = self.inbound_cert.clone().zip(self.inbound_key.clone());
        let listener = Listener::bind(address, tls.map(|(certificate, key)| TlsFiles { certificate, key })).await?;
        info!("taking requests at {}", listener.url());
        if listener.is_exposed() {
            warn!("bearer tokens reach the listener in the clear; --inbound-cert and --inbound-key turn TLS on");
        }
        Ok(Some(listener))
    }
}
