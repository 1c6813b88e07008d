//! `kubehook admission`, and the names of a host's admission objects.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, ensure};
use kubehook_cluster::text::one_line;
use kubehook_cluster::{ApiServer, Object, ObjectKey};
use kubehook_ops::AdmissionControl;
use kubehook_runtime::Name;
use tracing::{error, info};

use crate::cluster::ServerArgs;
use crate::exit::Exit;
use crate::stdout;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Remove the webhooks, so that every request passes
    #[command(after_long_help = include_str!("help/admission-remove.txt"))]
    Remove(Target),
    /// Let running hosts register their webhooks again
    #[command(after_long_help = include_str!("help/admission-restore.txt"))]
    Restore(Target),
    /// Have running hosts replace their certificate and the token in their webhooks' paths
    #[command(after_long_help = include_str!("help/admission-rotate.txt"))]
    Rotate(Target),
}

#[derive(clap::Args)]
struct Target {
    /// The names of the webhook configurations [default: those of every kubehook host]
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    #[command(flatten)]
    server: ServerArgs,
}

pub async fn admission(args: Args) -> Result<Exit> {
    let (control, done, target) = match args.command {
        Command::Remove(target) => (AdmissionControl::Remove, "removed the webhooks of", target),
        Command::Restore(target) => (AdmissionControl::Restore, "a running host may register again in", target),
        Command::Rotate(target) => (AdmissionControl::Rotate, "asked for a rotation in", target),
    };
    let server = ApiServer::connect(&target.server.options()).await?.patient();
    let mut configurations = AdmissionControl::configurations(&server).await?;
    let name_of = |configuration: &Object| configuration.key().name().to_owned();
    let known = Vec::from_iter(BTreeSet::from_iter(configurations.iter().map(name_of)));
    for name in &target.names {
        ensure!(
            known.contains(name),
            "no webhook configuration of kubehook is called {name}; there are [{}]",
            known.join(", ")
        );
    }
    configurations.retain(|configuration| target.names.is_empty() || target.names.contains(&name_of(configuration)));
    if configurations.is_empty() {
        info!("context `{}` has no webhook configuration of kubehook", server.context());
    }
    // The output comes last, so that a closed stdout cannot leave a webhook in place.
    let mut lines = String::new();
    let mut exit = Exit::Success;
    for configuration in configurations {
        match control.apply(&server, &configuration).await {
            Ok(()) => lines += &(one_line(&format!("{done} {configuration}")) + "\n"),
            Err(error) => {
                error!("{error}");
                exit = Exit::Failed;
            }
        }
    }
    stdout::print(&lines).map(|()| exit)
}

pub fn parse_name(text: &str) -> Result<String, String> {
    Name::try_from(text.to_owned()).map(|name| name.as_str().to_owned())
}

/// The default name of the webhook configurations of the hosts on `lease`.
pub fn name_beside(lease: &ObjectKey) -> Result<String> {
    let name = format!("{}.{}", lease.name(), lease.namespace().unwrap_or_default());
    parse_name(&name).map_err(|_| anyhow!("{name} is too long for a webhook configuration; pass --admission-name"))
}

/// The Secret that holds the keys of the hosts on `lease`.
pub fn secret_beside(lease: &ObjectKey) -> ObjectKey {
    ObjectKey::new(lease.namespace(), &format!("{}-admission", lease.name()))
}
