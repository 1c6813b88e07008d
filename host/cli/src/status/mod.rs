//! `kubehook status`.

mod table;

use anyhow::Result;

use crate::{Exit, json, stdout};

#[derive(clap::Args)]
pub struct Args {
    /// The --listen address of a running host
    #[arg(long, env = "KUBEHOOK_ADDR", value_name = "ADDR", default_value = "127.0.0.1:8080")]
    addr: String,

    /// How to print it
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub async fn status(args: Args) -> Result<Exit> {
    let (status, whole) = kubehook_ops::status::fetch(&args.addr).await?;
    stdout::print(&match args.output {
        Format::Table => table::render(&status),
        Format::Json => json::printable(&format!("{whole:#}\n")),
    })?;
    Ok(Exit::Success)
}
