//! `kubehook rbac`.

use anyhow::{Result, anyhow};
use futures::future::join_all;
use kubehook_cluster::yaml;
use kubehook_runtime::{Rbac, RuntimeOptions, ServiceAccount, Subject};
use tracing::{info, warn};

use crate::cluster::parse_namespace;
use crate::plugins::PluginArgs;
use crate::{Exit, stdout};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginArgs,

    /// The name of the roles and bindings
    #[arg(long, default_value = "kubehook")]
    name: String,

    /// Also bind the roles to this service account
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = |text: &str| ServiceAccount::try_from(text.to_owned()))]
    service_account: Option<ServiceAccount>,

    /// Also bind the roles to this user
    #[arg(long, value_name = "NAME", conflicts_with = "service_account")]
    user: Option<String>,

    /// For a host that is run with --reports
    #[arg(long)]
    reports: bool,

    /// For a host that is run with this --namespace
    #[arg(short, long, value_name = "NS", value_parser = parse_namespace)]
    namespace: Option<String>,
}

pub async fn rbac(args: Args) -> Result<Exit> {
    let mut options = RuntimeOptions::default();
    options.namespace.clone_from(&args.namespace);
    let (plugins, loader) = args.plugins.offline(options)?;
    let mut rbac = Rbac::default();
    if args.reports {
        rbac.add_reports(args.namespace.as_deref());
    }
    for (files, blueprint) in plugins.iter().zip(join_all(plugins.iter().map(|files| loader.examine(files))).await) {
        let checked = blueprint.and_then(|blueprint| blueprint.check_grants(files).map(|()| blueprint));
        rbac.add(&checked.map_err(|error| anyhow!("plugin `{}` would not load: {error}", files.name))?);
    }
    for warning in rbac.warnings() {
        warn!("{warning}");
    }
    let subject = args.service_account.map(Subject::ServiceAccount).or(args.user.map(Subject::User));
    if subject.is_none() {
        info!("the host's roles are bound to nobody: pass --service-account or --user to have the bindings too");
    }
    let documents: Vec<String> = rbac.manifests(&args.name, subject.as_ref()).iter().map(yaml::to_text).collect();
    stdout::print(&documents.join("---\n")).map(|()| Exit::Success)
}
