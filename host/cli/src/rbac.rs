//! `kubehook rbac`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail};
use futures::future::join_all;
use kubehook_cluster::{Clock, Kind, ObjectKey, Reason, Resource, Shard, yaml};
use kubehook_ops::admission_manifests;
use kubehook_runtime::checkpoint::SecretNames;
use kubehook_runtime::{CheckpointRbac, Rbac, ServiceAccount, Subject};
use serde_json::Value;
use tracing::{info, warn};

use crate::admission::{name_beside, parse_name, secret_beside};
use crate::checkpoint::{CheckpointArg, VALUE_NAME};
use crate::cluster::ClusterArgs;
use crate::exit::Exit;
use crate::lease::LeaseName;
use crate::plugins::PluginArgs;
use crate::stdout;

#[derive(clap::Args)]
#[command(
    mut_arg("namespace", |arg| arg.long_help(None).help("For a host that is run with this --namespace")),
    mut_arg("from", |arg| {
        arg.long_help(None).help("Look custom kinds up in these manifests, and not in a cluster (repeatable)")
    })
)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginArgs,

    /// The name of the roles and bindings
    #[arg(long, default_value = "kubehook")]
    name: String,

    /// Also bind the host's roles to this service account [default: nobody]
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = |text: &str| ServiceAccount::try_from(text.to_owned()))]
    service_account: Option<ServiceAccount>,

    /// Also bind the host's roles to this user
    #[arg(long, value_name = "NAME", conflicts_with = "service_account")]
    user: Option<String>,

    /// For a host that is run with --reports
    #[arg(long)]
    reports: bool,

    /// For hosts that are run with --leader-elect or --shard, on this Lease.
    ///
    /// The output also has the empty Secrets of their checkpoints.
    #[arg(long, value_name = "NAMESPACE/NAME")]
    lease: Option<LeaseName>,

    /// For this many shards, each of which has a Lease of its own
    #[arg(long, value_name = "N", requires = "lease", value_parser = parse_shards)]
    shards: Option<Shard>,

    /// For hosts that are run with this --checkpoint [default: Secrets beside the Lease, if there is one]
    #[arg(long, value_name = VALUE_NAME)]
    checkpoint: Option<CheckpointArg>,

    /// For hosts that are run with --admission-listen.
    ///
    /// The output also has the empty webhook configurations and the Secret that the hosts fill. Without --lease, this
    /// needs --admission-name. It cannot go with --shards.
    #[arg(long, conflicts_with = "shards")]
    admission: bool,

    /// For hosts that are run with this --admission-name [default: LEASE.NAMESPACE]
    #[arg(long, value_name = "NAME", requires = "admission", value_parser = parse_name)]
    admission_name: Option<String>,

    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Args {
    /// The name of the webhook configurations, and the Secret of their keys if the hosts have a Lease.
    fn admission_objects(&self) -> Result<(String, Option<ObjectKey>)> {
        let lease = self.lease.as_ref().map(|lease| namespace_of(lease).map(|own| lease.key(None, own))).transpose()?;
        let name = match (&self.admission_name, &lease) {
            (Some(name), _) => name.clone(),
            (None, Some(lease)) => name_beside(lease)?,
            (None, None) => bail!("--admission needs --lease, or an --admission-name that the host gets too"),
        };
        Ok((name, lease.as_ref().map(secret_beside)))
    }

    /// The Secrets in which the hosts keep their checkpoints, if they use any.
    fn checkpoint_secrets(&self) -> Result<Option<SecretNames>> {
        match (&self.checkpoint, &self.lease) {
            (Some(CheckpointArg::Secret { namespace, name }), lease) => {
                let default = lease.as_ref().and_then(LeaseName::namespace).or(self.cluster.namespace.as_deref());
                let namespace = namespace.as_deref().or(default);
                let namespace = namespace
                    .with_context(|| format!("--checkpoint needs a namespace here, as in secret:ops/{name}"))?;
                Ok(Some(SecretNames { namespace: namespace.to_owned(), name: name.clone() }))
            }
            (None, Some(lease)) => Ok(Some(SecretNames::beside_lease(namespace_of(lease)?, &lease.name(None)))),
            (Some(CheckpointArg::None | CheckpointArg::Folder(_)), _) | (None, None) => Ok(None),
        }
    }
}

fn namespace_of(lease: &LeaseName) -> Result<&str> {
    lease.namespace().context("--lease needs a namespace here, as in ops/kubehook")
}

