//! `kubehook release`.

use std::sync::Arc;

use anyhow::Result;
use kubehook_cluster::text::one_line;
use kubehook_cluster::{ApiServer, Reason, Source};
use kubehook_runtime::Finalizer;
use tracing::{error, info};

use crate::cluster::{ServerArgs, parse_namespace};
use crate::exit::Exit;
use crate::stdout;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name, which is its file's name without the extension
    plugin: String,

    /// Remove only the finalizer of this subscription [default: all of the plugin's]
    #[arg(long, value_name = "NAME")]
    subscription: Option<String>,

    /// List the objects, and change none
    #[arg(long)]
    dry_run: bool,

    /// Release only the objects in this namespace [default: all]
    #[arg(short, long, value_name = "NS", value_parser = parse_namespace)]
    namespace: Option<String>,

    #[command(flatten)]
    server: ServerArgs,
}

pub async fn release(args: Args) -> Result<Exit> {
    let server = Arc::new(ApiServer::connect(&args.server.options()).await?.patient());
    let finalizer = Finalizer::new(&args.plugin, args.subscription.as_deref(), Arc::<ApiServer>::clone(&server));
    let mut found = 0;
    let mut forbidden = 0;
    let mut exit = Exit::Success;
    for resource in server.kinds().await?.into_iter().filter(|resource| resource.namespaced || args.namespace.is_none())
    {
        let kind = resource.kind.clone();
        let holders = match finalizer.holders(&Arc::new(resource), args.namespace.as_deref()).await {
            Ok(holders) => holders,
            // The kind has just been removed.
            Err(error) if error.reason == Reason::NotFound => continue,
            Err(error) if error.reason == Reason::Denied => {
                forbidden += 1;
                continue;
            }
            Err(error) => {
                error!("cannot look through {kind}: {error}");
                exit = Exit::Failed;
                continue;
            }
        };
        found += holders.len();
        for holder in holders {
            let released =
                if args.dry_run { Ok("would release") } else { finalizer.release(&holder).await.map(|()| "released") };
            match released {
                Ok(verb) => stdout::print(&(one_line(&format!("{verb} {holder}")) + "\n"))?,
                Err(error) => {
                    error!("cannot release {holder}: {error}");
                    exit = Exit::Failed;
                }
            }
        }
    }
    if forbidden > 0 {
        error!("{forbidden} kinds may still have the finalizer, since this user may not list them");
        exit = Exit::Failed;
    }
    if found == 0 && exit == Exit::Success {
        info!("no object in context `{}` has a finalizer of plugin `{}`", server.context(), args.plugin);
    }
    Ok(exit)
}
