//! `kubehook new` and `kubehook build`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use kubehook_project::{Language, Name, Project, Sdks, Sources};
use kubehook_runtime::FileWatch;
use tokio::task::block_in_place;

use crate::exit::Exit;
use crate::logging::print_error;
use crate::stdout;

#[derive(clap::Args)]
pub struct NewArgs {
    /// The plugin's name, which is also the name of its new folder
    name: Name,

    /// The plugin's language; `js` is for TypeScript too
    #[arg(long, value_parser = languages())]
    lang: Language,

    #[command(flatten)]
    sdk: SdkArgs,
}

#[derive(clap::Args)]
pub struct BuildArgs {
    /// A folder that `kubehook new` made
    #[arg(default_value = ".")]
    dir: PathBuf,

    /// Build again whenever a source file changes
    #[arg(short, long)]
    watch: bool,

    #[command(flatten)]
    sdk: SdkArgs,
}

#[derive(clap::Args)]
struct SdkArgs {
    /// Take the SDK from the `sdk` folder of a checkout, in place of the built-in one, whatever version is pinned
    #[arg(long, env = "KUBEHOOK_SDK", value_name = "DIR")]
    sdk: Option<PathBuf>,
}

impl SdkArgs {
    fn sdks(&self) -> Sdks {
        self.sdk.clone().map_or(Sdks::BuiltIn, Sdks::Folder)
    }
}

fn languages() -> impl TypedValueParser<Value = Language> {
    PossibleValuesParser::new(Language::ALL.iter().map(|language| language.id())).try_map(|id| id.parse())
}

pub fn new(NewArgs { name, lang, sdk }: &NewArgs) -> Result<Exit> {
    Project::create(Path::new(&name.to_string()), name, *lang, sdk.sdks())?;
    let next = format!("cd {name}\n  kubehook build\n  kubehook test\n  kubehook run . --from manifests");
    stdout::print(&format!("made {name}/{}, with settings and a test; next:\n  {next}\n", lang.source()))?;
    Ok(Exit::Success)
}

pub async fn build(args: BuildArgs) -> Result<Exit> {
    if !args.watch {
        return block_in_place(|| args.build_once());
    }
    let project = args.open()?;
    let mut files = FileWatch::default();
    loop {
        // The sources are recorded before the build, so that a save during it starts another build.
        let built_from = Sources::of(&project);
        if let Err(error) = block_in_place(|| args.build_once()) {
            print_error(error);
        }
        eprintln!("waiting for a change");
        while Sources::of(&project) == built_from {
            files.changed(built_from.folders()).await;
        }
    }
}

impl BuildArgs {
    fn open(&self) -> Result<Project> {
        Ok(Project::open(&self.dir, self.sdk.sdks())?)
    }

    fn build_once(&self) -> Result<Exit> {
        let started = Instant::now();
        match self.open()?.build() {
            Ok(module) => {
                let module = self.dir.join(module);
                let shown = module.strip_prefix(".").unwrap_or(&module).display();
                stdout::print(&format!("built {shown} in {:.1} s\n", started.elapsed().as_secs_f64()))?;
                Ok(Exit::Success)
            }
            Err(error) if error.is_in_code() => {
                print_error(error);
                Ok(Exit::Failed)
            }
            Err(error) => Err(error.into()),
        }
    }
}
