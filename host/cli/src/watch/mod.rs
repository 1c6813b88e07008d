//! `kubehook watch`.

mod diff;
mod json;

use std::io::{self, IsTerminal};
use std::time::SystemTime;

use anyhow::{Context, Result};
use futures::executor::block_on_stream;
use kubehook_cluster::Projection;
use kubehook_informer::Event;
use tokio::task::spawn_blocking;
use tracing::info;

use crate::exit::Exit;
use crate::selection::Selection;
use crate::signals::Signals;
use crate::stdout;

#[derive(clap::Args)]
pub struct Args {
    /// How to print events
    #[arg(short, long, value_name = "FORMAT", default_value = "diff")]
    output: Format,

    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The fields that changed; a text of several lines is compared line by line
    Diff,
    /// One line for each event, with the whole object
    Json,
}

pub async fn watch(args: Args) -> Result<Exit> {
    let mut signals = Signals::listen()?;
    tokio::select! {
        ended = follow(args) => ended?,
        () = signals.next() => {}
        _ = spawn_blocking(stdout::block_until_closed) => {}
    }
    Ok(Exit::Success)
}

async fn follow(args: Args) -> Result<()> {
    let informer = args.selection.informer(Projection::default()).await?;
    let events = informer.events();
    informer.sync_or_permanent_error().await.with_context(|| format!("cannot list {}", informer.query()))?;
    info!("watching {}", informer.query());
    // Printing has a thread of its own, so a stalled reader blocks neither the watch nor a signal.
    spawn_blocking(move || print(block_on_stream(events), args.output)).await?
}

fn print(events: impl Iterator<Item = Event>, format: Format) -> Result<()> {
    let colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    for event in events {
        let text = match format {
            Format::Diff => diff::render(&event, SystemTime::now(), colour),
            Format::Json => json::render(&event)?,
        };
        if !stdout::try_print(&text)? {
            break;
        }
    }
    Ok(())
}
