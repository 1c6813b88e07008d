//! `kubehook explain`.

mod text;

use anyhow::Result;
use kubehook_cluster::text::one_line;
use kubehook_ops::status::{fetch_explanation, fetch_test};
use kubehook_runtime::explain::{DEFAULT_CALLS, Query};

use crate::exit::Exit;
use crate::status::HostAddress;
use crate::{json, stdout};

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name, as `kubehook status` shows it
    plugin: String,

    /// The object; leave out the namespace if it is `default`, or if the kind has none.
    ///
    /// The kind may be in any case, a plural, or Kind.group.
    #[arg(value_name = "KIND/NAMESPACE/NAME")]
    object: String,

    #[command(flatten)]
    host: HostAddress,

    /// How many of the object's latest calls to show; its last failure is always among them
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CALLS)]
    last: usize,

    /// Print a *.test.yaml file that repeats those calls, with no cluster.
    ///
    /// The test holds the plugin's settings, the answers that each call got, and what the plugin did as the
    /// expectation. Save it beside the plugin's settings, or run it with `kubehook test --module`.
    #[arg(long, conflicts_with = "output")]
    test: bool,

    /// How to print the calls
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub async fn explain(args: Args) -> Result<Exit> {
    let query = Query { plugin: &args.plugin, object: &args.object, calls: args.last };
    let text = if args.test {
        fetch_test(&args.host.addr, &query).await?.lines().map(|line| one_line(line) + "\n").collect()
    } else {
        let (explanation, raw_json) = fetch_explanation(&args.host.addr, &query).await?;
        match args.output {
            Format::Text => text::render(&explanation),
            Format::Json => json::printable(&format!("{raw_json:#}\n")),
        }
    };
    stdout::print(&text).map(|()| Exit::Success)
}
