//! `kubehook status`.

mod admission;
mod shadow;
mod table;

use anyhow::Result;

use crate::exit::Exit;
use crate::table::Format;
use crate::{json, stdout};

#[derive(clap::Args)]
pub struct HostAddress {
    /// The --listen address of a running host
    #[arg(long, env = "KUBEHOOK_ADDR", value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub addr: String,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    host: HostAddress,

    /// How to print the status
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

pub async fn status(args: Args) -> Result<Exit> {
    let (status, raw_json) = kubehook_ops::status::fetch(&args.host.addr).await?;
    stdout::print(&match args.output {
        Format::Table => table::render(&status),
        Format::Json => json::printable(&format!("{raw_json:#}\n")),
    })?;
    Ok(if status.healthy.unwrap_or(status.ready) { Exit::Success } else { Exit::Failed })
}