fn parse_shards(text: &str) -> Result<Shard> {
    Ok(Shard::new(0, text.parse()?)?)
}

pub async fn rbac(args: Args) -> Result<Exit> {
    let mut options = args.plugins.runtime_options();
    options.namespace.clone_from(&args.cluster.namespace);
    let (plugins, loader) = args.plugins.offline(options)?;
    let mut prepared = Vec::new();
    for (files, inspected) in plugins.iter().zip(join_all(plugins.iter().map(|files| loader.inspect(files))).await) {
        let checked = inspected.and_then(|plugin| plugin.check_grants(files).map(|()| plugin));
        prepared.push(checked.map_err(|error| anyhow!("plugin `{}` would not load: {error}", files.name))?);
    }
    let plan = |discovered| {
        let mut rbac = Rbac::knowing(discovered);
        prepared.iter().for_each(|plugin| rbac.add(plugin));
        rbac
    };
    let mut rbac = plan(discover(&args.cluster, plan(Vec::new()).guessed_kinds()).await?);
    if args.reports {
        rbac.add_reports(args.cluster.namespace.as_deref());
    }
    if let Some(lease) = &args.lease {
        let shards =
            args.shards.into_iter().flat_map(|first| (0..first.count()).map(move |index| first.with_index(index)));
        let names: BTreeSet<String> = shards.map(Some).chain([None]).map(|shard| lease.name(shard)).collect();
        rbac.add_leases(namespace_of(lease)?, names.iter().map(String::as_str));
    }
    let admission = args.admission.then(|| args.admission_objects()).transpose()?;
    match &admission {
        Some((name, secret)) => rbac.add_admission(name, secret.as_ref()),
        None if prepared.iter().any(|plugin| plugin.settings.admission.is_some()) => {
            info!("a plugin has `admission` in its settings: pass --admission for hosts that answer reviews");
        }
        None => {}
    }
    let shards = args.shards.map_or(1, Shard::count);
    let checkpoint = args.checkpoint_secrets()?.map(|names| CheckpointRbac::new(names, shards));
    let checkpoint =
        checkpoint.transpose().map_err(|problem| anyhow!("{problem}; pass a shorter --checkpoint secret:NAME"))?;
    for warning in rbac.warnings() {
        warn!("{warning}");
    }
    let subject = args.service_account.map(Subject::ServiceAccount).or(args.user.map(Subject::User));
    if subject.is_none() {
        info!("the host's roles are bound to nobody: pass --service-account or --user to have the bindings too");
    }
    let mut documents: Vec<String> = rbac.manifests(&args.name, subject.as_ref()).iter().map(yaml::to_text).collect();
    if let Some((name, secret)) = &admission {
        documents.extend(admission_manifests(name, secret.as_ref()).iter().map(yaml::to_text));
    }
    if let Some(checkpoint) = checkpoint {
        documents.extend(checkpoint.roles(&args.name, subject.as_ref()).iter().map(yaml::to_text));
        documents.push(secret_list(&checkpoint.secrets()));
    }
    stdout::print(&documents.join("---\n")).map(|()| Exit::Success)
}

/// Looks custom kinds up. A cluster that no flag has named is optional.
async fn discover(args: &ClusterArgs, kinds: &BTreeSet<Kind>) -> Result<Vec<Resource>> {
    if kinds.is_empty() {
        return Ok(Vec::new());
    }
    let lookup = async {
        let cluster = args.open(&Clock::system()).await?;
        let mut found = Vec::new();
        for kind in kinds {
            match cluster.source.resolve(kind).await {
                Ok(resource) => found.push(Resource::clone(&resource)),
                Err(error) if matches!(error.reason, Reason::NotFound | Reason::Invalid) => {}
                Err(error) => return Err(anyhow!("cannot look up {kind}: {error}")),
            }
        }
        Ok(found)
    };
    lookup.await.or_else(|error| {
        if args.is_named() {
            return Err(error);
        }
        info!(
            "no cluster can say what the custom kinds are called: {}",
            error.to_string().lines().next().unwrap_or_default()
        );
        Ok(Vec::new())
    })
}

/// One YAML document, with a line for each Secret.
fn secret_list(secrets: &[Value]) -> String {
    let mut text = "# These Secrets hold checkpoints. Applying them again keeps their data.\n".to_owned();
    text += "apiVersion: v1\nkind: List\nitems:\n";
    text.extend(secrets.iter().map(|secret| format!("- {secret}\n")));
    text
}
