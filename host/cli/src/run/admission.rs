//! The arguments that make a host an admission webhook.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ArgGroup;
use kubehook_cluster::ObjectKey;
use kubehook_ops::{AdmissionOptions, WebhookAddress};
use kubehook_runtime::{Name, PluginFiles};
use sha2::{Digest, Sha256};
use tracing::warn;

use crate::admission::{name_beside, parse_name, secret_beside};
use crate::cluster::parse_namespace;
use crate::host_paths::pod_namespace;

#[derive(clap::Args)]
#[command(next_help_heading = "Admission", group = ArgGroup::new("reached").requires("admission_listen"))]
pub struct AdmissionArgs {
    /// Answer admission reviews at this HOST:PORT or :PORT, for the plugins whose settings have `admission`.
    ///
    /// The host makes its own certificates, and registers its own webhooks. It needs --admission-url or
    /// --admission-service. It cannot go with --shard, whose caches are partial, or with --once, --dry-run or --from.
    /// `kubehook rbac --admission` prints the rights that it needs.
    #[arg(long, value_name = "ADDR", requires = "reached", conflicts_with_all = ["once", "dry_run", "from", "shard"])]
    admission_listen: Option<String>,

    /// The https URL at which the API server reaches the listener; replicas share one URL
    #[arg(long, value_name = "URL", group = "reached", value_parser = WebhookAddress::parse_url)]
    admission_url: Option<WebhookAddress>,

    /// The Service through which the API server reaches the listener, in place of a URL; the port defaults to 443
    #[arg(long, value_name = "NAMESPACE/NAME[:PORT]", group = "reached", value_parser = parse_service)]
    admission_service: Option<WebhookAddress>,

    /// The name of the two webhook configurations [default: LEASE.NAMESPACE, or with no Lease a name derived from the
    /// path of PLUGINS]
    #[arg(long, value_name = "NAME", requires = "admission_listen", value_parser = parse_name)]
    admission_name: Option<String>,

    /// Answer only callers with a client certificate from an authority in this PEM file.
    ///
    /// The API server must be configured to send one. Without this flag, only a random token in each webhook's path
    /// keeps other callers out.
    #[arg(long, value_name = "FILE", requires = "admission_listen")]
    admission_client_ca: Option<PathBuf>,
}

fn parse_service(text: &str) -> Result<WebhookAddress> {
    let (namespace, rest) = text.split_once('/').context("write it as NAMESPACE/NAME")?;
    let (name, port) = rest.split_once(':').unwrap_or((rest, "443"));
    Ok(WebhookAddress::Service {
        namespace: parse_namespace(namespace).map_err(anyhow::Error::msg)?,
        name: Name::try_from(name.to_owned()).map_err(anyhow::Error::msg)?.as_str().to_owned(),
        port: port.parse().ok().filter(|port| *port > 0).context("a port is a number from 1 to 65535")?,
    })
}

impl AdmissionArgs {
    pub fn options(&self, lease: Option<&ObjectKey>, plugins: &Path) -> Result<Option<AdmissionOptions>> {
        let address = self.admission_url.clone().or_else(|| self.admission_service.clone());
        let Some((listen, address)) = self.admission_listen.clone().zip(address) else { return Ok(None) };
        let service_namespace = match &address {
            WebhookAddress::Service { namespace, .. } => Some(namespace.clone()),
            WebhookAddress::Url(_) => None,
        };
        let name = match (&self.admission_name, lease) {
            (Some(name), _) => name.clone(),
            (None, Some(lease)) => name_beside(lease)?,
            // A restart on another port or in another Pod must find the webhooks that a killed host has left.
            (None, None) => {
                let service = self.admission_service.iter().map(ToString::to_string).collect::<String>();
                let path = path_clean::clean(std::path::absolute(plugins)?);
                let digest = Sha256::new_with_prefix(service).chain_update(path.as_os_str().as_encoded_bytes());
                format!("kubehook-{:.8x}", digest.finalize())
            }
        };
        Ok(Some(AdmissionOptions {
            listen,
            address,
            name,
            secret: lease.map(secret_beside),
            client_ca: self.admission_client_ca.clone(),
            own_namespaces: service_namespace.into_iter().chain(pod_namespace()).collect(),
        }))
    }

    /// Warns about each plugin that expects reviews, if there is no listener for them.
    pub fn warn_if_missing(&self, plugins: &[PluginFiles]) {
        for PluginFiles { name, settings, .. } in plugins.iter().filter(|_| self.admission_listen.is_none()) {
            if settings.as_ref().is_ok_and(|settings| settings.admission.is_some()) {
                warn!(
                    "plugin `{name}` has `admission` in its settings, and reviews nothing without --admission-listen"
                );
            }
        }
    }
}
