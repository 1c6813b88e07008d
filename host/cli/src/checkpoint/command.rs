//! `kubehook checkpoint`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use kubehook_cluster::text::one_line;
use kubehook_cluster::{ApiServer, Clock, Shard};
use kubehook_ops::current_leader;
use kubehook_runtime::checkpoint::{CheckpointAdmin, FolderStore};

use super::argument::{CheckpointArg, VALUE_NAME};
use super::location::Location;
use super::table;
use crate::cluster::{Cluster, ServerArgs, parse_namespace};
use crate::exit::Exit;
use crate::lease::LeaseName;
use crate::table::Format;
use crate::{json, stdout};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what a checkpoint holds for each plugin, without the content of any object
    #[command(after_long_help = include_str!("../help/checkpoint-show.txt"))]
    Show {
        /// How to print the checkpoint
        #[arg(short, long, value_name = "FORMAT", default_value = "table")]
        output: Format,

        #[command(flatten)]
        host: HostArgs,
    },
    /// Discard a stopped host's checkpoint
    #[command(after_long_help = include_str!("../help/checkpoint-reset.txt"))]
    Reset {
        /// Discard only this plugin's progress and state
        #[arg(long, value_name = "NAME")]
        plugin: Option<String>,

        #[command(flatten)]
        host: HostArgs,
    },
}

#[derive(clap::Args)]
#[command(next_help_heading = "Flags of the host")]
struct HostArgs {
    /// The plugins that the host runs, if its checkpoint is in the default folder
    #[arg(value_name = "PLUGINS")]
    plugins: Option<PathBuf>,

    /// The host's --checkpoint [default: as for `run`]
    #[arg(long, value_name = VALUE_NAME)]
    checkpoint: Option<CheckpointArg>,

    /// The host runs with --leader-elect
    #[arg(long)]
    leader_elect: bool,

    /// The host's --lease [default: kubehook, with --leader-elect or --shard]
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    lease: Option<LeaseName>,

    /// The host's --shard
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    /// The host's --namespace
    #[arg(short, long, value_name = "NS", value_parser = parse_namespace)]
    namespace: Option<String>,

    #[command(flatten)]
    server: ServerArgs,
}

struct Found {
    admin: CheckpointAdmin,
    /// A folder that is named needs no cluster.
    cluster: Option<Cluster>,
}

impl HostArgs {
    fn lease(&self) -> Option<LeaseName> {
        let is_elected = self.leader_elect || self.shard.is_some();
        self.lease.clone().or_else(|| is_elected.then(LeaseName::default))
    }

    fn default_namespace<'a>(&'a self, cluster: &'a Cluster) -> &'a str {
        self.namespace.as_deref().unwrap_or(&cluster.default_namespace)
    }

    async fn find(&self) -> Result<Found> {
        let shard = self.shard.map_or(0, Shard::index);
        if let Some(CheckpointArg::Folder(path)) = &self.checkpoint {
            let store = FolderStore::new(path.clone(), Vec::new());
            return Ok(Found { admin: CheckpointAdmin::new(Arc::new(store), shard), cluster: None });
        }
        let cluster = Cluster::of(ApiServer::connect(&self.server.options()).await?.patient());
        let location = Location {
            checkpoint: self.checkpoint.as_ref(),
            lease: self.lease().map(|lease| lease.key(None, self.default_namespace(&cluster))),
            plugins: self.plugins.as_deref(),
            namespace: self.namespace.as_deref(),
        };
        let store = location.store(&cluster)?.context("a host with --checkpoint none has no checkpoint")?;
        Ok(Found { admin: CheckpointAdmin::new(store, shard), cluster: Some(cluster) })
    }

    /// A running leader would save its progress again, and undo the reset. A folder's lock shows the same.
    async fn check_no_leader(&self, cluster: Option<&Cluster>) -> Result<()> {
        let Some((lease, cluster)) = self.lease().zip(cluster) else { return Ok(()) };
        let key = lease.key(self.shard, self.default_namespace(cluster));
        let leader = current_leader(Arc::clone(&cluster.source), key.clone()).await;
        if let Some(leader) = leader.with_context(|| format!("cannot read the Lease {key}"))? {
            bail!(
                "{} holds the Lease {key}, and would save its progress again\nstop the hosts first",
                one_line(&leader)
            );
        }
        Ok(())
    }
}

pub async fn checkpoint(args: Args) -> Result<Exit> {
    let text = match args.command {
        Command::Show { output, host } => show(&host, output).await?,
        Command::Reset { plugin, host } => reset(&host, plugin.as_deref()).await?,
    };
    stdout::print(&text).map(|()| Exit::Success)
}

async fn show(host: &HostArgs, output: Format) -> Result<String> {
    let admin = host.find().await?.admin;
    let summary = admin.summary().await?.with_context(|| missing(&admin))?;
    Ok(match output {
        Format::Table => table::render(&summary),
        Format::Json => json::printable(&(serde_json::to_string_pretty(&summary)? + "\n")),
    })
}

async fn reset(host: &HostArgs, plugin: Option<&str>) -> Result<String> {
    let Found { admin, cluster } = host.find().await?;
    // A leader that cannot read the checkpoint saves nothing, and goes on after the reset.
    match admin.summary().await {
        Ok(None) => bail!(missing(&admin)),
        Ok(Some(_)) => host.check_no_leader(cluster.as_ref()).await?,
        Err(error) if error.is_transient() => return Err(error.into()),
        Err(_) => {}
    }
    let location = admin.location();
    let done = match plugin {
        Some(plugin) if admin.reset_plugin(plugin, &Clock::system()).await? => {
            format!("discarded the progress of plugin `{plugin}` in {location}")
        }
        Some(plugin) => bail!("the checkpoint in {location} has no plugin `{plugin}`"),
        None => admin.reset().await.map(|_| format!("discarded the checkpoint in {location}"))?,
    };
    Ok(one_line(&done) + "\n")
}

fn missing(admin: &CheckpointAdmin) -> String {
    format!(
        "there is no checkpoint in {}\na host's log and `kubehook status` say where it keeps its own",
        admin.location()
    )
}
