//! `kubehook schema`.

use anyhow::Result;

use crate::exit::Exit;
use crate::stdout;

#[derive(clap::Args)]
pub struct Args {
    /// Which kind of file to describe
    of: File,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    /// A plugin's NAME.yaml
    Settings,
    /// A *.test.yaml file
    Test,
}

pub fn schema(args: &Args) -> Result<Exit> {
    let schema = match args.of {
        File::Settings => kubehook_harness::settings_schema(),
        File::Test => kubehook_harness::test_schema(),
    };
    stdout::print(&format!("{schema:#}\n")).map(|()| Exit::Success)
}
