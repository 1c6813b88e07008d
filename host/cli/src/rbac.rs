//! `kubehook rbac`.

use anyhow::{Context, Result, anyhow};
use futures::future::join_all;
use kubehook_cluster::{Shard, yaml};
use kubehook_runtime::{Rbac, ServiceAccount, Subject};
use tracing::{info, warn};

use crate::cluster::parse_namespace;
use crate::exit::Exit;
use crate::lease::LeaseName;
use crate::plugins::PluginArgs;
use crate::stdout;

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

    /// For hosts that are run with --leader-elect or --shard, on this Lease
    #[arg(long, value_name = "NAMESPACE/NAME")]
    lease: Option<LeaseName>,

    /// For this many shards, each of which has a Lease of its own
    #[arg(long, value_name = "N", requires = "lease", value_parser = parse_shards)]
    shards: Option<Shard>,

    /// For a host that is run with this --namespace
    #[arg(short, long, value_name = "NS", value_parser = parse_namespace)]
    namespace: Option<String>,
}

fn parse_shards(text: &str) -> Result<Shard> {
    Ok(Shard::new(0, text.parse()?)?)
}

pub async fn rbac(args: Args) -> Result<Exit> {
    let mut options = args.plugins.runtime_options();
    options.namespace.clone_from(&args.namespace);
    let (plugins, loader) = args.plugins.offline(options)?;
    let mut rbac = Rbac::default();
    if args.reports {
        rbac.add_reports(args.namespace.as_deref());
    }
    if let Some(lease) = &args.lease {
        let namespace = lease.namespace().context("--lease needs a namespace here, as in ops/kubehook")?;
        let names: Vec<String> = match args.shards {
            Some(first) => (0..first.count()).map(|index| lease.name(Some(first.with_index(index)))).collect(),
            None => vec![lease.name(None)],
        };
        rbac.add_leases(namespace, names.iter().map(String::as_str));
    }
    for (files, prepared) in plugins.iter().zip(join_all(plugins.iter().map(|files| loader.inspect(files))).await) {
        let checked = prepared.and_then(|prepared| prepared.check_grants(files).map(|()| prepared));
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
